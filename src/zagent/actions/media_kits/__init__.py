"""Media kits, roster pages and shortlists."""
