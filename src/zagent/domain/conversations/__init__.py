"""What each participant of a room may see."""
