"""Drafting the agreement for an offer, and comparing a brand's contract with the offer."""
