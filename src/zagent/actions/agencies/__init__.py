"""Agency rosters, imports and consent."""
