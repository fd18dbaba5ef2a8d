"""Tables and queries for email and SMS."""
