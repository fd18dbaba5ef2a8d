"""A simulation's talent, loaded from a file or account and copied to a temporary database."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from zagent.actions.accounts.accounts import create_account
from zagent.actions.mandates.mandates import store_mandate
from zagent.domain.accounts.accounts import Account, Profile
from zagent.domain.commitments import Commitment
from zagent.domain.core.errors import InvalidError, format_validation_error
from zagent.domain.core.values import Value, sanitize_text
from zagent.domain.mandates.mandate import Mandate
from zagent.store import commitments, mandates
from zagent.store.accounts import accounts, find_account_by_handle
from zagent.store.commitments import insert_commitments
from zagent.store.core.transaction import Transaction

MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class SimulatedTalent:
    mandate: Mandate
    name: str = "Demo Talent"
    profile: Profile = field(default_factory=Profile)
    commitments: tuple[Commitment, ...] = ()
    desk_secret: str = field(default="rehearsal", repr=False)
    """Copied from the real account, so that simulated quotes match the real ones."""


def _read_json_object(source: str) -> dict[str, Any]:
    is_inline = source.lstrip().startswith("{")
    source_label = "The JSON given" if is_inline else source
    try:
        if is_inline:
            data = sanitize_text(source).encode()
        else:
            with Path(source).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InvalidError(f"{source_label} is over 1 MB.")
        parsed_json = json.loads(data)
    except OSError as error:
        raise InvalidError(f"{source_label} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{source_label} is not valid JSON: {error}.") from None
    if not isinstance(parsed_json, dict):
        raise InvalidError(f"{source_label} must hold one JSON object.")
    return parsed_json


def load_json_model[V: Value](source: str, model_type: type[V]) -> V:
    """Validate `source`, a file path or inline JSON, as `model_type`."""
    fields = _read_json_object(source)
    fields.pop("version", None)  # API responses include a version.
    try:
        return model_type.model_validate(fields)
    except ValidationError as error:
        raise InvalidError(
            f"In the {model_type.__name__.lower()}, {format_validation_error(error)}"
        ) from None


def load_talent_from_account(
    tx: Transaction, handle: str, mandate: Mandate | None = None
) -> SimulatedTalent:
    """Copy a talent's data without writing. `mandate`, if given, replaces the account's own."""
    account = find_account_by_handle(tx, sanitize_text(handle))
    if account is None or account.role != "talent":
        raise InvalidError(f"No talent has the handle '{handle}'.")
    if (mandate := mandate or mandates.find_current_mandate(tx, account)) is None:
        raise InvalidError(f"{account.name} has no mandate yet. Give one to try with --mandate.")
    active_commitments = tuple(
        row.commitment for row in commitments.list_stored_commitments(tx, account.id, tx.now.date())
    )
    return SimulatedTalent(
        mandate, account.name, account.profile, active_commitments, account.desk_secret
    )


def create_talent_account(tx: Transaction, talent: SimulatedTalent) -> Account:
    account = create_account(tx, talent.name, "talent")
    accounts.update(tx, account, profile=talent.profile, desk_secret=talent.desk_secret)
    store_mandate(tx, account, talent.mandate, account.id, "form")
    if talent.commitments:
        insert_commitments(tx, account.id, None, list(talent.commitments))
    return accounts.get_or_raise(tx, account.id)
