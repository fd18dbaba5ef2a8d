"""One module per model role, and the clients that call models."""
