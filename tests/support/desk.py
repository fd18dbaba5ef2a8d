"""Drives the desk's pure decision function as a brand, using the documented example mandate."""

from datetime import date

from zagent.domain.desk.evaluation import decide_verdict
from zagent.domain.desk.verdicts import NegotiationContext, Round
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.terms import Terms

TODAY = date(2027, 1, 4)
REEL_RATE = {"format": "instagram_reel", "ask": 280_000, "floor": 200_000}
APPEARANCE_RATE = {"format": "appearance", "ask": 100_000, "floor": 70_000}


def build_mandate(**overrides):
    defaults = {
        "currency": "USD",
        "rates": [REEL_RATE],
        "paid_usage_percent_per_30_days": 25,
        "exclusivity_percent_per_30_days": 20,
        "banned_categories": ["gambling"],
        "max_payment_days": 30,
        "ask_me_above": 5_000_000,
    }
    return Mandate.model_validate(defaults | overrides)


def build_reel_terms(quantity=1, **overrides):
    defaults = {
        "currency": "USD",
        "fee": 280_000 * quantity,
        "category": "fitness",
        "deliverables": [{"format": "instagram_reel", "quantity": quantity}],
        "paid_usage_days": 0,
        "exclusivity_days": 0,
        "due_on": "2027-03-31",
    }
    return Terms.model_validate(defaults | overrides)


def build_appearance_terms(**overrides):
    defaults = {
        "currency": "USD",
        "fee": 200_000,
        "category": "retail",
        "deliverables": [{"format": "appearance", "quantity": 1}],
        "location": "Leeds",
        "starts_on": "2027-03-06",
        "hours": 2,
    }
    return Terms.model_validate(defaults | overrides)


class DeskDriver:
    """Submits proposals to the desk. Each counts as a new brand message unless `key` is reused."""

    def __init__(self, mandate, commitments=(), brand="Acme", secret=b"secret"):
        self.mandate, self.commitments, self.brand, self.secret = (
            mandate,
            commitments,
            brand,
            secret,
        )
        self.today, self.version, self.rounds = TODAY, 1, []
        self.instructions = DealInstructions()

    def propose(self, terms, key=None, **options):
        key = key or f"message-{len(self.rounds)}"
        rounds = self.rounds[-60:]
        context = NegotiationContext(
            self.brand,
            "acme",
            self.today,
            key,
            self.secret,
            self.version,
            rounds,
            self.instructions,
            **options,
        )
        verdict = decide_verdict(self.mandate, self.commitments, context, terms)
        self.rounds.append(
            Round(
                key=key,
                proposal=terms,
                verdict=verdict,
                on=self.today,
                mandate_version=self.version,
            )
        )
        return verdict

    def submit_bids(self, *fees, key=None):
        """Propose one Reel at each of `fees` in order, and return the verdicts."""
        return [self.propose(build_reel_terms(fee=fee), key) for fee in fees]
