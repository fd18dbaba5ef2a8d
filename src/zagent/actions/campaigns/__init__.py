"""Brand use cases: campaigns, their private budgets, and talent search."""
