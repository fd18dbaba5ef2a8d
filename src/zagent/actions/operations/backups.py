"""Backup and restore. A backup is a ZIP of a SQLite snapshot, the secret key and the media."""

import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from zagent.actions.operations.storage_checks import (
    UnreadableFile,
    describe_read_error,
    drop_deleted_files,
)
from zagent.domain.core.errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    PermanentError,
    TransientError,
    UnavailableError,
)
from zagent.gateways.anonymous_files import create_file_atomically, open_anonymous_database
from zagent.gateways.media import MediaStore
from zagent.gateways.registry import Gateways
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import migrate_database
from zagent.store.operations.copying import (
    begin_snapshot,
    copy_store,
    require_empty_store,
    save_snapshot,
)
from zagent.store.operations.references import map_asset_ids_by_media_key

_DATABASE_FILENAME = "zagent.db"
_MEDIA_PREFIX = "media/"
_SECRET_KEY_FILENAME = "secret.key"


@dataclass(frozen=True)
class CopyCounts:
    rows: int
    files: int


@dataclass(frozen=True)
class BackupResult(CopyCounts):
    unreadable_files: list[UnreadableFile]


@contextmanager
def _open_engine(settings: Settings) -> Iterator[sa.Engine]:
    engine = create_database_engine(settings)
    try:
        yield engine
    except sa.exc.OperationalError as error:
        raise UnavailableError(
            f"The store failed: {str(error.orig).strip().splitlines()[0]}"
        ) from None
    finally:
        engine.dispose()


@contextmanager
def _translate_file_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidError(f"Cannot work in {directory}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise UnavailableError(f"The store cannot be copied to {directory}: {error}.") from None


def _archive_database(
    settings: Settings, archive: zipfile.ZipFile, directory: Path
) -> tuple[int, dict[str, str]]:
    """Return the row count of the snapshot, and its asset ids by media key."""
    with open_anonymous_database(directory) as (snapshot, snapshot_file):
        with _open_engine(settings) as engine, engine.connect() as source:
            begin_snapshot(source)
            asset_ids = map_asset_ids_by_media_key(source)
            row_count = save_snapshot(source, snapshot)
        entry = zipfile.ZipInfo(_DATABASE_FILENAME, time.localtime()[:6])
        entry.compress_type, entry.compress_level = zipfile.ZIP_DEFLATED, 1
        with archive.open(entry, "w", force_zip64=True) as entry_file:
            shutil.copyfileobj(snapshot_file, entry_file, 2**20)
    return row_count, asset_ids


def _archive_media(
    media: MediaStore, archive: zipfile.ZipFile, asset_ids: dict[str, str]
) -> tuple[int, list[UnreadableFile]]:
    """Return the number of files that were written, and those that could not be read."""
    try:
        keys = sorted({*media.list_keys(), *asset_ids})
    except TransientError as error:
        return 0, [UnreadableFile(*reference, error.detail) for reference in asset_ids.items()]
    file_count, unreadable_files = 0, []
    for key in keys:
        try:
            data = media.get(key)
        except (NotFoundError, PermanentError, TransientError) as error:
            if key in asset_ids or not isinstance(error, NotFoundError):
                cause = describe_read_error(error)
                unreadable_files.append(UnreadableFile(key, asset_ids.get(key), cause))
        else:
            archive.writestr(_MEDIA_PREFIX + key, data)
            file_count += 1
    return file_count, unreadable_files


def create_backup(settings: Settings, path: Path) -> BackupResult:
    """Write the store and every readable file to `path`."""
    if path.exists():
        raise ConflictError(f"{path} exists, and a backup never overwrites. Choose another name.")
    media = Gateways(settings).media
    with (
        _translate_file_errors(path.parent),
        create_file_atomically(path) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        row_count, asset_ids = _archive_database(settings, archive, path.parent)
        if (settings.data_dir / _SECRET_KEY_FILENAME).exists():
            archive.write(settings.data_dir / _SECRET_KEY_FILENAME, _SECRET_KEY_FILENAME)
        file_count, unreadable_files = _archive_media(media, archive, asset_ids)
    return BackupResult(row_count, file_count, drop_deleted_files(settings, unreadable_files))


def restore_backup(settings: Settings, path: Path) -> CopyCounts:
    """Restore the archive at `path` into the configured store, which must be empty."""
    media = Gateways(settings).media
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        _open_engine(settings) as target,
        _translate_file_errors(settings.data_dir),
        tempfile.TemporaryDirectory(dir=settings.data_dir, prefix=".zagent-") as temp_directory,
    ):
        migrate_database(target)
        with target.connect() as connection:
            require_empty_store(connection)
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extract(_DATABASE_FILENAME, temp_directory)
                if _SECRET_KEY_FILENAME in archive.namelist():
                    Path(archive.extract(_SECRET_KEY_FILENAME, settings.data_dir)).chmod(0o600)
                media_names = [
                    name for name in archive.namelist() if name.startswith(_MEDIA_PREFIX)
                ]
                for name in media_names:
                    media.put(archive.read(name))
        except zipfile.BadZipFile, KeyError, EOFError, zlib.error:
            raise InvalidError(f"{path} is damaged, or is not a zagent backup.") from None
        with _open_engine(Settings(data_dir=Path(temp_directory))) as snapshot:
            migrate_database(snapshot)
            return CopyCounts(copy_store(snapshot, target), len(media_names))
