"""The terms of a deal, with the lists of formats and categories."""
