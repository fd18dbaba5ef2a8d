"""Executes the read-only tools of a home persona and of MCP, through the pages' queries."""
