"""A real S3-compatible server (SeaweedFS) on loopback. Import both fixtures to use `s3_url`."""

import json
import os
import socket
import subprocess
import time
import uuid

import pytest

from tests.support import prerequisites

ACCESS_KEY, SECRET_KEY = "test-access", "test-secret"


def use_endpoint(monkeypatch, endpoint):
    """Point boto3 at `endpoint` and away from any real account."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    executable_path = prerequisites.require_program("weed", "/opt/seaweedfs/bin")
    directory = tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.{port}": prerequisites.find_free_port()
        for part in ("master", "volume", "filer", "s3")
        for port in ("port", "port.grpc")
    }
    options = ports | {
        "dir": ".",
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 1000,
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.ip.bind": "127.0.0.1",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [
        executable_path,
        "-logtostderr",
        "server",
        *(f"-{name}={value}" for name, value in options.items()),
    ]
    # A second volume would wait 15 s for other servers to join.
    env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with (directory / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=directory, env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while not _is_port_listening(ports["s3.port"]):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"SeaweedFS did not start:\n{(directory / 'log').read_text()[-2000:]}")
            time.sleep(0.05)
        yield f"http://127.0.0.1:{ports['s3.port']}"
    finally:
        server.kill()
        server.wait()


def _is_port_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def s3_url(s3_endpoint, monkeypatch):
    """The URL of an empty prefix in a bucket, with the `AWS_*` variables set to reach it."""
    import boto3

    use_endpoint(monkeypatch, s3_endpoint)
    client = boto3.Session().client("s3")
    if not client.list_buckets().get("Buckets"):
        client.create_bucket(Bucket="media")
        # A new SeaweedFS server blocks its second write until it has run for 15 s.
        for _ in range(2):
            client.put_object(Bucket="media", Key="warm-up", Body=b"x")
    return f"s3://media/{uuid.uuid4().hex}"
