"""Seeded price negotiations between simulated brands and either the desk or baseline sellers."""
