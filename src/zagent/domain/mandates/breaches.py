"""Lists the rules of a mandate that terms break. All text here is for the host side only."""

from collections.abc import Iterator, Sequence
from datetime import date

from zagent.domain.commitments import describe_period, get_in_person_period
from zagent.domain.core.money import format_money
from zagent.domain.core.values import Value
from zagent.domain.mandates.instructions import NO_INSTRUCTIONS, DealInstructions
from zagent.domain.mandates.mandate import STANDARD_CLAUSE_FIELDS, Mandate
from zagent.domain.mandates.payment_terms import (
    count_payment_days,
    is_deposit_agreed,
    is_deposit_too_small,
    is_payment_too_late,
)
from zagent.domain.mandates.pricing import (
    INCLUDED_LIMIT_FIELDS,
    calculate_total,
    is_gift,
    list_unpriced_terms,
)
from zagent.domain.terms.brand_names import find_brand_names
from zagent.domain.terms.categories import (
    format_category_label,
    get_category_lineage,
    is_known_category,
)
from zagent.domain.terms.formats import get_format
from zagent.domain.terms.schedule import sum_deposit
from zagent.domain.terms.terms import Terms, describe_term, get_term_label


class Breach(Value):
    code: str
    text: str
    subject: str = ""
    """Tells apart the rules that share `code`, such as two banned categories."""

    @property
    def key(self) -> str:
        return f"{self.code}:{self.subject}"


def iter_ban_breaches(mandate: Mandate, terms: Terms, brand: str) -> Iterator[Breach]:
    for name in get_category_lineage(terms.category) if terms.category else ():
        if name in mandate.banned_categories:
            yield Breach(
                code="banned_category",
                text=f"You have banned {format_category_label(name)}.",
                subject=name,
            )
    names = brand, terms.client_name, terms.billing_name
    party_names = filter(None, names) if mandate.banned_brands else ()
    matched_names = find_brand_names(party_names, mandate.banned_brands)
    for name in mandate.banned_brands:
        if name in matched_names:
            yield Breach(code="banned_brand", text=f"You have banned {name}.", subject=name)


def iter_blackout_breaches(mandate: Mandate, terms: Terms) -> Iterator[Breach]:
    """Yield a breach for each blackout that includes a start, due or in-person date.

    Work may otherwise span a blackout.
    """
    spans = [(day, day) for day in (terms.starts_on, terms.due_on) if day]
    if in_person_period := get_in_person_period(terms):
        spans.append(in_person_period)
    for blackout in mandate.blackouts:
        if any(
            first_day <= blackout.ends_on and blackout.starts_on <= last_day
            for first_day, last_day in spans
        ):
            period = describe_period(blackout.starts_on, blackout.ends_on)
            yield Breach(code="blackout", text=f"You are unavailable {period}.", subject=period)


def _iter_unpriced_breaches(mandate: Mandate, terms: Terms) -> Iterator[Breach]:
    """Yield a breach for each currency, format or term that the mandate has no price for."""
    if terms.currency not in (None, mandate.currency):
        text = f"This is in {terms.currency}, and your rates are in {mandate.currency}."
        yield Breach(code="currency", text=text, subject=terms.currency or "")
    for deliverable in terms.deliverables or ():
        if mandate.find_rate(deliverable.format) is None:
            text = f"You have no rate for {get_format(deliverable.format).plural}."
            yield Breach(code="no_rate", text=text, subject=deliverable.format)
    for name in list_unpriced_terms(mandate, terms):
        term = "payment_schedule" if name == "payment_days" and terms.payment_schedule else name
        text = (
            f"Your rates do not cover this. {get_term_label(term)}: {describe_term(terms, term)}."
        )
        yield Breach(code="uncovered", text=text, subject=name)


def _iter_ambiguous_category_breaches(mandate: Mandate, category: str) -> Iterator[Breach]:
    label = format_category_label(category)
    if mandate.banned_categories and not is_known_category(category):
        text = f"'{label}' is not a listed category, so it could not be checked against your bans."
        yield Breach(code="unknown_category", text=text, subject=category)
    for name in mandate.banned_categories:
        if category in get_category_lineage(name)[1:]:
            text = f"'{label}' could include {format_category_label(name)}, which you have banned."
            yield Breach(code="unknown_category", text=text, subject=name)


def iter_clause_breaches(mandate: Mandate | None, terms: Terms) -> Iterator[Breach]:
    """Yield a breach for each clause that `mandate` does not accept. Clauses have no price."""
    for name, limit_field in STANDARD_CLAUSE_FIELDS.items():
        value, limit = getattr(terms, name) or 0, getattr(mandate, limit_field) if mandate else 0
        is_required = name == "ad_disclosure" and mandate and mandate.requires_ad_disclosure
        if value > limit and not is_required:
            limit_text = f"; your limit is {limit}" if limit else ""
            text = f"The brand asks for this clause: {_describe_standard_clause(terms, name)}"
            # Upper case cannot collide with the case-folded subject of a free-text clause.
            subject = f"{name.upper()}={value}"
            yield Breach(code="clause", text=f"{text}{limit_text}.", subject=subject)
    for clause in filter(None, terms.other_clauses or ()):
        text = f"The brand asks for this clause: “{clause}”."
        yield Breach(code="clause", text=text, subject=clause.casefold())
    own_law = (mandate and mandate.governing_law) or ""
    if terms.governing_law is not None and terms.governing_law.casefold() != own_law.casefold():
        yield _build_own_clause_breach(terms, "governing_law", own_law)
    if mandate is None:
        return
    own_percent, percent = mandate.cancellation_fee_percent or 0, terms.cancellation_fee_percent
    if percent is not None and percent < own_percent:
        yield _build_own_clause_breach(terms, "cancellation_fee_percent", f"{own_percent:g}%")
    if mandate.requires_ad_disclosure and terms.ad_disclosure is False:
        yield _build_own_clause_breach(terms, "ad_disclosure", "yes")


def _build_own_clause_breach(terms: Terms, name: str, own_value: str = "") -> Breach:
    """Return the breach for a value of term `name` that differs from the talent's own clause."""
    value = describe_term(terms, name)
    suffix = f"; your standard clause says {own_value}" if own_value else ""
    text = f"The brand asks for this clause: {get_term_label(name).lower()}: {value}{suffix}."
    return Breach(code="clause", text=text, subject=f"{name.upper()}={value.casefold()}")


def list_clause_keys(terms: Terms) -> list[str]:
    """Return the key of every clause in `terms` that some mandate would not accept."""
    breaches = list(iter_clause_breaches(None, terms))
    breaches += [
        _build_own_clause_breach(terms, name)
        for name, is_stated in (
            ("governing_law", terms.governing_law == ""),
            ("cancellation_fee_percent", terms.cancellation_fee_percent is not None),
            ("ad_disclosure", terms.ad_disclosure is False),
        )
        if is_stated
    ]
    return [breach.key for breach in breaches]


def list_clause_descriptions(terms: Terms) -> list[str]:
    return [
        *(
            _describe_standard_clause(terms, name)
            for name in STANDARD_CLAUSE_FIELDS
            if getattr(terms, name)
        ),
        *([f"the law of {terms.governing_law}"] if terms.governing_law else []),
        *(f"“{clause}”" for clause in terms.other_clauses or () if clause),
    ]


def _describe_standard_clause(terms: Terms, name: str) -> str:
    label = get_term_label(name).lower()
    return label if getattr(terms, name) is True else f"{label} for {describe_term(terms, name)}"


def _iter_escalation_breaches(mandate: Mandate, terms: Terms) -> Iterator[Breach]:
    """Yield the breaches that require the talent's decision."""
    yield from _iter_unpriced_breaches(mandate, terms)
    if terms.category:
        yield from _iter_ambiguous_category_breaches(mandate, terms.category)
    limit = mandate.ask_me_above
    if limit is not None and terms.currency == mandate.currency and (terms.fee or 0) > limit:
        text = f"You asked to decide deals above {format_money(limit, mandate.currency)} yourself."
        yield Breach(code="ask_me_above", text=text)


NO_MANDATE_BREACH = Breach(code="no_mandate", text="You have not set your rates yet.")
GIFT_BREACH = Breach(code="gift", text="This offers product or other value, and no cash.")


_PAYMENT_BREACH_KEYS = ("payment_days:", "uncovered:payment_days")
_CODES_PRICED_BY_DEAL_MANDATE = frozenset(
    {"no_mandate", "currency", "no_rate", "uncovered", "ask_me_above", "below_floor"}
)


def _build_floor_breach(terms: Terms, floor: int, unpriced_labels: Sequence[str] = ()) -> Breach:
    fee_text, floor_text = (
        format_money(amount, terms.currency) for amount in (terms.fee or 0, floor)
    )
    scope = f"even without {' or '.join(unpriced_labels)}" if unpriced_labels else "for these terms"
    return Breach(
        code="below_floor", text=f"{fee_text} is below your floor of {floor_text} {scope}."
    )


def _describe_unpriced_item(breach: Breach) -> str:
    if breach.code == "no_rate":
        return f"the {get_format(breach.subject).plural}"
    if breach.subject == "payment_days":
        return "the late payment"
    label = get_term_label(breach.subject)
    prefix = "the extra " if breach.subject in INCLUDED_LIMIT_FIELDS else ""
    return f"{prefix}{label[0].lower()}{label[1:]}"


def _iter_floor_breaches(mandate: Mandate, terms: Terms) -> Iterator[Breach]:
    """Compare the fee with the floor of the priced terms, to which the others can only add."""
    if terms.fee is None or terms.currency != mandate.currency:
        return
    floor = calculate_total(mandate, terms, lambda rate: rate.floor)
    if terms.fee < floor:
        labels = [*map(_describe_unpriced_item, _iter_unpriced_breaches(mandate, terms))]
        if "hours" in terms.list_missing_terms():
            labels.append("any time after the first hour")
        yield _build_floor_breach(terms, floor, labels)


def list_breaches(
    mandate: Mandate | None,
    terms: Terms,
    brand: str,
    today: date,
    instructions: DealInstructions = NO_INSTRUCTIONS,
) -> list[Breach]:
    """Return every rule that `terms` break as of `today`: bans, then the floor, then the rest.

    A deal mandate replaces the account's prices, and accepted clauses are no breach.
    """
    breaches = _list_account_breaches(mandate, terms, brand, today)
    if deal_mandate := instructions.find_deal_mandate(terms):
        breaches = [
            breach for breach in breaches if not _is_covered(breach, terms, deal_mandate.terms)
        ]
        if terms.fee is not None and terms.fee < deal_mandate.floor:
            breaches.append(_build_floor_breach(terms, deal_mandate.floor))
    return sorted(
        (breach for breach in breaches if breach.key not in instructions.accepted_clauses),
        key=lambda breach: (not breach.code.startswith("banned_"), breach.code != "below_floor"),
    )


def _is_covered(breach: Breach, terms: Terms, agreed: Terms) -> bool:
    """Return whether a deal mandate for `agreed` waives `breach` of `terms`."""
    if breach.key in _PAYMENT_BREACH_KEYS:
        return count_payment_days(terms) <= count_payment_days(agreed)
    if breach.code == "deposit":
        return is_deposit_agreed(terms, agreed)
    if breach.code == "tax":
        return agreed.tax_percent is not None and terms.tax_percent == agreed.tax_percent
    if breach.code == "clause":
        return breach.key in list_clause_keys(agreed)
    return breach.code in _CODES_PRICED_BY_DEAL_MANDATE


def _iter_payment_breaches(mandate: Mandate, terms: Terms) -> Iterator[Breach]:
    if is_payment_too_late(mandate, terms):
        days, limit = count_payment_days(terms), mandate.max_payment_days
        text = f"Payment takes {days} days; your limit is {limit}."
        if terms.payment_schedule:
            text = f"An instalment is due {days} days after its invoice or delivery; "
            text += f"your limit is {limit}."
        yield Breach(code="payment_days", text=text)
    if is_deposit_too_small(mandate, terms):
        deposit = format_money(sum_deposit(terms.payment_schedule or ()), terms.currency)
        text = f"{deposit} is invoiced on booking; your deposit is {mandate.deposit_percent:g}%."
        yield Breach(code="deposit", text=text)
    if terms.fee and (terms.tax_percent or 0) < (mandate.tax_percent or 0):
        text = f"These terms add {terms.tax_percent or 0:g}% tax; "
        yield Breach(code="tax", text=f"{text}your rate is {mandate.tax_percent:g}%.")


def _list_account_breaches(
    mandate: Mandate | None, terms: Terms, brand: str, today: date
) -> list[Breach]:
    if mandate is None:
        return [NO_MANDATE_BREACH, *iter_clause_breaches(None, terms)]
    breaches = [*iter_ban_breaches(mandate, terms, brand), *iter_blackout_breaches(mandate, terms)]
    if is_gift(terms):
        breaches.append(GIFT_BREACH)
    elif missing_terms := terms.list_missing_terms():
        labels = ", ".join(get_term_label(name).lower() for name in missing_terms)
        text = f"Not discussed yet: {labels}."
        breaches.append(Breach(code="incomplete", text=text, subject=",".join(missing_terms)))
    # `starts_on` may pass while an offer awaits approval, unless the work is in person.
    work_date = terms.starts_on if get_in_person_period(terms) else terms.due_on
    if work_date and work_date < today:
        breaches.append(Breach(code="past_date", text="The date of the work has passed."))
    breaches += _iter_escalation_breaches(mandate, terms)
    breaches += iter_clause_breaches(mandate, terms)
    breaches += _iter_floor_breaches(mandate, terms)
    breaches += _iter_payment_breaches(mandate, terms)
    return breaches
