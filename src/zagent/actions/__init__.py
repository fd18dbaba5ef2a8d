"""Use cases and job handlers. Each authorizes once, decides, and commits."""
