"""Nudges, reminders and expiry for inactive deals."""
