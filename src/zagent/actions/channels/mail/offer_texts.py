"""The parts of an email that show terms or ask the brand to sign."""

from collections.abc import Sequence

from zagent.actions.accounts.credentials import SIGNING_LINK_LIFETIME, issue_signing_link
from zagent.actions.channels.addresses import ServerAddresses
from zagent.actions.channels.mail.sign_in import build_link_block
from zagent.actions.core.brand_people import load_brand_people
from zagent.domain.channels.email_body import Block, Table
from zagent.domain.deals.offer import Offer, find_version_to_sign
from zagent.domain.rooms.rooms import Message, Room
from zagent.domain.terms.terms import Terms, describe_payment_days, list_term_rows
from zagent.store.core.transaction import Transaction
from zagent.store.deals import offers

_LEADING_TERMS = ("deliverables", "fee")
# The fee shows the currency, and a brand knows what it sells.
_OMITTED_TERMS = ("currency", "category")
_EMAIL_LABELS = {"payment_days": "Payment", "due_on": "Due", "starts_on": "Starts"}


def build_terms_table(terms: Terms) -> Table:
    rows = sorted(
        list_term_rows(terms),
        key=lambda row: _LEADING_TERMS.index(row[0]) if row[0] in _LEADING_TERMS else 2,
    )
    values = {"payment_days": describe_payment_days(terms.payment_days or 0)}
    return Table(
        [
            (_EMAIL_LABELS.get(name, label), values.get(name, value))
            for name, label, value in rows
            if name not in _OMITTED_TERMS
        ]
    )


def find_offer_to_sign(tx: Transaction, room: Room, messages: Sequence[Message]) -> Offer | None:
    """Return the offer of `messages`, or else of the room, if it awaits the brand's signature."""
    offer_ids = [*(message.data.get("offer") for message in reversed(messages)), room.offer_id]
    for offer_id in dict.fromkeys(filter(None, offer_ids)):
        offer = offers.offers.get(tx, offer_id)
        if offer and not offer.is_demo and find_version_to_sign(offer):
            return offer
    return None


def issue_signing_step(
    tx: Transaction, server_addresses: ServerAddresses, room: Room, offer: Offer, address: str
) -> list[Block]:
    """Return a new private link with its explanation, or [] unless `address` is the signer's."""
    person = load_brand_people(tx, room).signing_link_recipient
    version = find_version_to_sign(offer)
    if not (person and person.email == address and version):
        return []
    label = f"Read and sign the {'amendment' if offer.amendment else 'agreement'}"
    link = issue_signing_link(tx, offer.id, version, address)
    return [
        build_link_block(server_addresses, address, link, label),
        f"The link is just for you and works for {SIGNING_LINK_LIFETIME.days} days, so please "
        "don't forward it. If you'd like to change anything, just reply.",
    ]
