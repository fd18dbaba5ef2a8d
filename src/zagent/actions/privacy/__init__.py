"""Owner-only account operations: export and deletion."""
