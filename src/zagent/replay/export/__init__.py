"""Exports a real room as a script."""
