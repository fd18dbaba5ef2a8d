"""The base install runs without the extras, and a setting that needs one reports the command."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from zagent import extras
from zagent.cli import main

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
BLOCKED_MODULES = ["boto3", "botocore", "phonenumbers", "psycopg", "stripe", "twilio"]
VARIABLES_BY_EXTRA = {
    "postgres": {"DATABASE_URL": "postgresql://127.0.0.1:1/zagent"},
    "s3": {"MEDIA_URL": "s3://bucket/prefix"},
    "stripe": {"STRIPE_SECRET_KEY": "sk_test_1", "STRIPE_WEBHOOK_SECRET": "whsec_1"},
    "twilio": {
        "TWILIO_ACCOUNT_SID": "AC1",
        "TWILIO_AUTH_TOKEN": "token",
        "TWILIO_FROM": "+14155552671",
    },
}
BASE_INSTALL_PROGRAM = f"""
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys({BLOCKED_MODULES}))

import zagent
from starlette.testclient import TestClient
from zagent.app import build_services
from zagent.cli import main
from zagent.settings import load_settings
from zagent.web.server import create_app

for module in pkgutil.walk_packages(zagent.__path__, "zagent."):
    skipped_suffixes = ("__main__", ".twilio_http", "_worker", ".workbook_process", "core.pipeline")
    if not module.name.endswith(skipped_suffixes):
        importlib.import_module(module.name)

with TestClient(create_app(build_services(load_settings()))) as client:
    for path in ("stripe", "twilio", "twilio/status"):
        assert client.post("/webhooks/" + path).status_code == 404, path

for arguments in (["doctor"], ["backup", "a.zip"], ["replay", "--scenario=AskMetAndBooked"]):
    try:
        main(arguments)
    except SystemExit as error:
        assert not error.code, arguments
"""


def test_the_base_install_imports_serves_and_books_a_deal_without_the_extras(tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("Z_AGENT_")
    }
    result = subprocess.run(
        [sys.executable, "-c", BASE_INSTALL_PROGRAM],
        cwd=tmp_path,
        env={**environment, "Z_AGENT_DATA_DIR": str(tmp_path / "data")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("missing_extras", [*zip(VARIABLES_BY_EXTRA), tuple(VARIABLES_BY_EXTRA)])
def test_a_setting_without_its_extra_stops_commands_with_the_install_command(
    missing_extras, monkeypatch, tmp_path
):
    requirements_by_extra = PROJECT["optional-dependencies"]
    # The metadata of an editable install can be older than pyproject.toml.
    metadata_entries = [
        f"{requirement}; extra == '{extra}'"
        for extra, requirements in requirements_by_extra.items()
        for requirement in requirements
    ]
    monkeypatch.setattr(extras, "requires", lambda _: PROJECT["dependencies"] + metadata_entries)
    monkeypatch.chdir(tmp_path)
    for module_name in BLOCKED_MODULES:
        monkeypatch.setitem(sys.modules, module_name, None)
    environment = {"Z_AGENT_DATA_DIR": str(tmp_path)}
    expected_command = [sys.executable, "-m", "pip", "install"]
    for extra in missing_extras:
        environment |= {f"Z_AGENT_{key}": value for key, value in VARIABLES_BY_EXTRA[extra].items()}
        expected_command += requirements_by_extra[extra]

    for arguments in (["serve"], ["worker"], ["backup", "backup.zip"], ["doctor", "--json"]):
        result = CliRunner().invoke(main, arguments, env=environment)
        assert result.exit_code == 2, result.output
        for extra in missing_extras:
            variable_name = next(iter(VARIABLES_BY_EXTRA[extra]))
            assert f"Z_AGENT_{variable_name} needs the {extra} extra" in result.output

    (check,) = json.loads(result.output)["checks"]
    assert shlex.split(check["detail"].partition("Run: ")[2]) == expected_command
