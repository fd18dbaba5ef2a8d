"""Records and parsers for email and SMS."""
