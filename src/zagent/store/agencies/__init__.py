"""Tables and queries for agency rosters."""
