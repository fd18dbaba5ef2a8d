"""Programs, data sets and ports that tests require.

A missing program skips locally and fails in CI.
"""

import os
import shutil
import socket
from pathlib import Path

import pytest

PUBLIC_DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data"


def require_program(name, *extra_directories):
    """Return the path of the executable `name`. If it is missing, skip the test, or fail in CI."""
    search_path = os.pathsep.join([os.environ["PATH"], *map(str, extra_directories)])
    if executable_path := shutil.which(name, path=search_path):
        return executable_path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")


def require_public_data(name):
    """Return the directory of the data set `name`, or skip the test if it is missing."""
    directory = PUBLIC_DATA_DIRECTORY / name
    if not directory.is_dir():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return directory


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


RELEASED_DIRECTORY = Path(__file__).parents[1] / "store" / "released"
