"""The tables that route each job and each event to its handlers."""
