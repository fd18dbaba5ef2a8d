"""The demo agency's deals, one at each stage, made by the actions that users call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from zagent.actions.accounts.accounts import create_account
from zagent.actions.agencies.members import build_actor_for_talent
from zagent.actions.billing.invoicing import send_invoice
from zagent.actions.billing.receipts import record_payment
from zagent.actions.billing.steps import submit_fulfilment_step
from zagent.actions.core.authorization import Actor
from zagent.actions.deals.approvals import approve_offer
from zagent.actions.deals.decisions import answer_decision, list_decisions
from zagent.actions.deals.guests import open_deal_room
from zagent.actions.deals.proposals import submit_proposal
from zagent.actions.rooms.rooms import set_room_mode
from zagent.domain.accounts.accounts import Account
from zagent.domain.channels.channels import Lead
from zagent.domain.terms.terms import Terms
from zagent.store.billing.invoices import list_deal_invoices
from zagent.store.channels.mail import leads
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms
from zagent.store.users import find_owner

_REEL, _INTEGRATION = "instagram_reel", "youtube_integration"


@contextmanager
def backdate_transaction(tx: Transaction, age: timedelta) -> Iterator[None]:
    """Run the enclosed actions as if they had been called `age` ago."""
    now = tx.now
    tx.now = now - age
    try:
        yield
    finally:
        tx.now = now


@dataclass(frozen=True)
class _Brand:
    actor: Actor
    category: str


class _Deal:
    """One deal room, driven from both sides."""

    def __init__(self, tx: Transaction, agency: Actor, talent: Account, brand: _Brand) -> None:
        self.tx, self.brand = tx, brand
        self.host = build_actor_for_talent(agency, talent.handle)
        self.room_id = open_deal_room(tx, brand.actor, talent.handle, "demo")[0].id

    @property
    def offer_id(self) -> str:
        return rooms.get_or_raise(self.tx, self.room_id).offer_id or ""

    def propose_terms(self, format_name: str, fee: int, **fields: object) -> None:
        terms = {
            "currency": "USD",
            "fee": fee,
            "category": self.brand.category,
            "deliverables": [{"format": format_name, "quantity": 1}],
            "paid_usage_days": 0,
            "exclusivity_days": 0,
            "payment_days": 30,
            "due_on": self.tx.now.date() + timedelta(days=28),
            **fields,
        }
        submit_proposal(
            self.tx,
            self.brand.actor,
            self.room_id,
            Terms.model_validate(terms),
            generate_id("demo"),
        )

    def book_offer(self) -> None:
        for actor in (self.brand.actor, self.host):
            approve_offer(self.tx, actor, self.offer_id, 1)

    def send_first_invoice(self) -> str:
        invoice_id = list_deal_invoices(self.tx, self.offer_id)[0].id
        return send_invoice(self.tx, self.host, invoice_id).id

    def complete_work(self) -> None:
        submit_fulfilment_step(self.tx, self.host, self.offer_id, "deliver", "It is published.")
        submit_fulfilment_step(self.tx, self.brand.actor, self.offer_id, "complete")

    def record_payment(self, invoice_id: str, amount: int) -> None:
        record_payment(self.tx, self.host, invoice_id, amount, generate_id("demo"))

    def decline_decision(self) -> None:
        for decision in list_decisions(self.tx, self.host):
            if decision.room_id == self.room_id:
                answer_decision(self.tx, self.host, decision.id, "decline")


def _create_brand(tx: Transaction, name: str, category: str) -> _Brand:
    account = create_account(tx, f"{name} (demo)", "brand", is_demo=True)
    return _Brand(Actor(account, user=find_owner(tx, account.id)), category)


def create_demo_deals(tx: Transaction, agency: Actor, talents: Sequence[Account]) -> None:
    """`talents` are a climber with Reels, a cook with both formats, and a YouTube engineer."""
    climber, cook, engineer = talents
    fernhollow = _create_brand(tx, "Fernhollow", "coffee")
    quillmoor = _create_brand(tx, "Quillmoor", "software")
    brightpike = _create_brand(tx, "Brightpike", "outdoors")

    # Completed, and paid late, which the brand's history shows beside its open decision.
    with backdate_transaction(tx, timedelta(days=90)):
        completed = _Deal(tx, agency, cook, fernhollow)
        completed.propose_terms(_INTEGRATION, 260_000)
        completed.book_offer()
    with backdate_transaction(tx, timedelta(days=70)):
        completed.complete_work()
        invoice_id = completed.send_first_invoice()
    completed.record_payment(invoice_id, 260_000)

    with backdate_transaction(tx, timedelta(days=60)):
        overdue = _Deal(tx, agency, engineer, quillmoor)
        overdue.propose_terms(_INTEGRATION, 550_000)
        overdue.book_offer()
    with backdate_transaction(tx, timedelta(days=42)):
        overdue.complete_work()
        overdue.send_first_invoice()

    with backdate_transaction(tx, timedelta(days=9)):
        lost = _Deal(tx, agency, engineer, brightpike)
        lost.propose_terms(_INTEGRATION, 300_000, perpetual_use=True)
        lost.decline_decision()

    with backdate_transaction(tx, timedelta(days=4)):
        booked = _Deal(tx, agency, climber, brightpike)
        schedule = [
            {"amount": 200_000, "trigger": trigger, "due_days": 30}
            for trigger in ("booking", "delivery")
        ]
        booked.propose_terms(_REEL, 400_000, paid_usage_days=30, payment_schedule=schedule)
        booked.book_offer()
        invoice_id = booked.send_first_invoice()
    booked.record_payment(invoice_id, 120_000)

    awaiting_approval = _Deal(tx, agency, cook, brightpike)
    awaiting_approval.propose_terms(_REEL, 180_000)
    approve_offer(tx, brightpike.actor, awaiting_approval.offer_id, 1)

    negotiation = _Deal(tx, agency, climber, fernhollow)
    negotiation.propose_terms(_REEL, 200_000)
    negotiation.propose_terms(_REEL, 300_000, whitelisting_days=30)

    in_review = _Deal(tx, agency, cook, quillmoor)
    set_room_mode(tx, in_review.host, in_review.room_id, "review")
    in_review.propose_terms(_INTEGRATION, 190_000)

    _insert_lead(tx, agency.account)


def _insert_lead(tx: Transaction, agency: Account) -> None:
    """Insert the row directly, because the action that creates it needs a mail server."""
    lead = Lead(
        id=generate_id("ld"),
        owner_id=agency.id,
        name="Pell at Larkmere (demo)",
        address="pell@larkmere.invalid",
        subject="Spring launch: one Reel",
        text="We launch a running shoe this spring. Is anyone on your roster free for one Reel? "
        "Our budget is about $3,000.",
        note="",
        mail_id=generate_id("mail"),
        references=[],
        cc=[],
        created_at=tx.now,
    )
    leads.insert(tx, lead)
