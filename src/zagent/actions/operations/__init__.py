"""Operator tools: doctor, backups, the demo, dashboards and the playground."""
