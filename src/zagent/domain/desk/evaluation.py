"""Evaluates a proposal against the mandate, commitments and negotiation history."""

from collections.abc import Sequence

from zagent.domain.commitments import (
    Commitment,
    derive_commitments,
    describe_commitment,
    describe_possible_conflict,
    find_conflicts,
    find_possible_conflicts,
    is_same_advertiser,
)
from zagent.domain.core.money import format_money
from zagent.domain.desk import messages
from zagent.domain.desk.concession import MIN_RAISE_RATIO
from zagent.domain.desk.packages import find_larger_package, find_next_bundle, find_smaller_package
from zagent.domain.desk.price_negotiation import PriceNegotiation
from zagent.domain.desk.rate_card import describe_base_prices, select_quotable_rates
from zagent.domain.desk.verdicts import QUOTE_VALIDITY, NegotiationContext, Verdict
from zagent.domain.mandates import pricing
from zagent.domain.mandates.breaches import GIFT_BREACH, list_breaches
from zagent.domain.mandates.mandate import Mandate, Rate
from zagent.domain.mandates.payment_terms import (
    enforce_payment_limits,
    fill_default_terms,
    fill_standard_terms,
)
from zagent.domain.terms.categories import is_known_category
from zagent.domain.terms.schedule import sum_instalments
from zagent.domain.terms.terms import Terms, describe_differences

_PAYMENT_CODES = frozenset({"payment_days", "deposit"})
# Breaches that the desk answers by itself. Every other code is escalated.
_NEGOTIABLE_CODES = _PAYMENT_CODES | {"below_floor", "clause", "incomplete", "past_date"}
_MAX_NAMED_CONFLICTS = 3


def decide_verdict(
    mandate: Mandate | None,
    commitments: Sequence[Commitment],
    context: NegotiationContext,
    proposal: Terms,
) -> Verdict:
    """Return the first verdict that applies: decline, ask, escalate, then accept or counter."""
    return _Evaluation(mandate, commitments, context, proposal).decide()


def _remove_fee(terms: Terms) -> dict[str, object]:
    """Return the other negotiated terms, for comparison. An omitted term equals one set to none."""
    values = {
        name: value for name, value in terms.remove_billing_terms() if value and name != "fee"
    }
    if schedule := terms.payment_schedule:
        # Whole percentages, so that a schedule equals itself at another fee.
        total = sum_instalments(schedule)
        values["payment_schedule"] = [
            (round(100 * item.amount / total), item.trigger, item.date, item.due_days)
            for item in schedule
        ]
    return values


class _Evaluation:
    def __init__(
        self,
        mandate: Mandate | None,
        commitments: Sequence[Commitment],
        context: NegotiationContext,
        proposal: Terms,
    ) -> None:
        self.mandate, self.commitments, self.context = mandate, commitments, context
        self.proposal, self.instructions = proposal, context.instructions
        self.terms = (fill_default_terms if proposal.fee else fill_standard_terms)(
            mandate, proposal
        )
        if mandate and proposal.fee is None and proposal.currency is None:
            self.terms = self.terms.model_copy(update={"currency": mandate.currency})
        self.deal_mandate = self.instructions.find_deal_mandate(self.terms)
        self.breaches = list_breaches(
            mandate, self.terms, context.brand, context.today, self.instructions
        )
        self.breach_codes = {breach.code for breach in self.breaches}
        self.requested_commitments = self._derive_commitments(proposal)

    def decide(self) -> Verdict:
        if self.context.is_paused:
            conflicts = find_conflicts(self.requested_commitments, self.commitments)
            notes = (*map(self._describe_conflict, conflicts), *self._list_escalation_notes())
            reason = self._join_reasons(*notes)
            message, terms = (
                messages.PAUSED_MESSAGE,
                fill_standard_terms(self.mandate, self.proposal),
            )
            return Verdict(verdict="escalate", terms=terms, message=message, reason=reason)
        if verdict := self._find_decline_verdict():
            return verdict
        if "gift" in self.breach_codes or pricing.is_gift(self.proposal):
            if self.mandate and self.mandate.gift_policy == "decline":
                return self._decline(messages.NO_GIFTS_MESSAGE, GIFT_BREACH.text)
            return self._escalate()
        if verdict := self._find_ask_verdict():
            return verdict
        if not self._is_negotiable():
            return self._escalate(*self._list_escalation_notes())
        return self._negotiate_price()

    def _derive_commitments(self, terms: Terms) -> list[Commitment]:
        context = self.context
        return derive_commitments(terms, context.brand, context.brand_id, context.today)

    def _describe_conflict(self, commitment: Commitment) -> str:
        return f"It clashes with: {describe_commitment(commitment)}."

    def _join_reasons(self, *notes: str) -> str:
        return " ".join((*(breach.text for breach in self.breaches), *notes))

    def _decline(self, message: str, reason: str) -> Verdict:
        return Verdict(verdict="decline", terms=self.proposal, message=message, reason=reason)

    def _find_decline_verdict(self) -> Verdict | None:
        """Return a `decline` verdict for a ban, blackout or conflict, or None."""
        reasons = [breach.text for breach in self.breaches if breach.code.startswith("banned_")]
        date_reasons = [breach.text for breach in self.breaches if breach.code == "blackout"]
        # Without `starts_on`, decline only conflicts that hold for every start date. Other
        # conflicts produce an `ask` verdict.
        terms, start = self.proposal, self.proposal.starts_on or self.proposal.due_on
        if start and start >= self.context.today:
            if terms.starts_on is None:
                dated_fields = {"starts_on": start, "exclusivity_days": None, "deliverables": None}
                terms = terms.model_copy(update=dated_fields)
            for commitment in find_conflicts(self._derive_commitments(terms), self.commitments):
                target = date_reasons if commitment.kind == "busy" else reasons
                target.append(self._describe_conflict(commitment))
        if not reasons and not date_reasons:
            return None
        message = messages.DECLINED_MESSAGE if reasons else messages.DATES_UNAVAILABLE_MESSAGE
        return self._decline(message, " ".join(reasons + date_reasons))

    def _find_ask_verdict(self) -> Verdict | None:
        """Return an `ask` verdict if terms are missing or dates have passed, or None."""
        proposal = self.proposal
        past_terms = pricing.list_past_date_terms(proposal, self.context.today)
        missing_terms = proposal.list_missing_terms() + past_terms
        if not missing_terms and find_conflicts(self.requested_commitments, self.commitments):
            missing_terms = ["starts_on"]
        if not missing_terms:
            return None
        quote = larger_package = None
        reason = ""
        if set(missing_terms) - {"currency"} == {"fee"} and self._is_negotiable():
            negotiation = PriceNegotiation(self.mandate, self.context, self.terms)
            if not self._is_bound_by_counter() and negotiation.minimum_fee <= negotiation.quote:
                quote = self.terms.with_fee(negotiation.quote)
                larger_package = self._find_larger_package(quote)
                reason = messages.format_quote_reason(
                    quote, negotiation.reason, self.context.budget, larger_package
                )
        asked_terms = missing_terms
        if self.context.is_chat:
            asked_terms = messages.select_chat_questions(proposal, missing_terms)
        message = messages.format_ask_message(
            proposal, asked_terms, past_terms, quote, larger_package, self._list_open_points()
        )
        rates = [] if quote or past_terms else self._select_base_rates(missing_terms)
        if self.mandate and rates:
            request = messages.format_quote_request(proposal, asked_terms)
            message = f"{describe_base_prices(self.mandate, rates)} {request}"
        return Verdict(
            verdict="ask",
            terms=proposal,
            message=message,
            missing=tuple(missing_terms),
            rate_formats=tuple(rate.format for rate in rates),
            listed=quote,
            bundle=larger_package,
            reason=reason,
        )

    def _select_base_rates(self, missing_terms: Sequence[str]) -> list[Rate]:
        """Return the rates that answer a price question which lacks the terms for a quote."""
        formats = [deliverable.format for deliverable in self.proposal.deliverables or ()]
        is_price_question = self.proposal.fee is None and messages.list_quote_inputs(missing_terms)
        if not (self.mandate and formats and is_price_question):
            return []
        return select_quotable_rates(self.mandate, self.instructions, formats)

    def _list_open_points(self) -> list[str]:
        """Return what a quote does not settle, without naming a limit."""
        labels = {"your clauses": {"clause"}, "your payment terms": _PAYMENT_CODES}
        return [label for label, codes in labels.items() if codes & self.breach_codes]

    def _is_negotiable(self) -> bool:
        return self.breach_codes <= _NEGOTIABLE_CODES and not self._list_escalation_notes()

    def _list_escalation_notes(self) -> list[str]:
        """Return the reasons to escalate that are not breaches of the mandate."""
        context, mandate = self.context, self.mandate
        conflicts = find_possible_conflicts(self.requested_commitments, self.commitments)
        if (
            not conflicts
            and self.proposal.category
            and not is_known_category(self.proposal.category)
        ):
            conflicts = [
                commitment
                for commitment in self.commitments
                if commitment.kind == "deal"
                and commitment.ends_on >= context.today
                and not is_same_advertiser(commitment, self.requested_commitments[0])
            ]
        notes = list(map(describe_possible_conflict, conflicts[:_MAX_NAMED_CONFLICTS]))
        if mandate and not self.deal_mandate and "ask_me_above" not in self.breach_codes:
            # The desk must not quote a price that is too high for it to accept.
            price, limit = (
                pricing.calculate_price(mandate, self.terms),
                pricing.get_deal_limit(mandate),
            )
            if price and price.ask > limit:
                notes.append(
                    f"At your rates this is a deal above {format_money(limit, mandate.currency)}."
                )
        return notes

    def _is_already_declined(self) -> bool:
        """Return whether the talent declined the same terms at about this fee or a higher one."""
        return any(
            _remove_fee(fill_default_terms(self.mandate, declined_terms))
            == _remove_fee(fill_default_terms(self.mandate, self.terms))
            and (self.terms.fee or 0) <= (declined_terms.fee or 0) * (1 + MIN_RAISE_RATIO)
            for declined_terms in self.instructions.declined
        )

    def _escalate(self, *notes: str, standing_quote: Terms | None = None) -> Verdict:
        """Return `escalate`, or `decline` if the talent has already declined these terms."""
        is_declined = self._is_already_declined()
        message = messages.ALREADY_DECLINED_MESSAGE if is_declined else messages.ESCALATED_MESSAGE
        return Verdict(
            verdict="decline" if is_declined else "escalate",
            terms=self.proposal if is_declined else self.terms,
            message=messages.append_standing_quote(message, standing_quote),
            listed=standing_quote,
            reason="You have already declined these terms."
            if is_declined
            else self._join_reasons(*notes),
        )

    def _is_bound_by_counter(self) -> bool:
        return self.instructions.counter is not None and self.deal_mandate is None

    def _negotiate_price(self) -> Verdict:
        terms, fee = self.terms, self.terms.fee or 0
        negotiation = PriceNegotiation(self.mandate, self.context, terms)
        is_fee_agreed = fee >= negotiation.minimum_fee
        if self._is_bound_by_counter():
            assert self.instructions.counter
            counter = fill_default_terms(self.mandate, self.instructions.counter)
            # A counter clears earlier instructions, so any that remain were given after it.
            later_minimum = negotiation.instructed_minimum
            minimum_fee = max(counter.fee or 0, later_minimum, negotiation.reserve_price)
            is_fee_agreed = fee >= minimum_fee and _remove_fee(counter) == _remove_fee(terms)
            if not is_fee_agreed or self.breaches:
                differences = describe_differences(counter, terms) or "nothing"
                return self._escalate(f"Changed from your own terms: {differences}.")
        if not self.deal_mandate and self._is_already_declined():
            return self._escalate(standing_quote=self._find_standing_quote(negotiation))
        if is_fee_agreed and not _PAYMENT_CODES & self.breach_codes:
            if "clause" in self.breach_codes or self.context.mention_notes:
                return self._escalate(*self.context.mention_notes, "The price is agreed.")
            return Verdict(
                verdict="accept", terms=terms, message=messages.format_accept_message(terms)
            )
        if not is_fee_agreed and negotiation.minimum_fee > negotiation.quote:
            return self._escalate("This is lower than your earlier answer in this deal allows.")
        if cause := negotiation.concession.describe_stall(self.context.is_final):
            quoted_fee = format_money(negotiation.last_quote or negotiation.quote, terms.currency)
            price_note = "the fee is agreed" if is_fee_agreed else f"your agent asks {quoted_fee}"
            standing_quote = self._find_standing_quote(negotiation)
            verdict = self._escalate(
                f"The negotiation has stalled: {cause}, and {price_note}.",
                standing_quote=standing_quote,
            )
            return verdict.model_copy(update={"stalled": True})
        return self._counter(negotiation, max(fee, negotiation.quote))

    def _build_quote(self, fee: int) -> Terms:
        # The proposal is filled again, so that a default deposit is computed from `fee`.
        fill_terms = fill_default_terms if self.proposal.fee else fill_standard_terms
        terms = fill_terms(self.mandate, self.proposal.with_fee(fee))
        if _PAYMENT_CODES & self.breach_codes or terms.payment_schedule:
            agreed_terms = self.deal_mandate.terms if self.deal_mandate else None
            terms = enforce_payment_limits(self.mandate, terms, agreed_terms)
        return terms

    def _find_standing_quote(self, negotiation: PriceNegotiation) -> Terms | None:
        """Return the last quote. A repeated bid is never answered with a lower one."""
        fee = negotiation.last_quote
        if not fee or fee < negotiation.minimum_fee or fee <= (self.terms.fee or 0):
            return None
        return self._build_quote(fee)

    def _can_offer(self, terms: Terms) -> bool:
        """Return whether the desk would accept a package that the brand did not ask for."""
        context = self.context
        evaluation = _Evaluation(self.mandate, self.commitments, context, terms)
        return (
            evaluation._is_negotiable()
            and not find_conflicts(evaluation.requested_commitments, self.commitments)
            and not evaluation._is_already_declined()
            and (terms.fee or 0) >= PriceNegotiation(self.mandate, context, terms).minimum_fee
        )

    def _can_offer_other_packages(self) -> bool:
        """Another package would end the deal mandate, and undercut the talent's instruction."""
        return self.deal_mandate is None and self.instructions.counter is None

    def _find_larger_package(self, quote: Terms) -> Terms | None:
        budget = self.context.budget
        if not (self.mandate and budget and self._can_offer_other_packages()):
            return None
        package = find_larger_package(self.mandate, quote, budget)
        return package if package and self._can_offer(package) else None

    def _counter(self, negotiation: PriceNegotiation, fee: int) -> Verdict:
        quote, bid = self._build_quote(fee), self.terms.fee or 0
        smaller_package = bundle = None
        if self.mandate and fee > bid and self._can_offer_other_packages():
            smaller_package, bundle = (
                package if package and self._can_offer(package) else None
                for package in (
                    find_smaller_package(self.mandate, quote, bid),
                    find_next_bundle(self.mandate, quote),
                )
            )
        message = messages.format_counter_message(
            self.proposal,
            quote,
            smaller_package,
            bundle,
            self.context.today + QUOTE_VALIDITY,
            is_repeat=any(
                earlier_round.key != self.context.key and earlier_round.verdict.terms == quote
                for earlier_round in self.context.list_active_rounds()
            ),
            has_open_clauses="clause" in self.breach_codes,
        )
        cause = negotiation.reason if fee > bid else "the fee is agreed but the payment is too late"
        return Verdict(
            verdict="counter",
            terms=quote,
            message=message,
            smaller=smaller_package,
            bundle=bundle,
            reason=messages.format_quote_reason(quote, cause),
        )
