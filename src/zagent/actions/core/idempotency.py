"""Idempotency: a repeated `client_id` returns the first response and has no effect."""

import hashlib
from collections.abc import Callable
from typing import Any

import orjson

from zagent.actions.core.authorization import RoomAccess
from zagent.domain.core.errors import ConflictError
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import IdempotencyRecord, idempotency_records


def _calculate_fingerprint(request: object) -> str:
    return hashlib.sha256(orjson.dumps(request)).hexdigest()[:32]


def get_stored_response(record: IdempotencyRecord, request: object) -> dict[str, Any]:
    """Return the response in `record`, or raise if it was stored for another `request`."""
    if record.fingerprint != _calculate_fingerprint(request):
        raise ConflictError(
            "This client_id was already used for a different request. Send a new one.",
            code="client_id_reused",
        )
    return record.answer


def run_idempotently(
    tx: Transaction,
    access: RoomAccess,
    client_id: str,
    request: object,
    operation: Callable[[], dict[str, Any]],
) -> dict[str, Any]:
    """Run `operation` once per pane and `client_id`, and return its stored response on a repeat.

    Reusing `client_id` with a different `request` raises a conflict.
    """
    if existing_record := idempotency_records.get(tx, access.room.id, access.side, client_id):
        return get_stored_response(existing_record, request)
    fingerprint = _calculate_fingerprint(request)
    response = operation()
    idempotency_records.insert(
        tx, IdempotencyRecord(access.room.id, access.side, client_id, fingerprint, response)
    )
    return response
