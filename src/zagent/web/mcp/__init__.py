"""The MCP server. `mcp` is slow to import, so this package is loaded on the first request."""
