"""Accounts, credentials, grants and handles."""
