"""Checks that this machine has the media and the secret key that the store and its workers use."""

import random
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass

from zagent.domain.core.errors import (
    InvalidError,
    NotFoundError,
    PermanentError,
    TransientError,
    UnavailableError,
)
from zagent.gateways.encryption import decrypt_secret, encrypt_secret, load_or_create_token
from zagent.gateways.media import MediaStore
from zagent.settings import Settings
from zagent.store.core.jobs import StorageIdentity
from zagent.store.operations import references

CHECKSUM_TIMEOUT_SECONDS = 30
_MAX_LISTED_FILES = 10


@dataclass(frozen=True)
class UnreadableFile:
    media_key: str
    asset_id: str | None
    cause: str

    def __str__(self) -> str:
        return f"{self.media_key} ({self.asset_id or 'no asset'}): {self.cause}"


def _get_media_store_id(settings: Settings) -> str:
    """A directory is identified by a token in it, because machines may mount it at any path."""
    if settings.media_url:
        return settings.media_url.rstrip("/")
    return load_or_create_token(settings.data_dir / "media" / ".store-id")


def create_storage_identity(settings: Settings) -> StorageIdentity | None:
    """Return None if `DATA_DIR` cannot be written, which `zagent doctor` reports itself."""
    try:
        return StorageIdentity(encrypt_secret(settings, ""), _get_media_store_id(settings))
    except OSError:
        return None


def describe_read_error(error: NotFoundError | PermanentError | TransientError) -> str:
    return "The file is missing." if isinstance(error, NotFoundError) else error.detail


def drop_deleted_files(settings: Settings, files: list[UnreadableFile]) -> list[UnreadableFile]:
    """Omit the files that are missing because their assets were deleted since they were listed."""
    if not files:
        return files
    with references.connect_if_current(settings) as connection:
        if connection is None:
            return files
        asset_ids = references.map_asset_ids_by_media_key(connection)
    return [file for file in files if file.asset_id is None or file.media_key in asset_ids]


def _format_machines(machines: Iterable[str]) -> str:
    return ", ".join(sorted(set(machines)))


def check_media(settings: Settings, media: MediaStore) -> str:
    """Look for every referenced file, and verify checksums for `CHECKSUM_TIMEOUT_SECONDS`."""
    probe_key = media.put(secrets.token_bytes(16))
    media.get(probe_key)
    media.delete(probe_key)
    with references.connect_if_current(settings) as connection:
        if connection is None:
            return "A file was stored, read back and deleted."
        asset_ids = references.map_asset_ids_by_media_key(connection)
        identities = references.list_live_worker_identities(connection)
    if machines := _format_machines(
        machine
        for machine, identity in identities
        if identity.media_store_id != _get_media_store_id(settings)
    ):
        raise UnavailableError(f"The server on {machines} uses another media store.")
    stored_keys = asset_ids.keys() & set(media.list_keys())
    causes = dict.fromkeys(asset_ids.keys() - stored_keys, "The file is missing.")
    deadline, verified_count = time.monotonic() + CHECKSUM_TIMEOUT_SECONDS, 0
    # The order is random, so that repeated runs cover a store that is too large for one.
    for key in random.sample(list(stored_keys), len(stored_keys)):
        if time.monotonic() > deadline:
            break
        try:
            media.get(key)
            verified_count += 1
        except (NotFoundError, PermanentError, TransientError) as error:
            causes[key] = describe_read_error(error)
    files = [UnreadableFile(key, asset_ids[key], cause) for key, cause in sorted(causes.items())]
    if files := drop_deleted_files(settings, files):
        raise UnavailableError(
            f"{len(files):,} of {len(asset_ids):,} files cannot be read. "
            + " ".join(map(str, files[:_MAX_LISTED_FILES]))
        )
    return (
        f"A file was stored, read back and deleted. All {len(asset_ids):,} stored files exist, "
        f"and {verified_count:,} checksums were verified."
    )


def _can_decrypt(settings: Settings, ciphertext: str) -> bool:
    try:
        decrypt_secret(settings, ciphertext)
    except InvalidError:
        return False
    return True


def check_secret_key(settings: Settings) -> str:
    with references.connect_if_current(settings) as connection:
        if connection is None:
            return "There is no up-to-date store to compare it with."
        ciphertexts = references.list_mailbox_ciphertexts(connection)
        identities = references.list_live_worker_identities(connection)
    if machines := _format_machines(
        machine
        for machine, identity in identities
        if not _can_decrypt(settings, identity.key_check or "")
    ):
        raise UnavailableError(f"The server on {machines} uses another secret key.")
    if failure_count := sum(not _can_decrypt(settings, text) for text in ciphertexts):
        raise UnavailableError(
            f"It cannot decrypt {failure_count:,} of {len(ciphertexts):,} mailbox logins."
        )
    return f"It decrypts all {len(ciphertexts):,} mailbox logins."
