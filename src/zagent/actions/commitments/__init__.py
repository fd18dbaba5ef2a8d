"""A talent's calendar of commitments and blackouts."""
