"""Tables and queries for offers, decisions, drafts and dispatches."""
