"""What the forms for a new deal and a written offer start from."""

from dataclasses import dataclass

from zagent.actions.channels.mail.outreach import authorize_offer_writer
from zagent.actions.core.authorization import Actor, authorize_account, authorize_talent
from zagent.actions.core.notifications import get_party_name
from zagent.domain.deals.confirmations import build_own_rules_digest
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.terms.terms import Terms
from zagent.store import mandates
from zagent.store.channels.mail import list_roster_handles_and_names
from zagent.store.core.transaction import Transaction
from zagent.store.deals.offers import find_current_offer
from zagent.store.deals.proposals import find_last_proposed_terms


@dataclass(frozen=True)
class OfferDefaults:
    talent_name: str
    can_approve: bool
    mandate: Mandate | None
    terms: Terms
    brand_name: str | None = None
    version: int | None = None
    """That of the open offer, which the form replaces."""

    @property
    def currency(self) -> str:
        return self.mandate.currency if self.mandate else "USD"

    @property
    def own_rules_digest(self) -> str:
        return build_own_rules_digest(self.mandate.other_rules if self.mandate else ())


def list_talent_choices(tx: Transaction, actor: Actor) -> list[tuple[str, str]]:
    return list_roster_handles_and_names(tx, authorize_account(tx, actor).account.id)


def load_new_deal_defaults(tx: Transaction, actor: Actor) -> OfferDefaults:
    access = authorize_talent(tx, actor)
    access.require_permission("person")
    mandate = mandates.find_current_mandate(tx, access.account)
    return OfferDefaults(access.account.name, access.has_permission("approve"), mandate, Terms())


def load_offer_defaults(tx: Transaction, actor: Actor, room_id: str) -> OfferDefaults:
    access = authorize_offer_writer(tx, actor, room_id)
    room = access.room
    mandate, offer = mandates.find_room_mandate(tx, room), find_current_offer(tx, room)
    open_offer = offer if offer and offer.is_open else None
    return OfferDefaults(
        access.account.name,
        access.has_permission("approve"),
        mandate,
        open_offer.terms if open_offer else find_last_proposed_terms(tx, room) or Terms(),
        get_party_name(tx, room, "visitor"),
        open_offer.version if open_offer else None,
    )
