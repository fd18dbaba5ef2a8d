"""Database tables, queries, migrations and the job queue."""
