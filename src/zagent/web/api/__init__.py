"""The JSON API, under /api/z-agent."""
