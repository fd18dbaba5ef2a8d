"""Offers, decisions, drafts and the conditions for booking."""
