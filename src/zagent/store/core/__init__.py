"""Connections, transactions, column types, the schema and the job queue."""
