"""Read models for the pages, the API and MCP."""
