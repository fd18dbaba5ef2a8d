"""Content-addressed, immutable storage for uploaded files."""

import errno
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

lazy import boto3
lazy from botocore.config import Config
lazy from botocore.exceptions import BotoCoreError, ClientError

from zagent.domain.core.errors import InvalidError, NotFoundError, PermanentError, TransientError

_KEY_PATTERN = re.compile(r"[0-9a-f]{64}")
_S3_URL = re.compile(r"s3://([A-Za-z0-9._-]{3,255})(?:/([^?#]*))?")


class MediaStore(Protocol):
    """Identical files share one key, so delete a key only when nothing references it.

    An outage, a full disk or wrong credentials raise `TransientError`: the operator can fix them.
    """

    def put(self, data: bytes) -> str: ...
    def get(self, key: str) -> bytes: ...
    def delete(self, key: str) -> None: ...
    def list_keys(self) -> list[str]: ...


class DamagedFileError(PermanentError):
    """The stored bytes do not match their key, or can no longer be read."""

    status, code = 503, "unavailable"  # The request is valid; the fault is the server's.


# Keys are errno values and S3 error codes.
_ERROR_TYPES_BY_CODE: dict[int | str | None, type[PermanentError]] = {
    errno.EFBIG: PermanentError,
    errno.EISDIR: DamagedFileError,
    "EntityTooLarge": PermanentError,
    "KeyTooLongError": PermanentError,
    "InvalidObjectState": DamagedFileError,  # A lifecycle rule has archived the object.
}


def compute_media_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _validate_key(key: str) -> str:
    if not _KEY_PATTERN.fullmatch(key):
        raise NotFoundError("file")
    return key


def _verify_checksum(key: str, data: bytes) -> bytes:
    if compute_media_key(data) != key:
        raise DamagedFileError("The stored copy of this file is damaged. Upload the file again.")
    return data


class LocalMediaStore:
    def __init__(self, path: Path) -> None:
        self._root = path

    def put(self, data: bytes) -> str:
        key = compute_media_key(data)
        path = self._get_path(key)
        with self._translate_errors():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            descriptor, temporary_path = tempfile.mkstemp(dir=path.parent, prefix=".")
            try:
                with open(descriptor, "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(descriptor)
                os.replace(temporary_path, path)
            finally:
                Path(temporary_path).unlink(missing_ok=True)
            # A new directory entry survives a power failure only after the directory is synced.
            for directory in (path.parent, self._root):
                _sync_directory(directory)
        return key

    def get(self, key: str) -> bytes:
        with self._translate_errors():
            try:
                return _verify_checksum(key, self._get_path(key).read_bytes())
            except FileNotFoundError:
                raise NotFoundError("file") from None

    def delete(self, key: str) -> None:
        with self._translate_errors():
            self._get_path(key).unlink(missing_ok=True)

    def list_keys(self) -> list[str]:
        with self._translate_errors():
            return sorted(
                path.name for path in self._root.glob("??/*") if _KEY_PATTERN.fullmatch(path.name)
            )

    def _get_path(self, key: str) -> Path:
        return self._root / _validate_key(key)[:2] / key

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error_type = _ERROR_TYPES_BY_CODE.get(error.errno, TransientError)
            raise error_type(f"File storage failed: {error.strerror}.") from error


def _sync_directory(directory: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class S3MediaStore:
    """The endpoint, region and credentials come from the standard AWS_* variables."""

    def __init__(self, bucket: str, prefix: str = "", *, timeout: float = 10) -> None:
        self._bucket = bucket
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        config = Config(
            connect_timeout=timeout,
            read_timeout=timeout,
            retries={"mode": "standard", "total_max_attempts": 2},
            # Many S3-compatible stores reject the newer checksums, and the key is already a
            # checksum.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            # botocore reads only AWS_DEFAULT_REGION, while other AWS tools prefer AWS_REGION.
            session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
            self._client = session.client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise InvalidError(
                f"The AWS_* variables cannot be used ({type(error).__name__})."
            ) from error

    def put(self, data: bytes) -> str:
        key = compute_media_key(data)
        with self._translate_errors():
            self._client.put_object(**self._build_object_params(key), Body=data)
        return key

    def get(self, key: str) -> bytes:
        with self._translate_errors():
            return _verify_checksum(
                key, self._client.get_object(**self._build_object_params(key))["Body"].read()
            )

    def delete(self, key: str) -> None:
        with self._translate_errors():
            self._client.delete_object(**self._build_object_params(key))

    def list_keys(self) -> list[str]:
        with self._translate_errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            )
            names = [item["Key"] for page in pages for item in page.get("Contents", ())]
        return sorted(
            filter(_KEY_PATTERN.fullmatch, (name.removeprefix(self._prefix) for name in names))
        )

    def _build_object_params(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + _validate_key(key)}

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "NoSuchKey":
                raise NotFoundError("file") from None
            error_type = _ERROR_TYPES_BY_CODE.get(code, TransientError)
            raise error_type(f"File storage refused the request ({code}).") from error
        except BotoCoreError as error:
            raise TransientError(
                f"File storage cannot be reached ({type(error).__name__}). Try again shortly."
            ) from error


def open_media_store(url: str | None, data_dir: Path) -> MediaStore:
    if not url:
        return LocalMediaStore(data_dir / "media")
    if match := _S3_URL.fullmatch(url):
        return S3MediaStore(match[1], match[2] or "")
    raise InvalidError(
        "Write the media address as s3://bucket/prefix, or unset it to use a folder."
    )
