"""The desk: a pure function from a mandate and a proposal to a verdict."""
