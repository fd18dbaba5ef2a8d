"""The versions of each talent's mandate."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from zagent.domain.accounts.accounts import Account
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.rooms.rooms import Room
from zagent.store.accounts import accounts
from zagent.store.core.columns import (
    ModelJson,
    UtcDateTime,
    define_column,
    define_foreign_key,
    define_nullable_column,
    define_primary_key,
    metadata,
)
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction


@dataclass(slots=True)
class MandateVersion:
    account_id: str
    version: int
    mandate: Mandate | None
    """None when the first mandate was undone."""
    changed_by: str
    source: str
    """`form`, `import`, `undo`, or the id of the message that requested the change."""
    created_at: datetime
    attribution: Attribution | None = None


versions = RowMapper(
    sa.Table(
        "mandates",
        metadata,
        define_foreign_key("account_id", "accounts", primary_key=True),
        define_primary_key("version", sa.Integer),
        define_nullable_column("mandate", ModelJson(Mandate)),
        define_column("changed_by"),
        define_column("source"),
        define_column("created_at", UtcDateTime),
        define_nullable_column("attribution", ModelJson(Attribution)),
    ),
    MandateVersion,
    use_identity_map=True,
)


def find_current_mandate(tx: Transaction, account: Account) -> Mandate | None:
    version = account.mandate_version
    return versions.get_or_raise(tx, account.id, version).mandate if version else None


def get_pricing_version(tx: Transaction, account: Account) -> int:
    """Return the latest version that changed more than `default_room_mode`."""
    version, mandate = account.mandate_version, find_current_mandate(tx, account)
    while mandate and version > 1:
        previous = versions.get_or_raise(tx, account.id, version - 1).mandate
        mode = {"default_room_mode": mandate.default_room_mode}
        if previous is None or previous.model_copy(update=mode) != mandate:
            break
        version -= 1
    return version


def find_room_mandate(tx: Transaction, room: Room) -> Mandate | None:
    """Return the room's own mandate or, if it has none, the host's current mandate."""
    return room.mandate or find_current_mandate(tx, accounts.get_or_raise(tx, room.host_id))


def list_mandate_versions(
    tx: Transaction, account_id: str, limit: int = 50
) -> list[MandateVersion]:
    query = versions.select_by("account_id").order_by(versions.c.version.desc()).limit(limit)
    return versions.fetch_all(tx, query, account_id=account_id)
