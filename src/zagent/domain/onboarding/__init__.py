"""Onboarding interviews and rate estimates."""
