"""Runs each server as a subprocess, and times a chat turn as a client observes it."""

import asyncio
import itertools
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import aiohttp
import psutil

from tests.support.harness import MANDATE, AppHarness
from tests.support.prerequisites import find_free_port

_TOPICS = ("launch dates", "the audience", "the creative brief", "the hashtags", "our approval")
_id_counter = itertools.count()


def format_turn_message(turn):
    return (
        f"Point {turn}, about {_TOPICS[turn % len(_TOPICS)]}: our team met again this morning and "
        "would like to keep the spring campaign close to the plan that we described before."
    )


@cache
def capture_prompts():
    """Return the instructions and tools that zagent uses in a deal room, for the peer to reuse."""
    with (
        tempfile.TemporaryDirectory() as data_directory,
        AppHarness(Path(data_directory), stub_models=True) as harness,
    ):
        harness.create_deal().visitor.send_message("Hello")
        requests_by_role = {call.role: call.request for call in harness.models.recorded_calls}
    memory_request = requests_by_role["memory_writer"]
    return {
        "persona": requests_by_role["persona"].instructions,
        "tools": [
            {"name": tool.name, "description": tool.description, "schema": tool.schema}
            for tool in requests_by_role["persona"].tools
        ],
        "memory": memory_request.instructions,
        "memory_tool": {
            "name": "answer",
            "description": "",
            "parameters": memory_request.output.schema,
        },
    }


@contextmanager
def spawn_module(*arguments, env=None):
    """Run `python -m *arguments` until the block exits."""
    command = [sys.executable, "-m", *map(str, arguments)]
    child = subprocess.Popen(command, env={**os.environ, **(env or {})}, stdout=subprocess.DEVNULL)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(20)
        except subprocess.TimeoutExpired:
            child.kill()


@contextmanager
def run_model_server(delay=0):
    """Run the fake model server and yield the environment variables that point to it."""
    port = find_free_port()
    with spawn_module("benchmarks.turns.model_server", port, delay):
        yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": "none"}


@dataclass
class RoomEndpoint:
    url: str
    headers: dict
    turn_count: int = 0


class Server:
    def __init__(self, data_directory, database_url, http):
        self.data_directory, self.database_url, self.http = data_directory, database_url, http
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.child = None

    async def wait_until_ready(self):
        while True:
            assert self.child.poll() is None, f"{self.name} did not start"
            try:
                async with self.http.get(f"{self.url}/healthz") as response:
                    if response.ok:
                        return
            except aiohttp.ClientError:
                await asyncio.sleep(0.01)

    async def run_turn(self, room):
        """Send a message and return the milliseconds to the first token and to the last."""
        room.turn_count += 1
        body = {"text": format_turn_message(room.turn_count), "client_id": str(next(_id_counter))}
        headers = {**room.headers, "Accept": "text/event-stream"}
        first_token_time, response_body, start_time = None, b"", time.perf_counter()
        async with self.http.post(room.url, json=body, headers=headers) as response:
            response.raise_for_status()
            async for data in response.content.iter_any():
                response_body += data
                if first_token_time is None and b"event: delta" in response_body:
                    first_token_time = time.perf_counter()
        end_time = time.perf_counter()
        assert b"event: done" in response_body and b"ads." in response_body, response_body[-300:]
        return (first_token_time - start_time) * 1000, (end_time - start_time) * 1000

    async def wait_until_idle(self):
        """Wait until the server's threads use no CPU for three consecutive samples."""
        idle_sample_count, previous_run_times = 0, None
        while idle_sample_count < 3:
            await asyncio.sleep(0.004)
            run_times = self._read_thread_run_times()
            idle_sample_count = idle_sample_count + 1 if run_times == previous_run_times else 0
            previous_run_times = run_times

    def _read_thread_run_times(self):
        schedstat_paths = Path(f"/proc/{self.child.pid}/task").glob("*/schedstat")
        return [path.read_text().split()[0] for path in schedstat_paths]

    def get_cpu_seconds(self):
        return sum(psutil.Process(self.child.pid).cpu_times()[:2])

    def get_memory_mb(self):
        return psutil.Process(self.child.pid).memory_info().rss / 1e6

    def measure_database_mb(self):
        if self.database_url:
            import psycopg

            size_query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            with psycopg.connect(self.database_url) as connection:
                return int(connection.execute(size_query).fetchone()[0]) / 1e6
        page_count = 0
        for file in self.data_directory.glob("*.db"):
            with closing(sqlite3.connect(file)) as db:
                page_count += db.execute("SELECT * FROM pragma_page_count").fetchone()[0]
        return page_count * 4096 / 1e6


class ZagentServer(Server):
    name = "zagent"
    _operator_token = _talent = None

    def build_environment(self):
        return {
            "Z_AGENT_DATA_DIR": str(self.data_directory),
            "Z_AGENT_DATABASE_URL": self.database_url or "",
            "Z_AGENT_MODEL": "openai-chat:fake",
            "Z_AGENT_TURNS_PER_MINUTE": "1000000",
            "Z_AGENT_ACCOUNT_USD_PER_DAY": "1000000",
            "Z_AGENT_TOTAL_USD_PER_DAY": "1000000",
        }

    def start(self, env):
        return spawn_module(
            "zagent", "serve", "--port", self.port, env={**env, **self.build_environment()}
        )

    async def call(self, token, method, path, body=None):
        url, headers = f"{self.url}/api/z-agent{path}", {"Authorization": f"Bearer {token}"}
        async with self.http.request(method, url, json=body, headers=headers) as response:
            response.raise_for_status()
            return await response.json()

    async def create_account(self, role):
        if self._operator_token is None:
            add_command = [
                sys.executable,
                "-m",
                "zagent",
                "accounts",
                "add",
                "Op",
                "--role=operator",
            ]
            env = {**os.environ, **self.build_environment()}
            output = await asyncio.to_thread(
                subprocess.check_output, [*add_command, "--json"], env=env
            )
            self._operator_token = json.loads(output)["token"]
        account_fields = {"name": f"{role} {next(_id_counter)}", "role": role}
        return await self.call(self._operator_token, "POST", "/accounts", account_fields)

    async def ensure_talent(self):
        if self._talent is None:
            self._talent = await self.create_account("talent")
            await self.call(self._talent["token"], "PUT", "/mandate", MANDATE)
        return self._talent

    async def create_room(self):
        host = (await self.ensure_talent())["handle"]
        token = (await self.create_account("brand"))["token"]
        room = await self.call(token, "POST", "/rooms", {"host": host})
        url = f"{self.url}/api/z-agent/rooms/{room['id']}/messages"
        return RoomEndpoint(url, {"Authorization": f"Bearer {token}"})


class LangGraphServer(Server):
    name = "LangGraph"

    def start(self, env):
        prompts_path = self.data_directory / "prompts.json"
        prompts_path.write_text(json.dumps(capture_prompts()))
        store_location = self.database_url or self.data_directory
        return spawn_module(
            "benchmarks.turns.peer", self.port, store_location, prompts_path, env=env
        )

    async def create_room(self):
        return RoomEndpoint(f"{self.url}/rooms/room{next(_id_counter)}/messages", {})


@asynccontextmanager
async def run_server(server_class, model_env, database_url=None, prepare=None):
    """Start a server and yield it when ready.

    `prepare(data_directory)` can seed its database first.
    """
    no_timeout = aiohttp.ClientTimeout(total=None)
    # Shorter than the server's keep-alive timeout, so that no request meets a closing connection.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
    async with aiohttp.ClientSession(connector=connector, timeout=no_timeout) as http:
        with ExitStack() as stack:
            data_directory = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="zagent-bench-"))
            )
            if prepare:
                await asyncio.to_thread(prepare, data_directory)
            server = server_class(data_directory, database_url, http)
            server.child = stack.enter_context(server.start(model_env))
            server.started_at = time.perf_counter()
            await server.wait_until_ready()
            yield server


async def run_turns(server, room, turn_count):
    for _ in range(turn_count):
        await server.run_turn(room)
