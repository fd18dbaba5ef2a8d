"""Exporting and erasing an account's rows."""
