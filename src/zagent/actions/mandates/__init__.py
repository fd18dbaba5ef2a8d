"""Changing a talent's mandate."""
