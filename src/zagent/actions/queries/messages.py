"""Formats stored messages for display."""

from zagent.domain.rooms.rooms import Message
from zagent.domain.terms.terms import Terms, list_term_rows, summarize_terms

_HEADLINE_FIELDS = ("fee", "currency", "deliverables")


def split_message_terms(message: Message) -> tuple[str, list[tuple[str, str, str]]]:
    """Return the text with terms reduced to fee and deliverables, and the other terms as rows."""
    if not message.data.get("terms"):
        return message.text, []
    terms = Terms.model_validate(message.data["terms"])
    prefix, terms_summary, suffix = message.text.partition(summarize_terms(terms))
    if not terms_summary:
        return message.text, []
    headline = Terms(fee=terms.fee, currency=terms.currency, deliverables=terms.deliverables)
    detail_rows = [row for row in list_term_rows(terms) if row[0] not in _HEADLINE_FIELDS]
    return f"{prefix}{summarize_terms(headline)}{suffix}", detail_rows
