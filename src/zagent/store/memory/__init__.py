"""Tables and queries for memory, Recall and Guard."""
