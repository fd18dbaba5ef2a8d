"""Delivery, payment and invoices of a booked deal."""
