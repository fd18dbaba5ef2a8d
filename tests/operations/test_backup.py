import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.support.harness import ApiClient, AppHarness, PaneDriver
from zagent.cli import main
from zagent.gateways.encryption import decrypt_secret, encrypt_secret
from zagent.gateways.media import compute_media_key
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import version_table


def invoke_cli(data_directory, database_url, *arguments):
    env = {"Z_AGENT_DATA_DIR": str(data_directory), "Z_AGENT_DATABASE_URL": database_url}
    return CliRunner().invoke(main, list(map(str, arguments)), env=env)


def test_a_backup_taken_while_serving_restores_onto_the_other_store(
    create_harness, database_url, postgres, tmp_path
):
    harness = create_harness(database_url=database_url, stub_models=True)
    deal, backup_path = harness.create_deal(), tmp_path / "backup.zip"
    brief = deal.brand.call(
        "POST", f"/rooms/{deal.id}/assets", files={"file": ("a.txt", b"A brief")}
    )
    deal.visitor.send_message("Héllo", asset_ids=[brief["id"]])
    offer, ciphertext = deal.book(), encrypt_secret(harness.settings, "a mailbox password")

    backup_result = invoke_cli(harness.settings.data_dir, database_url, "backup", backup_path)
    other_database_url = None if database_url else postgres.create_database()
    restore_result = invoke_cli(tmp_path / "new", other_database_url, "restore", backup_path)

    assert (backup_result.exit_code, restore_result.exit_code) == (0, 0), (
        backup_result.output + restore_result.output
    )
    assert backup_result.output.removeprefix("Saved") == restore_result.output.removeprefix(
        "Restored"
    )
    with AppHarness(
        tmp_path / "new", database_url=other_database_url, stub_models=True
    ) as restored_harness:
        pane = PaneDriver(ApiClient(restored_harness, deal.brand.token), deal.id, "visitor")
        assert (pane.list_messages(), pane.find_offer()) == (deal.visitor.list_messages(), offer)
        assert pane.person.request("GET", f"/assets/{brief['id']}/file").content == b"A brief"
        assert decrypt_secret(restored_harness.settings, ciphertext) == "a mailbox password"
        pane.send_message("Still there?")
        assert pane.list_message_texts()[-1] == "Noted."


def test_neither_command_overwrites_data_or_accepts_invalid_input(harness, tmp_path):
    harness.create_talent()
    live_directory, backup_path, truncated_path = (
        harness.settings.data_dir,
        tmp_path / "backup.zip",
        tmp_path / "junk.zip",
    )
    invoke_cli(live_directory, None, "backup", backup_path)
    truncated_path.write_bytes(backup_path.read_bytes()[:2000])

    for data_directory, arguments, cause in (
        (live_directory, ("backup", backup_path), "never overwrites"),
        (live_directory, ("restore", backup_path), "never overwrites"),
        (live_directory, ("backup", tmp_path / "missing" / "b.zip"), "No such file"),
        (tmp_path / "a", ("restore", truncated_path), "damaged"),
        (tmp_path / "b", ("backup", tmp_path / "b.zip"), "no store here"),
    ):
        result = invoke_cli(data_directory, None, *arguments)
        assert (result.exit_code, cause in result.output) == (2, True), result.output


@pytest.mark.parametrize("command", [("accounts", "link", "x"), ("worker",)])
def test_a_newer_store_is_refused(harness, command):
    with create_database_engine(harness.settings).begin() as connection:
        connection.execute(version_table.update().values(version_num="9999"))

    result = invoke_cli(harness.settings.data_dir, None, *command)

    assert (result.exit_code, "newer zagent" in result.output) == (2, True)


def upload_files(harness, *contents):
    deal = harness.create_deal()
    for data in contents:
        deal.brand.call("POST", f"/rooms/{deal.id}/assets", files={"file": ("a.txt", data)})
    keys = map(compute_media_key, contents)
    return [harness.settings.data_dir / "media" / key[:2] / key for key in keys]


@pytest.mark.parametrize("is_directory_missing", [False, True])
def test_unreadable_media_is_named_and_the_rest_is_saved(harness, tmp_path, is_directory_missing):
    data_directory, backup_path = harness.settings.data_dir, tmp_path / "backup.zip"
    intact, damaged, missing = upload_files(harness, b"intact", b"damaged", b"missing")
    damaged.write_bytes(b"damage")
    missing.unlink()
    if is_directory_missing:
        shutil.rmtree(data_directory / "media")

    results = [
        invoke_cli(data_directory, None, "backup", backup_path),
        invoke_cli(data_directory, None, "doctor"),
    ]

    for result in results:
        named_files = [path.name in result.output for path in (intact, damaged, missing)]
        assert (result.exit_code, named_files) == (1, [is_directory_missing, True, True])
    restore_result = invoke_cli(tmp_path / "new", None, "restore", backup_path)
    assert f"and {int(not is_directory_missing)} files" in restore_result.output


@pytest.mark.parametrize(
    ("signal_name", "setup_code"),
    [("SIGKILL", ""), ("SIGTERM", "del os.O_TMPFILE")],  # Only Linux has O_TMPFILE.
)
def test_an_interrupted_backup_leaves_no_file(harness, tmp_path_factory, signal_name, setup_code):
    output_directory = tmp_path_factory.mktemp("backups")
    script = f"""
import os, shutil, signal
from zagent.cli import main
{setup_code}
shutil.copyfileobj = lambda *_: signal.raise_signal(signal.{signal_name})
main(["backup", "{output_directory}/backup.zip"])
"""
    env = os.environ | {"Z_AGENT_DATA_DIR": str(harness.settings.data_dir)}

    exit_code = subprocess.run([sys.executable, "-c", script], env=env, check=False).returncode

    assert (exit_code in (-9, 143), list(output_directory.iterdir())) == (True, [])
