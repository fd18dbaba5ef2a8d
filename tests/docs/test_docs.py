"""The manual's commands run, and its links and paths exist, and it stays short."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import Workbook

from tests.support import prerequisites
from tests.support.fake_models import FakeOpenAI, ModelReply
from tests.support.harness import MANDATE, AppHarness, build_terms
from zagent.clock import Clock
from zagent.gateways.pdf import render_pdf
from zagent.replay.library import BUNDLED_SCENARIO_DIRECTORY
from zagent.settings import PREFIX, Settings

ROOT = Path(__file__).parents[2]
MANUAL_PAGES = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL_PAGES]
MAX_MANUAL_WORDS = 23_000
SCRIPT = (BUNDLED_SCENARIO_DIRECTORY / "AskMetAndBooked.zas").read_text()
# These commands are CI itself, run for minutes or until stopped, or need a real model server.
SKIPPED_COMMAND_PATTERN = re.compile(
    r"^(make |pytest |python -m benchmarks|\S*zagent serve|OPENAI_BASE_URL=)(.*\\\n)*.*",
    re.MULTILINE,
)


def format_page_path(page):
    return page.relative_to(ROOT).as_posix()


def list_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def extract_shell_commands(page):
    return SKIPPED_COMMAND_PATTERN.sub("", "\n".join(list_code_blocks(page, "sh"))).strip()


def respond_to_model_request(request):
    if not request.forced_tool:
        return ModelReply("Thank you.")
    fields = request.body["tools"][-1]["function"]["parameters"]["properties"]
    return ModelReply(calls=[("answer", {"script": SCRIPT} if "script" in fields else {})])


def create_example_files(directory):
    workbook = Workbook()
    workbook.active.append(["Name", "Currency", "Reel ask", "Reel floor"])
    workbook.active.append(["Jo Park", "USD", 2800, 2000])
    workbook.save(directory / "roster.xlsx")
    (directory / "brief.pdf").write_bytes(render_pdf("Brief", []))
    (directory / "mandate.json").write_text(json.dumps(MANDATE))
    (directory / "my-deal.zas").write_text(SCRIPT)
    (directory / "mail.eml").write_text("From: a@brand.example\nTo: mara-vale@example.com\n\nHello")


@pytest.mark.parametrize("page", list(filter(extract_shell_commands, PAGES)), ids=format_page_path)
def test_a_pages_commands_run(page, tmp_path):
    prerequisites.require_program("jq")
    create_example_files(tmp_path)
    options = {"mock_enabled": True, "mail_from": "agent@example.com", "clock": Clock()}
    with (
        AppHarness(tmp_path / "data", **options) as harness,
        FakeOpenAI(respond_to_model_request) as fake,
    ):
        deal = harness.create_deal(
            harness.create_talent("Ana Silva" if page.name == "api.md" else "Mara Vale")
        )
        deal.visitor.propose(build_terms(due_on="2099-03-31"))
        asset = deal.brand.call(
            "POST", f"/rooms/{deal.id}/assets", files={"file": ("a.txt", b"Hi")}
        )
        script = extract_shell_commands(page)
        for placeholder, replacement in {
            ".venv/bin/": "",
            "curl -H": "curl --fail-with-body -H",
            "http://localhost:3004": harness.url,
            "https://deals.example.com": harness.url,
            "anthropic:claude-sonnet-4-6": fake.model,
            "rm_0123": deal.id,
            "as_…": asset["id"],
            'zagent author "': f'Z_AGENT_MODEL={fake.model} zagent author "',
            "zagent eval --model": "fails_a_check zagent eval --model",
        }.items():
            script = script.replace(placeholder, replacement)
        env = {
            **fake.env,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "Z_AGENT_DATA_DIR": str(harness.settings.data_dir),
            "TOKEN": deal.brand.token,
            "OPERATOR_TOKEN": harness.create_user("Op", "operator").token,
            "ROOM": deal.id,
        }
        # The fake model only replies "Thank you.", so `zagent eval` is expected to exit with 1.
        script = f'fails_a_check() {{ "$@" || test $? = 1; }}\n{script}'
        process = subprocess.run(
            ["bash", "-euxo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
        )

    assert process.returncode == 0, process.stdout[-1000:] + process.stderr[-1500:]
    assert page.name != "api.md" or process.stdout.endswith('"BOOKED"\n')


def collect_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_resolves():
    broken_links = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in collect_heading_anchors(target)):
                broken_links.append(f"{format_page_path(page)}: {path}#{anchor}")
    assert broken_links == []


def test_every_source_file_that_is_named_exists():
    referenced_paths = {
        path
        for page in PAGES
        for path in re.findall(r"`((?:\w+/)+\w+\.py)(?:::\w+)?`", page.read_text())
    }
    assert len(referenced_paths) > 10
    assert [
        relative_path
        for relative_path in referenced_paths
        if not ((ROOT / relative_path).exists() or (ROOT / "src/zagent" / relative_path).exists())
    ] == []


def test_every_page_is_linked_from_the_readme():
    readme = (ROOT / "README.md").read_text()

    assert [path for path in map(format_page_path, MANUAL_PAGES) if f"({path}" not in readme] == []


def test_every_setting_that_is_named_exists():
    pattern = rf"{PREFIX}\w+"
    # `zagent push` reads Z_AGENT_TOKEN itself.
    expected_names = {f"{PREFIX}{name.upper()}" for name in [*Settings.model_fields, "token"]}
    names = {name for page in MANUAL_PAGES for name in re.findall(pattern, page.read_text())}

    assert names == expected_names


def test_the_manual_is_within_its_word_limit():
    assert sum(len(page.read_text().split()) for page in MANUAL_PAGES) < MAX_MANUAL_WORDS
