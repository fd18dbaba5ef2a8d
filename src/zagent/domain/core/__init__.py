"""Errors, validated values, money and other types that every feature uses."""
