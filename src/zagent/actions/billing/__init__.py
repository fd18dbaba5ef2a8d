"""Delivery and payment of booked deals."""
