"""Per-table rules for the rows that an account export includes and an account deletion erases.

Exports list their columns explicitly, so a new column is excluded until it is added here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from zagent.store.deals.offers import offers
from zagent.store.rooms import panes, rooms
from zagent.store.users import memberships

ConditionBuilder = Callable[[Any, str], Any]
"""Builds a SQL condition from a table's columns and an account id."""


@dataclass(frozen=True)
class PrivacyRule:
    erase_condition: ConditionBuilder | None = None
    export_condition: ConditionBuilder | None = None
    export_columns: str = ""


def _match_account_columns(*column_names: str) -> ConditionBuilder:
    """Return a builder that matches rows where any of `column_names` holds the account id."""
    return lambda columns, account_id: sa.or_(
        *(columns[name] == account_id for name in column_names)
    )


def _select_account_panes(account_id: str, *columns: Any) -> sa.Select[Any]:
    return sa.select(*columns).where(panes.c.account_id == account_id).correlate(None)


def _select_user_ids(membership_condition: Any) -> sa.Select[Any]:
    return sa.select(memberships.c.user_id).where(membership_condition)


def _is_member_row(columns: Any, account_id: str) -> Any:
    return columns.user_id.in_(_select_user_ids(memberships.c.account_id == account_id))


def _is_in_account_room(columns: Any, account_id: str) -> Any:
    return columns.room_id.in_(_select_account_panes(account_id, panes.c.room_id))


def _is_in_account_pane(columns: Any, account_id: str, side_column: str = "side") -> Any:
    return sa.tuple_(columns.room_id, columns[side_column]).in_(
        _select_account_panes(account_id, panes.c.room_id, panes.c.side)
    )


def _is_account_or_room_delivery(columns: Any, account_id: str) -> Any:
    return (columns.account_id == account_id) | _is_in_account_room(columns, account_id)


def _is_in_hosted_room(columns: Any, account_id: str) -> Any:
    return columns.room_id.in_(sa.select(rooms.c.id).where(rooms.c.host_id == account_id))


def _is_in_readable_pane(columns: Any, account_id: str) -> Any:
    """A talent can read both panes of a deal room, and a brand only its own."""
    return _is_in_account_room(columns, account_id) & (
        _is_in_account_pane(columns, account_id) | _is_in_hosted_room(columns, account_id)
    )


def _select_offer_ids(account_id: str, *party_columns: str) -> sa.Select[Any]:
    return sa.select(offers.c.id).where(
        _match_account_columns(*party_columns)(offers.c, account_id)
    )


def _is_offer_party(columns: Any, account_id: str) -> Any:
    return columns.offer_id.in_(_select_offer_ids(account_id, "talent_id", "brand_id"))


def _is_offer_talent(columns: Any, account_id: str) -> Any:
    return columns.offer_id.in_(_select_offer_ids(account_id, "talent_id"))


def _is_unbooked_offer_party(columns: Any, account_id: str) -> Any:
    unbooked_offer_ids = _select_offer_ids(account_id, "talent_id", "brand_id").where(
        offers.c.booked_at.is_(None)
    )
    return columns.offer_id.in_(unbooked_offer_ids)


def _is_booking_evidence(columns: Any) -> Any:
    """Match the visitor pane of a room with a booked deal.

    The deal's terms cite that pane, and the talent has already seen all of it.
    """
    has_booking = sa.exists().where(
        offers.c.room_id == columns.room_id, offers.c.booked_at.is_not(None)
    )
    return (columns.side == "visitor") & has_booking


def _build_owned_rule(condition: ConditionBuilder, columns: str) -> PrivacyRule:
    """Return a rule that both exports and erases the rows that match `condition`."""
    return PrivacyRule(condition, condition, columns)


def _build_shared_deal_rule(columns: str) -> PrivacyRule:
    """Return a rule for deal records, which are exported but retained for the other party."""
    return PrivacyRule(None, _is_offer_party, f"offer_id {columns}")


def _build_memory_rule(columns: str) -> PrivacyRule:
    """Return a rule for room memory.

    Notes and flags are operator-only and may mention either side, so they are erased from both
    panes and never exported.
    """
    return PrivacyRule(
        lambda table_columns, account_id: (
            _is_in_account_room(table_columns, account_id)
            & (_is_in_account_pane(table_columns, account_id) | (table_columns.kind != "fact"))
        ),
        lambda table_columns, account_id: (
            _is_in_account_pane(table_columns, account_id) & (table_columns.kind == "fact")
        ),
        columns,
    )


_MATCH_ACCOUNT_ID = _match_account_columns("account_id")
_CARD_COLUMNS = "id room_id kind text terms state answer created_at"

PRIVACY_RULES: dict[str, PrivacyRule] = {
    # The row is anonymized rather than deleted, because deals reference it.
    "accounts": PrivacyRule(
        None,
        _match_account_columns("id"),
        "id handle name role profile legal_details auto_release created_at",
    ),
    # `users.py` erases those who belong to no other account.
    "users": PrivacyRule(
        None,
        lambda columns, account_id: columns.id.in_(
            _select_user_ids(memberships.c.account_id == account_id)
        ),
        "id email name created_at",
    ),
    "memberships": _build_owned_rule(_MATCH_ACCOUNT_ID, "user_id role created_at"),
    # An invitation to claim a talent outlives the agency that sent it.
    "invitations": PrivacyRule(
        _MATCH_ACCOUNT_ID,
        _match_account_columns("account_id", "inviter_id"),
        "account_id email name role created_at sent_at",
    ),
    "credentials": _build_owned_rule(
        _MATCH_ACCOUNT_ID, "user_id kind scope label created_at expires_at"
    ),
    "oauth_connections": _build_owned_rule(
        _MATCH_ACCOUNT_ID, "user_id client_name redirect_uri created_at refreshed_at expires_at"
    ),
    "grants": _build_owned_rule(
        _match_account_columns("agency_id", "talent_id"),
        "agency_id talent_id status can_approve can_loosen manager_id created_at commission "
        "requested_commission",
    ),
    # Retained for the other party's statements.
    "agency_transfers": PrivacyRule(
        None,
        _match_account_columns("agency_id", "talent_id"),
        "id agency_id talent_id kind currency amount paid_on reference reversed_id attribution",
    ),
    "media_kits": _build_owned_rule(_MATCH_ACCOUNT_ID, "kit"),
    "media_kit_photos": _build_owned_rule(_MATCH_ACCOUNT_ID, "digest"),
    "roster_pages": _build_owned_rule(_match_account_columns("agency_id"), "settings"),
    "shortlists": _build_owned_rule(
        _match_account_columns("agency_id"), "id brand_name note talent_ids created_at"
    ),
    "roster_entries": _build_owned_rule(
        _match_account_columns("agency_id", "talent_id"),
        "agency_id talent_id imported payment_details",
    ),
    "roster_imports": PrivacyRule(_match_account_columns("agency_id")),
    "roster_import_batches": PrivacyRule(_match_account_columns("agency_id")),
    # A talent keeps the audit log of an agency's actions on their behalf.
    "audit_entries": PrivacyRule(
        _match_account_columns("talent_id"),
        _match_account_columns("agency_id", "talent_id"),
        "agency_id talent_id room_id what attribution brand_name fee currency created_at",
    ),
    "mandates": _build_owned_rule(
        _MATCH_ACCOUNT_ID, "version mandate changed_by attribution created_at"
    ),
    "commitments": _build_owned_rule(_match_account_columns("talent_id"), "id offer_id commitment"),
    "deal_losses": _build_owned_rule(_is_in_hosted_room, "deal_id room_id cause reason note"),
    "rooms": PrivacyRule(
        None,
        _match_account_columns("host_id", "visitor_id"),
        "id kind host_id visitor_id created_at",
    ),
    "messages": PrivacyRule(
        lambda columns, account_id: (
            _is_in_account_pane(columns, account_id)
            & (~_is_booking_evidence(columns) | (columns.kind == "sync"))
        ),
        lambda columns, account_id: (
            _is_in_readable_pane(columns, account_id) & (columns.kind != "sync")
        ),
        "room_id side seq author attribution kind text created_at",
    ),
    "account_memory_entries": _build_owned_rule(
        _MATCH_ACCOUNT_ID, "path value source published changed_at"
    ),
    "private_addresses": PrivacyRule(_MATCH_ACCOUNT_ID),
    "memory_tombstones": PrivacyRule(_MATCH_ACCOUNT_ID),
    "memory_entries": _build_memory_rule("room_id path value source changed_at"),
    "memory_changes": _build_memory_rule("room_id path value source created_at"),
    "postings": PrivacyRule(_is_in_account_pane),
    "audits": PrivacyRule(_is_in_account_room),
    "assets": PrivacyRule(
        lambda columns, account_id: (
            _is_in_account_pane(columns, account_id)
            & (~_is_booking_evidence(columns) | columns.number.is_(None))
        ),
        lambda columns, account_id: (
            _is_in_readable_pane(columns, account_id)
            & (_is_in_account_pane(columns, account_id) | columns.number.is_not(None))
        ),
        "id room_id side name url size media_type created_at",
    ),
    "runs": PrivacyRule(
        lambda columns, account_id: (
            _is_in_account_room(columns, account_id)
            & (_is_in_account_pane(columns, account_id) | columns.side.is_(None))
        )
    ),
    "idempotency_records": PrivacyRule(_is_in_account_pane),
    "rounds": PrivacyRule(_is_in_account_room),  # A verdict's reason reveals the mandate.
    "deferred_effects": PrivacyRule(_is_in_account_room),
    "decisions": _build_owned_rule(_MATCH_ACCOUNT_ID, f"{_CARD_COLUMNS} attribution"),
    "drafts": _build_owned_rule(_MATCH_ACCOUNT_ID, _CARD_COLUMNS),
    "dispatches": PrivacyRule(
        lambda columns, account_id: (
            _is_in_account_room(columns, account_id)
            & (_is_in_account_pane(columns, account_id, "to_side") | (columns.state != "delivered"))
        )
    ),
    "interviews": _build_owned_rule(_is_in_account_room, "role answers confirmed"),
    "offers": PrivacyRule(
        None,
        _match_account_columns("talent_id", "brand_id"),
        "id room_id talent_id brand_id status version terms first_bid is_demo approved_by "
        "recorded_by signer_details created_at booked_at",
    ),
    "offer_versions": _build_shared_deal_rule("version terms citations created_at"),
    "approvals": _build_shared_deal_rule("version side attribution document_hash created_at"),
    "frozen_agreements": PrivacyRule(
        _is_unbooked_offer_party, _is_offer_party, "offer_id version signed_text booking"
    ),
    "agreements": PrivacyRule(
        _is_unbooked_offer_party, _is_offer_party, "offer_id facts sections written_by"
    ),
    "contract_comparisons": _build_owned_rule(
        _is_offer_talent, "offer_id asset_id version outcome"
    ),
    "deal_progress": _build_shared_deal_rule("work revisions_left outcome"),
    "milestones": _build_shared_deal_rule("what side attribution note amount created_at"),
    "deliverable_items": _build_shared_deal_rule("id format number quantity due_on url live_on"),
    "sales_reports": _build_shared_deal_rule(
        "starts_on ends_on sales_amount share_amount invoice_id reported_by attribution created_at"
    ),
    "checkouts": _build_shared_deal_rule("amount currency state refunded created_at"),
    "ledger": _build_shared_deal_rule("kind amount currency created_at"),
    "deal_billings": _build_shared_deal_rule("customer billing_email po_number"),
    "invoices": _build_shared_deal_rule(
        "id kind description status currency net_amount tax_amount paid_amount number issued_on "
        "due_on parties"
    ),
    "credit_notes": _build_shared_deal_rule(
        "invoice_id number net_amount tax_amount reason issued_on"
    ),
    "invoice_payments": _build_shared_deal_rule("invoice_id method currency amount received_on"),
    "invoice_settings": _build_owned_rule(
        _MATCH_ACCOUNT_ID, "prefix sends_automatically reply_email"
    ),
    "invoice_attachments": _build_owned_rule(_MATCH_ACCOUNT_ID, "id name size"),
    "payouts": _build_owned_rule(_MATCH_ACCOUNT_ID, "payment_details stripe_account"),
    "campaigns": _build_owned_rule(
        _match_account_columns("brand_id"), "id details status created_at"
    ),
    "campaign_rooms": _build_owned_rule(
        lambda columns, account_id: (
            _is_in_account_room(columns, account_id) & ~_is_in_hosted_room(columns, account_id)
        ),
        "room_id campaign_id",
    ),
    "campaign_notes": _build_owned_rule(_is_in_account_room, "details"),
    "channel_settings": _build_owned_rule(
        _match_account_columns("id"),
        "answer_leads time_zone quiet_from quiet_until phone opted_out",
    ),
    "outbox_cursors": PrivacyRule(_is_in_account_pane),
    "handovers": PrivacyRule(_is_in_hosted_room),
    "unconfirmed_emails": PrivacyRule(_match_account_columns("account_id", "talent_id")),
    # The rows of these two tables are deleted with their user.
    "email_aliases": PrivacyRule(None, _is_member_row, "user_id address"),
    "digest_settings": PrivacyRule(None, _is_member_row, "user_id is_enabled time_zone"),
    "follow_ups": PrivacyRule(_is_in_account_room),
    "sent_sms": PrivacyRule(_is_account_or_room_delivery),
    "sent_emails": PrivacyRule(_is_account_or_room_delivery),
    "received_sms": PrivacyRule(_MATCH_ACCOUNT_ID),
    "mail_threads": _build_owned_rule(_is_in_account_pane, "room_id address subject cc"),
    "mailbox_threads": _build_owned_rule(_is_in_hosted_room, "room_id"),
    "room_participants": _build_owned_rule(
        lambda columns, account_id: (
            _is_in_account_room(columns, account_id) & ~_is_in_hosted_room(columns, account_id)
        ),
        "room_id email name is_removed",
    ),
    "mail_originals": _build_owned_rule(
        lambda columns, account_id: (
            (columns.account_id == account_id) | _is_in_account_pane(columns, account_id)
        ),
        "id room_id user_id created_at",
    ),
    "inboxes": _build_owned_rule(
        _MATCH_ACCOUNT_ID, "host username label address smtp_host provider checked_at"
    ),
    # A lead that an agency has assigned belongs to the talent.
    "leads": _build_owned_rule(
        lambda columns, account_id: (
            (columns.talent_id == account_id)
            | ((columns.owner_id == account_id) & columns.talent_id.is_(None))
        ),
        "name address subject text note state room_id created_at verification signs",
    ),
    "sender_blocks": _build_owned_rule(_MATCH_ACCOUNT_ID, "sender created_at"),
}

EXEMPT_TABLES: dict[str, str] = {
    "panes": "Positions in a log. Deletion blanks their text.",
    "asset_texts": "Read from an asset, and goes with it.",
    "mail_contents": "A trigger deletes it with the last `mail_originals` row that references it.",
    "campaign_offers": "Goes with its campaign.",
    "jobs": "Work in hand. Deletion cancels the account's.",
    "counters": "Rate limits. Deletion drops those that name the account.",
    "number_sequences": "The last invoice number, which names nobody.",
    "oauth_clients": "An app's own name and redirect URIs, which belong to no account.",
    "workers": "Of the server.",
    "tapes": "An operator's scripts, compiled.",
    "scripts": "An operator's scripts.",
    "mailboxes": "A hash of an address, kept so that an unsubscribe stays honoured.",
    "mail_rejections": "A mail server's replies, with the recipient reduced to a domain.",
    "stripe_events": "Stripe's ids, which name nobody.",
}
