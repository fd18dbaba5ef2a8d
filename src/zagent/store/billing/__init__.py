"""Tables and queries for booked deals and their payments."""
