"""Live negotiations in a temporary database, to simulate a mandate or evaluate a model."""
