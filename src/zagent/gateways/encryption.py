"""Symmetric encryption for secrets that must be read back, such as an IMAP password.

The key is kept outside the database, so a database copy does not expose them.
"""

import os
import secrets
import tempfile
from base64 import urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from zagent.domain.core.errors import InvalidError
from zagent.settings import Settings


def load_or_create_token(path: Path) -> str:
    """Return the random token in the file at `path`, which is created on first use."""
    directory = path.parent
    if not path.exists():
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            tempfile.NamedTemporaryFile("w", dir=directory) as temporary_file,
            suppress(FileExistsError),
        ):
            temporary_file.write(secrets.token_hex(32))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            # Atomic, so racing processes end up with one complete key.
            os.link(temporary_file.name, path)
    return path.read_text().strip()


def _create_cipher(settings: Settings) -> Fernet:
    key = settings.secret_key or load_or_create_token(settings.data_dir / "secret.key")
    return Fernet(urlsafe_b64encode(sha256(key.encode()).digest()))


def encrypt_secret(settings: Settings, secret: str) -> str:
    return _create_cipher(settings).encrypt(secret.encode()).decode()


def decrypt_secret(settings: Settings, ciphertext: str) -> str:
    try:
        return _create_cipher(settings).decrypt(ciphertext).decode()
    except InvalidToken:
        raise InvalidError(
            "The server's key has changed, so the password must be entered again."
        ) from None
