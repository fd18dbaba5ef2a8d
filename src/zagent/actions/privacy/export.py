"""Exports all the stored data that an account may see about itself, as one ZIP archive."""

import asyncio
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import orjson

from zagent.actions.agreements.reading import get_agreement
from zagent.actions.core.authorization import ActorResolver, authorize_account_owner
from zagent.actions.core.container import Services
from zagent.domain.assets.assets import sanitize_filename
from zagent.domain.core.errors import NotFoundError
from zagent.domain.core.values import Value
from zagent.gateways.media import DamagedFileError
from zagent.store.billing.invoice_settings import load_attachment_content
from zagent.store.channels import mail
from zagent.store.core.batches import limit_interpreter_pauses
from zagent.store.core.database import Database
from zagent.store.core.transaction import Transaction
from zagent.store.privacy import privacy
from zagent.store.queries.statements import list_commission_records

_README_TEXT = """Your zagent data

data/        One JSON file for each kind of record. people.json names the ids in the others.
agreements/  The agreement of each deal that was booked.
files/       The files of your conversations. data/assets.json says where each belongs.
mail/        Mail that you sent or forwarded, as it arrived.

Amounts are in minor units: 280000 USD is $2,800. Times are in UTC.
"""
_INDEXED_TABLE_NAMES = ("assets", "invoice_attachments", "mail_originals", "offers")


@dataclass
class _ExportQueue:
    """Exports run one at a time. Each account has one entry in the queue, so none is starved."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    account_locks: WeakValueDictionary[str, asyncio.Lock] = field(
        default_factory=WeakValueDictionary
    )


_queues: WeakKeyDictionary[Database, _ExportQueue] = WeakKeyDictionary()


@dataclass(frozen=True)
class _ExportContents:
    records: dict[str, privacy.Records]
    """The rows of `_INDEXED_TABLE_NAMES`, which determine the archive's other files."""
    media_keys: dict[str, str]


def _serialize_value(value: Value) -> dict[str, Any]:
    return value.to_json()


def _write_json(archive: zipfile.ZipFile, name: str, batches: Iterable[privacy.Records]) -> None:
    """Write the rows of `batches` as one JSON array, unless there are none."""
    chunks = (
        orjson.dumps(rows, _serialize_value, orjson.OPT_INDENT_2)[1:-2] for rows in batches if rows
    )
    if first_chunk := next(chunks, None):
        with archive.open(f"data/{name}.json", "w", force_zip64=True) as json_file:
            json_file.write(b"[" + first_chunk)
            for chunk in chunks:
                json_file.write(b"," + chunk)
            json_file.write(b"\n]")


@limit_interpreter_pauses()
def _write_records(
    tx: Transaction, get_actor: ActorResolver, archive: zipfile.ZipFile
) -> _ExportContents:
    actor = get_actor(tx)
    account = authorize_account_owner(tx, actor)
    archive.writestr("README.txt", _README_TEXT)
    records: dict[str, privacy.Records] = {}
    for name in privacy.EXPORTED_TABLE_NAMES:
        with closing(privacy.iterate_exported_rows(tx, name, account.id)) as batches:
            if name in _INDEXED_TABLE_NAMES:
                records[name] = list(chain.from_iterable(batches))
            else:
                _write_json(archive, name, batches)
    # Another user's email contains their secret reply address.
    reader_ids = None, actor.user and actor.user.id
    records["mail_originals"] = [
        original for original in records["mail_originals"] if original["user_id"] in reader_ids
    ]
    for name, rows in records.items():
        _write_json(archive, name, [rows])
    _write_json(archive, "people", [privacy.list_related_people(tx, account.id)])
    _write_json(archive, "commissions", [list_commission_records(tx, account.id)])
    for offer in records["offers"]:
        if offer["booked_at"]:
            text = get_agreement(tx, actor, offer["id"]).text
            archive.writestr(f"agreements/{offer['id']}.txt", text)
    return _ExportContents(records, privacy.map_exported_media_keys(tx, account.id))


def _write_files(archive: zipfile.ZipFile, contents: _ExportContents, services: Services) -> None:
    for asset in contents.records["assets"]:
        if key := contents.media_keys.get(asset["id"]):
            path = f"files/{asset['id']}/{sanitize_filename(asset['name'])}"
            try:
                archive.writestr(path, services.gateways.media.get(key), zipfile.ZIP_STORED)
            except NotFoundError, DamagedFileError:
                archive.writestr(f"{path}.missing.txt", "The server no longer has this file.")


async def export_account(services: Services, get_actor: ActorResolver) -> IO[bytes]:
    """Return the archive as a temporary file positioned at offset 0."""
    account = await services.db.read(lambda tx: authorize_account_owner(tx, get_actor(tx)))
    queue = _queues.setdefault(services.db, _ExportQueue())
    async with queue.account_locks.setdefault(account.id, asyncio.Lock()), queue.lock:
        return await _build_archive(services, get_actor)


async def _build_archive(services: Services, get_actor: ActorResolver) -> IO[bytes]:
    """Write the archive. Files and emails are loaded into memory one at a time."""
    output_file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller reads and closes it)
    with zipfile.ZipFile(output_file, "w", zipfile.ZIP_DEFLATED) as archive:
        contents = await services.db.read(_write_records, get_actor, archive)
        await asyncio.to_thread(_write_files, archive, contents, services)
        for attachment in contents.records["invoice_attachments"]:
            content = await services.db.read(load_attachment_content, attachment["id"])
            path = f"files/{attachment['id']}/{attachment['name']}"
            await asyncio.to_thread(archive.writestr, path, content)
        for number, original in enumerate(contents.records["mail_originals"], 1):
            raw_email = await services.db.read(mail.load_raw_email, original["id"])
            await asyncio.to_thread(archive.writestr, f"mail/{number}.eml", raw_email)
    output_file.seek(0)
    return output_file
