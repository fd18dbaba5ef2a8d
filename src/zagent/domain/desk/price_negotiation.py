"""Accepts, counters or escalates the fee for a package that has a price."""

import math
from fractions import Fraction
from functools import partial

from zagent.domain.core.money import format_money
from zagent.domain.desk.concession import SERIOUS_BID_RATIO, Concession
from zagent.domain.desk.reserve_price import calculate_reserve_price, round_up_quote
from zagent.domain.desk.verdicts import NegotiationContext, Round
from zagent.domain.mandates import pricing
from zagent.domain.mandates.deal_mandates import get_remaining_floor
from zagent.domain.mandates.instructions import DealInstructions
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.terms import Terms


def find_list_price(
    mandate: Mandate | None, instructions: DealInstructions, terms: Terms
) -> int | None:
    """Return the deal mandate's ask for `terms`, else the account's, or None if unpriced."""
    if deal_mandate := instructions.find_deal_mandate(terms):
        return deal_mandate.ask
    price = mandate and pricing.calculate_price(mandate, terms)
    return price.ask if price else None


def calculate_instructed_minimum(
    mandate: Mandate, instructions: DealInstructions, terms: Terms
) -> int:
    """Return the lowest fee for priced `terms` that declines and an ended deal mandate allow.

    Fees are compared as fractions of their list prices, so another package does not evade them.
    """
    list_price = pricing.calculate_list_price(mandate, terms)
    minimums = [get_remaining_floor(mandate, instructions.ended_deal_mandate, terms)]
    for declined_terms in instructions.declined:
        fee, price = declined_terms.fee or 0, pricing.calculate_price(mandate, declined_terms)
        # A fee declined with unpriced rights says nothing against the list price without them.
        minimums.append(
            pricing.scale_fee(fee, price.ask, list_price) if price else min(fee, list_price)
        )
    return max(minimums)


class PriceNegotiation:
    """The desk's position on one proposal, derived from the stored rounds.

    Packages with the same list price share a history, so a new date does not restart it.
    """

    def __init__(self, mandate: Mandate | None, context: NegotiationContext, terms: Terms) -> None:
        self._mandate, self._context = mandate, context
        self._format_money = partial(format_money, currency=terms.currency)
        self._list_prices: dict[tuple[object, ...], int | None] = {}
        self.list_price = self._find_list_price(terms) or 0
        active_rounds = context.list_active_rounds()
        self.concession = Concession.from_bid_ratios(self._list_bid_ratios(active_rounds, terms))
        self.last_quote = min(
            (
                quote.fee
                for earlier_round in active_rounds
                for quote in earlier_round.verdict.list_quotes()
                if quote.fee and self._find_list_price(quote) == self.list_price
            ),
            default=None,
        )
        """The lowest fee that was quoted for this list price and is still valid."""
        self.quote: int
        self.minimum_fee: int
        """The lowest fee to accept now. Only the talent's answers put it above `quote`."""
        self.instructed_minimum = 0
        """The lowest fee that declines and an ended deal mandate allow. 0 under a deal mandate."""
        self.reason: str
        """One sentence for the talent that explains `quote`."""
        if deal_mandate := context.instructions.find_deal_mandate(terms):
            # The quote stays at the ask, because a quote that stopped would reveal the floor.
            self.reserve_price = self.minimum_fee = deal_mandate.floor
            self.quote, self.reason = deal_mandate.ask, "it is your ask for this deal"
        else:
            assert mandate
            self.reserve_price = calculate_reserve_price(context.secret, mandate, terms)
            self.instructed_minimum = calculate_instructed_minimum(
                mandate, context.instructions, terms
            )
            self._apply_concession(mandate)

    def _find_list_price(self, terms: Terms) -> int | None:
        # Most rounds differ only in the fee, so each package is priced once.
        key = tuple(value for name, value in vars(terms).items() if name != "fee")
        if key not in self._list_prices:
            self._list_prices[key] = find_list_price(
                self._mandate, self._context.instructions, terms
            )
        return self._list_prices[key]

    def _list_bid_ratios(self, rounds: list[Round], terms: Terms) -> list[Fraction]:
        """Return each message's first bid, so that calling the desk again earns nothing."""
        bids = [
            (earlier_round.key, earlier_round.proposal)
            for earlier_round in rounds
            if earlier_round.verdict.verdict not in ("ask", "decline")
        ]
        first_bids: dict[str, Terms] = {}
        for key, bid in (*bids, (self._context.key, terms)):
            if bid.fee is not None:
                first_bids.setdefault(key, bid)
        return [
            Fraction(bid.fee or 0, self.list_price)
            for bid in first_bids.values()
            if self._find_list_price(bid) == self.list_price
        ]

    def _apply_concession(self, mandate: Mandate) -> None:
        def calculate_fee(discount_percent: int) -> int:
            percent = min(Fraction(discount_percent), Fraction(str(mandate.max_discount_percent)))
            return math.ceil(self.list_price * (1 - percent / 100))

        discounted_fee = calculate_fee(self.concession.quoted_percent)
        self.quote = round_up_quote(max(discounted_fee, self.reserve_price), self.list_price)
        self.reason = self._explain_discount(mandate, self.reserve_price > discounted_fee)
        if self.last_quote and self.last_quote < self.quote:
            self.quote, self.reason = self.last_quote, "it was quoted before and is still valid"
        accepted_fee = max(calculate_fee(self.concession.accepted_percent), self.reserve_price)
        self.minimum_fee = max(min(accepted_fee, self.quote), self.instructed_minimum)
        if self.instructed_minimum >= self.quote:
            self.quote = self.list_price
            self.reason = "it is your list price, and your earlier answer rules out a discount"

    def _explain_discount(self, mandate: Mandate, is_at_reserve_price: bool) -> str:
        list_price, bid_count = (
            self._format_money(self.list_price),
            self.concession.serious_bid_count,
        )
        if not bid_count:
            threshold = f"{float(SERIOUS_BID_RATIO):.0%}"
            return f"it is your list price, and no bid has reached {threshold} of that"
        if is_at_reserve_price:
            return f"it is as near to your floor as it goes, from a list price of {list_price}"
        if self.concession.quoted_percent >= mandate.max_discount_percent:
            limit = f"{mandate.max_discount_percent:g}%"
            return f"you allow at most {limit} off the list price of {list_price}"
        bids = "one serious bid earns" if bid_count == 1 else f"{bid_count} serious bids earn"
        return f"{bids} up to {self.concession.quoted_percent}% off the list price of {list_price}"
