"""The text of the desk's verdicts. No function takes a mandate, so none can leak one."""

from collections.abc import Sequence
from datetime import date

from zagent.domain.core.money import format_money
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.pricing import ADD_ON_PERCENT_FIELDS
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.terms import (
    Deliverable,
    Terms,
    describe_deliverables,
    describe_month_count,
    describe_term,
    format_long_date,
    get_term_label,
)

DECLINED_MESSAGE = "Thank you, but we can't take this one on."
DATES_UNAVAILABLE_MESSAGE = "Those dates are not available. Would other dates work?"
NO_GIFTS_MESSAGE = "Thank you, but we only take on paid work. Is there a cash budget?"
ALREADY_DECLINED_MESSAGE = (
    "We have looked at these terms and can't agree to them. You are welcome to propose others."
)
ESCALATED_MESSAGE = "This needs a personal answer, so it is being passed on. Nothing is agreed yet."
PAUSED_MESSAGE = "These terms have been passed on, and will be answered in person."

MAX_CHAT_QUESTIONS = 2
# The place, date and length of in-person work count as one question.
_EVENT_TERMS = {"location", "starts_on", "hours"}
_QUESTIONS = {
    "deliverables": "what you would like made or done (with quantities)",
    "category": "your product's category",
    "fee": "the cash fee that you have in mind",
    "currency": "the currency",
    "paid_usage_days": "how many days of paid ad usage you need (if any)",
    "exclusivity_days": "how many days of exclusivity you need (if any)",
    "due_on": "the due date",
    "starts_on": "the start date",
    "location": "the place",
    "hours": "the number of hours",
}


def _join_with_and(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def _has_in_person_work(terms: Terms) -> bool:
    return any(
        get_format(deliverable.format).is_in_person for deliverable in terms.deliverables or ()
    )


def _format_deliverable(deliverable: Deliverable, hours: int | None) -> str:
    text = describe_deliverables((deliverable,))
    if not get_format(deliverable.format).is_in_person:
        return text
    return (
        f"{text} ({hours} "
        f"hour{'' if hours == 1 else 's'}{' each' if deliverable.quantity > 1 else ''})"
    )


def _format_package(terms: Terms, original_terms: Terms | None = None) -> str:
    """Format deliverables and rights, naming any right dropped from `original_terms`."""
    work = _join_with_and(
        [_format_deliverable(deliverable, terms.hours) for deliverable in terms.deliverables or ()]
    )
    if terms.retainer:
        work += f" each month for {describe_month_count(terms.retainer)}"
    rights = [
        f"{f'{days} days of' if days else 'no'} {get_term_label(name).lower()}"
        for name in reversed(ADD_ON_PERCENT_FIELDS)
        if (days := getattr(terms, name)) or (original_terms and getattr(original_terms, name))
    ]
    return f"{work} with {_join_with_and(rights)}" if rights else work


def format_priced_package(terms: Terms, original_terms: Terms | None = None) -> str:
    tax = f" plus {describe_term(terms, 'tax_percent')} tax" if terms.tax_percent else ""
    return f"{describe_term(terms, 'fee')}{tax} for {_format_package(terms, original_terms)}"


def _format_condition(open_points: Sequence[str]) -> str:
    return f"That is subject to a personal answer on {_join_with_and(open_points)}."


def _format_offer(terms: Terms) -> str:
    text = format_priced_package(terms)
    if terms.payment_schedule:
        return f"{text} ({describe_term(terms, 'payment_schedule')})"
    if terms.payment_days is None:
        return text
    return f"{text}, paid {'within ' if terms.payment_days else ''}" + describe_term(
        terms, "payment_days"
    )


def _format_questions(terms: Terms, names: Sequence[str]) -> str:
    questions = _QUESTIONS | ({"starts_on": "the date"} if _has_in_person_work(terms) else {})
    return _join_with_and([questions[name] for name in names])


def list_quote_inputs(missing_terms: Sequence[str]) -> list[str]:
    """Return those of `missing_terms` without which the desk cannot quote."""
    return [name for name in missing_terms if name not in ("fee", "currency")]


def format_quote_request(terms: Terms, missing_terms: Sequence[str]) -> str:
    questions = _format_questions(terms, list_quote_inputs(missing_terms))
    return f"For an exact quote, could you tell us {questions}?"


def format_ask_message(
    terms: Terms,
    missing_terms: Sequence[str],
    past_terms: Sequence[str],
    quote: Terms | None,
    larger_package: Terms | None,
    open_points: Sequence[str],
) -> str:
    lines = [f"{format_long_date(getattr(terms, name))} has already passed." for name in past_terms]
    if quote:
        lines.append(f"Our price is {format_priced_package(quote)}.")
        if larger_package:
            lines.append(
                f"Within your budget, we could also do {format_priced_package(larger_package)}."
            )
        if open_points:
            lines.append(_format_condition(open_points))
        if terms.currency is None:
            lines.append(f"That is in {quote.currency}.")
        lines.append("Does that work, or what cash fee do you have in mind?")
    else:
        lines.append(f"Please tell us {_format_questions(terms, missing_terms)}.")
        if "currency" in missing_terms and terms.fee is not None:
            lines.append("If it is dollars, which dollar: US, Canadian, Australian or another?")
    return " ".join(lines)


def format_first_question(verdict: Verdict) -> str:
    """Ask for only the first of the terms that an `ask` verdict lacks."""
    names = list_quote_inputs(verdict.missing) if verdict.rate_formats else verdict.missing
    return f"Could you tell us {_QUESTIONS[names[0]]}?"


def select_chat_questions(terms: Terms, missing_terms: Sequence[str]) -> list[str]:
    """Return the first `MAX_CHAT_QUESTIONS` of `missing_terms`.

    A brand that has named no fee is asked for one last, because the other terms earn it a quote.
    """
    price_terms = ("fee", "currency") if terms.fee is None else ()
    names = [name for name in missing_terms if name not in price_terms] or list(missing_terms)
    asked_names = set(names[:MAX_CHAT_QUESTIONS])
    if _has_in_person_work(terms) and asked_names & _EVENT_TERMS:
        asked_names |= _EVENT_TERMS
    return [name for name in names if name in asked_names]


def format_accept_message(terms: Terms) -> str:
    return (
        f"That works for us: {_format_offer(terms)}. Nothing is booked until both sides approve "
        "the offer."
    )


def _find_payment_objection(proposal: Terms, quote: Terms) -> str | None:
    schedule = proposal.with_fee(quote.fee).payment_schedule
    if schedule is not None and schedule != quote.payment_schedule:
        return "we need to be paid sooner."
    quoted_days = [quote.payment_days, *(item.due_days for item in quote.payment_schedule or ())]
    if proposal.payment_days and proposal.payment_days > max(days or 0 for days in quoted_days):
        return f"we can't wait {describe_term(proposal, 'payment_days')} for payment."
    return None


def format_counter_message(
    proposal: Terms,
    quote: Terms,
    smaller_package: Terms | None,
    bundle: Terms | None,
    valid_until: date,
    *,
    is_repeat: bool,
    has_open_clauses: bool,
) -> str:
    lines = [f"{'Our price stays at' if is_repeat else 'We can do'} {_format_offer(quote)}."]
    if payment_objection := _find_payment_objection(proposal, quote):
        lines.insert(
            0,
            f"The fee works, but {payment_objection}"
            if quote.fee == proposal.fee
            else payment_objection.capitalize(),
        )
    if has_open_clauses:
        lines.append(_format_condition(["your clauses"]))
    if (
        proposal.non_cash_value
        or proposal.non_cash_description
        or proposal.sales_commission_percent
    ):
        lines.append("That is the cash fee; product or commission would come on top.")
    if smaller_package:
        budget = format_money(proposal.fee or 0, proposal.currency)
        package = _format_package(smaller_package, proposal)
        if smaller_package.fee == proposal.fee:
            lines.append(f"For your {budget}, we could do {package}.")
        else:
            fee = describe_term(smaller_package, "fee")
            lines.append(f"To stay within {budget}, we could do {package} for {fee}.")
    if bundle:
        lines.append(
            f"As a bundle, {_format_package(bundle)} would be {describe_term(bundle, 'fee')}."
        )
    lines.append(f"This holds until {format_long_date(valid_until)}, unless our rates change.")
    return " ".join(lines)


def append_standing_quote(message: str, quote: Terms | None) -> str:
    return f"{message} Our quote still stands: {_format_offer(quote)}." if quote else message


def format_quote_reason(
    quote: Terms, cause: str, budget: int | None = None, larger_package: Terms | None = None
) -> str:
    """Return the sentence that explains `quote` to the talent. The brand never sees it."""
    text = f"Your agent quoted {format_priced_package(quote)} because {cause}"
    if budget:
        text += f"; the brand has set aside {format_money(budget, quote.currency)}"
    if larger_package:
        text += f", so it also offered {format_priced_package(larger_package)}"
    return f"{text}."
