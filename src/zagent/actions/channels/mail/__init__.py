"""Receiving and sending email."""
