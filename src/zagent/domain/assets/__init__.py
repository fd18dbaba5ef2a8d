"""Files and links that are shared in a room."""
