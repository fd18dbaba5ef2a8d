"""Onboarding, from the welcome chat to a confirmed account."""
