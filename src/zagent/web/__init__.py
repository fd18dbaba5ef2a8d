"""The HTTP API, the pages and the MCP server."""
