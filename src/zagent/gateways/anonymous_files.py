"""Temporary files that have no name, so that even a killed process leaves no copy of them."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX = ".zagent-"


@contextmanager
def _open_named_file(directory: Path) -> Iterator[tuple[IO[bytes], Path]]:
    descriptor, name = tempfile.mkstemp(dir=directory, prefix=_PREFIX)
    try:
        with open(descriptor, "w+b") as file:
            yield file, Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def open_anonymous_database(directory: Path) -> Iterator[tuple[sqlite3.Connection, IO[bytes]]]:
    """Yield a connection to an empty SQLite database, and its file for reading after a commit."""
    with (
        _open_named_file(directory) as (file, path),
        closing(sqlite3.connect(path, isolation_level=None)) as connection,
    ):
        connection.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        with suppress(PermissionError):  # Windows cannot unlink an open file.
            path.unlink()
        yield connection, file


def _try_open_anonymous_file(directory: Path) -> IO[bytes] | None:
    """Return None unless the platform and the file system can give the file a name later."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return open(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o600), "w+b")
    return None


@contextmanager
def create_file_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file, readable by its owner only, that appears at `path` once it is complete."""
    if anonymous_file := _try_open_anonymous_file(path.parent):
        with anonymous_file as file:
            yield file
            _sync_file(file)
            os.link(f"/proc/self/fd/{file.fileno()}", path, follow_symlinks=True)
    else:
        with _open_named_file(path.parent) as (file, temporary_path):
            yield file
            _sync_file(file)
            file.close()
            temporary_path.rename(path)


def _sync_file(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
