"""Tables and queries for onboarding interviews."""
