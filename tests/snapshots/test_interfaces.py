"""Snapshots of the OpenAPI document, the MCP tool list and the CLI help."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import click

from tests.support.snapshots import assert_matches_snapshot, format_json

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
ENTRY_POINTS = PYPROJECT["project"]["scripts"]


def render_help_recursively(command, name, parent=None):
    context = command.context_class(
        command, info_name=name, parent=parent, terminal_width=78, **command.context_settings
    )
    yield f"$ {context.command_path} --help\n{command.get_help(context)}\n"
    if isinstance(command, click.Group):
        for subcommand_name in command.list_commands(context):
            subcommand = command.get_command(context, subcommand_name)
            yield from render_help_recursively(subcommand, subcommand_name, context)


def test_openapi_document_matches_snapshot(harness):
    document = harness.http.get("/openapi.json").raise_for_status().json()

    assert_matches_snapshot("openapi.json", format_json(document))


def test_mcp_tool_list_matches_snapshot(harness):
    response = harness.http.post(
        "/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        headers={"Accept": "application/json, text/event-stream", **harness.create_brand().headers},
    )

    tools = response.raise_for_status().json()["result"]["tools"]
    assert_matches_snapshot("mcp_tools.json", format_json(tools))


def test_zagent_help_matches_snapshot():
    help_pages = render_help_recursively(resolve_name(ENTRY_POINTS["zagent"]), "zagent")

    assert_matches_snapshot("zagent_help.txt", "\n".join(help_pages))


def test_zreplay_help_matches_snapshot(tmp_path):
    script = tmp_path / "zreplay"
    script.write_text(f"import pkgutil\npkgutil.resolve_name({ENTRY_POINTS['zreplay']!r})()\n")

    output = subprocess.check_output(
        [sys.executable, script, "--help"], env={**os.environ, "COLUMNS": "80"}, encoding="utf-8"
    )

    assert_matches_snapshot("zreplay_help.txt", output)
