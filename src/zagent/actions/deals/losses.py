"""Lets the talent's side give its own reason for a lost deal."""

from dataclasses import replace

from zagent.actions.core.authorization import Actor, authorize_room, record_audit_entry
from zagent.domain.core.errors import ConflictError, ForbiddenError, NotFoundError
from zagent.domain.core.values import Line, Value
from zagent.domain.deals.pipeline import STAGE_LABELS, ChosenReason, PipelineDeal
from zagent.store.core.transaction import Transaction
from zagent.store.deals.losses import save_deal_loss
from zagent.store.deals.offers import offers
from zagent.store.queries.pipeline import find_deal


class LossReasonChange(Value):
    """A null `reason` restores the derived one."""

    reason: ChosenReason | None = None
    note: Line = ""


def set_loss_reason(
    tx: Transaction, actor: Actor, deal_id: str, change: LossReasonChange
) -> PipelineDeal:
    offer = offers.get(tx, deal_id)
    # No `audit_action`: it would reject a blocked room, and schedule Guard.
    access = authorize_room(tx, actor, offer.room_id if offer else deal_id, resource_name="deal")
    if access.side != "host":
        raise ForbiddenError("Only the talent's side can give a reason for a lost deal.")
    if not (deal := find_deal(tx, deal_id)):
        raise NotFoundError("deal")
    access.require_permission("person")
    if deal.stage != "lost":
        raise ConflictError(
            f"Only a lost deal has a reason. This one's stage is: {STAGE_LABELS[deal.stage]}.",
            code="not_lost",
        )
    if (deal.chosen_reason, deal.note) != (change.reason, change.note):
        record_audit_entry(tx, access, "set the reason for a lost deal", access.room.id)
        save_deal_loss(tx, access.room.id, deal_id, reason=change.reason, note=change.note)
    return replace(deal, chosen_reason=change.reason, note=change.note)
