"""HTML page routes, and the webhooks and endpoints that external services call."""
