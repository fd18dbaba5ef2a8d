import hashlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.s3 import s3_endpoint, s3_url, use_endpoint  # noqa: F401
from zagent.domain.core.errors import InvalidError, NotFoundError, PermanentError, UnavailableError
from zagent.gateways.media import LocalMediaStore, S3MediaStore, open_media_store


@pytest.fixture(params=["folder", "s3"])
def media(request, tmp_path):
    url = request.getfixturevalue("s3_url") if request.param == "s3" else None
    return open_media_store(url, tmp_path)


def test_a_file_is_kept_once_under_its_hash_until_deleted(media):
    data = os.urandom(300_000)
    with ThreadPoolExecutor(4) as pool:
        (key,) = set(pool.map(media.put, [data] * 4))
    other_key = media.put(b"")

    assert key == hashlib.sha256(data).hexdigest()
    assert (media.get(key), media.get(other_key)) == (data, b"")
    assert media.list_keys() == sorted([key, other_key])

    media.delete(key)
    media.delete(key)
    assert media.list_keys() == [other_key]
    for missing_key in (key, "../" + other_key):
        with pytest.raises(NotFoundError):
            media.get(missing_key)


def test_a_corrupt_file_is_never_served_and_a_new_upload_repairs_it(tmp_path):
    media = LocalMediaStore(tmp_path)
    key = media.put(b"contract")
    next(tmp_path.rglob(key)).write_bytes(b"contrac")

    with pytest.raises(PermanentError, match="damaged"):
        media.get(key)
    assert media.get(media.put(b"contract")) == b"contract"


def test_a_full_disk_is_named_and_leaves_no_half_file(tmp_path, monkeypatch):
    def raise_disk_full(file_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(UnavailableError, match="No space left"):
        LocalMediaStore(tmp_path).put(b"contract")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_wrong_settings_are_an_outage_and_not_a_missing_file(request, tmp_path, monkeypatch):
    url = request.getfixturevalue("s3_url")
    with pytest.raises(UnavailableError, match="NoSuchBucket"):
        S3MediaStore("absent").get("0" * 64)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(UnavailableError, match="SignatureDoesNotMatch"):
        open_media_store(url, tmp_path).put(b"contract")


def test_a_store_that_never_answers_times_out(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        use_endpoint(monkeypatch, f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}")
        with pytest.raises(UnavailableError, match="cannot be reached"):
            S3MediaStore("media", timeout=0.05).get("0" * 64)


@pytest.mark.parametrize("url", ["s3://", "gs://media", "s3://key:secret@media/x"])
def test_a_mistyped_address_is_refused(url, tmp_path):
    with pytest.raises(InvalidError, match="s3://bucket/prefix"):
        open_media_store(url, tmp_path)
