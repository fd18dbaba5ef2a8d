"""Accounts, credentials and authentication."""
