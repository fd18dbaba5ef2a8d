"""Creating rooms, and the decisions, drafts and goals in their panes."""
