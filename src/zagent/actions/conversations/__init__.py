"""Messages, persona turns, reply streams and tool handlers."""
