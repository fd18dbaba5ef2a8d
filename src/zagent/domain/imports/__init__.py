"""Parsing rosters and calendars from spreadsheets."""
