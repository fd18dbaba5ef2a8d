"""The brand's proposal form: the terms, a final-bid checkbox and a budget."""

from zagent.actions.core.authorization import Actor
from zagent.actions.deals import proposals
from zagent.store.core.transaction import Transaction
from zagent.web.forms import FormState
from zagent.web.terms_form import parse_currency_field, parse_proposal_form


def submit_proposal_form(
    tx: Transaction, actor: Actor, room_id: str, form: FormState, client_id: str
) -> None:
    has_budget, is_final = bool(form.get_text("budget")), bool(form.get_text("is_final"))
    budget = form.parse_amount("budget", parse_currency_field(form)) if has_budget else None
    if has_budget and form.get_text("fee"):
        form.errors["budget"] = "Give a fee or a budget, not both."
    if is_final:
        form.require_field("fee", "A final offer needs a fee.")
    terms = parse_proposal_form(form)
    proposals.submit_proposal(
        tx, actor, room_id, terms, client_id, is_final=is_final, budget=budget
    )
