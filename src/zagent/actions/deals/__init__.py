"""Proposals, offers, approvals, counters, decisions and drafts."""
