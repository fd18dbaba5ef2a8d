"""Queries for operators, and copying a store."""
