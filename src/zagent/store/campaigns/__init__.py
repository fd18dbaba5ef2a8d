"""Tables and queries for brand campaigns and talent search."""
