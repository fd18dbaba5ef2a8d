"""Rooms, panes, messages, goals and tapes."""
