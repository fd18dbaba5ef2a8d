"""Pure business rules, with no database, clock, network or model access."""
