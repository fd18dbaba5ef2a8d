"""Code shared by all features: authorization, limits, notifications, jobs and events."""
