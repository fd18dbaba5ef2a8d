"""The mandate, its changes, and pricing under it."""
