"""Code shared by email and SMS: the pane outbox, reply codes and preferences."""
