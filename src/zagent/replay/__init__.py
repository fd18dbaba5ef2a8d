"""Replays scripted negotiations through the real pipeline."""
