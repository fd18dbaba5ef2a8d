"""Receiving and sending SMS."""
