"""Seconds to import a generated roster into an empty SQLite store, start to commit.

python benchmarks/roster.py [ROWS]
"""

import io
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import openpyxl
from bs4 import BeautifulSoup

from zagent.gateways.sheets import write_csv

HEADER = ["Name", "Email", "Bio", "Currency", "Reel ask", "Reel floor", "Banned categories"]
ZAGENT_COMMAND = [sys.executable, "-m", "zagent"]


def write_xlsx(header, rows):
    workbook, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    for row in (header, *rows):
        sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


def generate_roster_file(serialize, row_count, lowest_ask=2000):
    rows = [
        [
            f"Talent {index}",
            f"t{index}@example.com",
            "Runs",
            "USD",
            f"${lowest_ask + index:,}",
            1500,
            "gambling",
        ]
        for index in range(row_count)
    ]
    return serialize(HEADER, rows)


class ZagentInstance:
    def __init__(self, data_directory):
        self.data_directory = Path(data_directory)
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith("Z_AGENT_")
        }
        self.env["Z_AGENT_DATA_DIR"] = data_directory
        self.agency = json.loads(
            self.run_command("accounts", "add", "Agency", "--role", "agency", "--json")
        )

    def run_command(self, *arguments):
        return subprocess.check_output(
            [*ZAGENT_COMMAND, *arguments], env=self.env, cwd=self.data_directory
        )

    @contextmanager
    def run_server(self):
        """Start `zagent serve` and yield an HTTP client authenticated as the agency."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [*ZAGENT_COMMAND, "serve", "--port", str(port)]
        server = subprocess.Popen(command, env=self.env, cwd=self.data_directory, **output_options)
        headers = {"Authorization": f"Bearer {self.agency['token']}"}
        url = f"http://127.0.0.1:{port}"
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
                while server.poll() is None:
                    with suppress(httpx.TransportError):
                        http.get("/agency/roster/import")
                        break
                    time.sleep(0.1)
                yield http
        finally:
            server.terminate()
            server.wait()


def get_child_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def benchmark_cli_import(instance, serialize, row_count):
    for outcome, lowest_ask in (("created", 2000), ("unchanged", 2000), ("updated", 2001)):
        (instance.data_directory / "roster").write_bytes(
            generate_roster_file(serialize, row_count, lowest_ask)
        )
        start_time, cpu_seconds = time.perf_counter(), get_child_cpu_seconds()
        output = instance.run_command("roster", "import", "roster", "--agency", "agency", "--json")
        elapsed_seconds = time.perf_counter() - start_time
        cpu_seconds = get_child_cpu_seconds() - cpu_seconds
        assert len(json.loads(output)[outcome]) == row_count
        print(
            f"command, {serialize.__name__}, {row_count:,} {outcome}: {elapsed_seconds:.2f} s "
            f"(CPU {cpu_seconds:.2f} s)"
        )


def benchmark_page_import(instance, serialize, row_count):
    path = "/agency/roster/import"
    files = {"file": ("roster", generate_roster_file(serialize, row_count))}
    with instance.run_server() as http:
        preview = http.post(path, files=files).raise_for_status()
        fields = BeautifulSoup(preview.text, "lxml").select("#preview > [type=hidden]")
        form = {item["name"]: (None, item["value"]) for item in fields} | {"step": (None, "import")}
        import_response = http.post(path, files=form)
        assert f"added={row_count}&" in import_response.headers["location"]
        times = [item.elapsed.total_seconds() for item in (preview, import_response)]
        print(f"page, {serialize.__name__}: preview {times[0]:.2f} s, import {times[1]:.2f} s")
        for page_path in ("/agency/roster", "/agency/roster?q=talent+77"):
            durations = [http.get(page_path).raise_for_status().elapsed for _ in range(9)]
            print(f"  {page_path}: {statistics.median(durations).total_seconds() * 1000:.0f} ms")


def main(row_count=15_000):
    for benchmark in (benchmark_cli_import, benchmark_page_import):
        for serialize in (write_csv, write_xlsx):
            with tempfile.TemporaryDirectory() as data_directory:
                benchmark(ZagentInstance(data_directory), serialize, row_count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
