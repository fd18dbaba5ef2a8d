"""Loading the view of a room."""
