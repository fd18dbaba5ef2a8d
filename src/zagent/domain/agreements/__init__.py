"""The agreement of an offer, and its comparison with a brand's contract."""
