"""Queries that span many rooms, for lists and dashboards."""
