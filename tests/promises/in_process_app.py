"""Runs the app in this process, without HTTP, with control over job order and crashes."""

import asyncio
import json
import sqlite3
import zlib
from contextlib import AsyncExitStack, suppress
from tempfile import TemporaryDirectory

import psycopg
from psycopg.types.string import TextLoader

from tests.promises.deterministic_loop import DeterministicLoop
from tests.support.harness import START_TIME, copy_empty_database
from tests.support.statement_cache import share_statement_cache
from zagent.actions.core.authorization import Actor
from zagent.replay.process import start_process
from zagent.settings import Settings
from zagent.store.accounts import accounts
from zagent.store.core import jobs

_APPEND_ONLY_TABLES = ("messages", "runs", "offer_versions", "mandates", "rounds")
_JSON_COLUMNS = frozenset(
    (
        "terms",
        "amendment",
        "data",
        "approved_by",
        "citations",
        "mandate",
        "payload",
        "value",
        "profile",
        "round",
        "reply",
        "facts",
    )
)


def _drop_nulls(mapping):
    return {name: value for name, value in mapping.items() if value is not None}


def _decode_column(column_name, value):
    if isinstance(value, bytes) and column_name != "input":
        return json.loads(zlib.decompress(value))
    if column_name in _JSON_COLUMNS and isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value, object_hook=_drop_nulls)
    return value


def _connect_to_postgres(database_url):
    """Return a connection that reads as SQLite's does, with JSON as text and a `rowid` column."""
    connection = psycopg.connect(database_url, autocommit=True)
    connection.adapters.register_loader("json", TextLoader)
    for table in _APPEND_ONLY_TABLES:
        connection.execute(f"alter table {table} add column rowid bigserial")
    return connection


class Row(dict):
    __getattr__ = dict.__getitem__


class InProcessApp:
    """The app on `database_url`, or on a temporary SQLite database.

    If `models` is None, no model is configured. `seed` determines the order of concurrent jobs.
    """

    def __init__(self, models, database_url=None, seed=0):
        self.models = models
        self._placeholder = "%s" if database_url else "?"
        self._data_directory = TemporaryDirectory(prefix="zagent-promises-")
        settings = Settings(
            data_dir=self._data_directory.name,
            database_url=database_url,
            model="worst-case" if models else None,
        )
        copy_empty_database(settings)
        self._runner = asyncio.Runner(loop_factory=lambda: DeterministicLoop(seed))
        self._exit_stack = AsyncExitStack()
        self.process = self.run(
            self._exit_stack.enter_async_context(start_process(settings, models))
        )
        share_statement_cache(self.process.db)
        self.process.clock.set(START_TIME)
        self._connection = (
            _connect_to_postgres(database_url)
            if database_url
            else sqlite3.connect(f"{self._data_directory.name}/zagent.db", isolation_level=None)
        )

    def close(self):
        self._connection.close()
        self.run(self._exit_stack.aclose())
        self._runner.close()
        self._data_directory.cleanup()

    def run(self, coroutine):
        return self._runner.get_loop().run_until_complete(coroutine)

    def query_rows(self, query, *parameters):
        """Query the database directly, so that no check depends on the app's own queries."""
        cursor = self._connection.execute(query.replace("?", self._placeholder), parameters)
        column_names = [column[0] for column in cursor.description]
        return [
            Row(
                zip(column_names, map(_decode_column, column_names, row, strict=False), strict=True)
            )
            for row in cursor
        ]

    def write(self, function, *args, **kwargs):
        """Call `function` in a write transaction, retrying if a crash interrupts it."""
        return self.run(self.process.write(lambda tx: function(tx, *args, **kwargs)))

    def run_as_account(self, account_id, action, *args, **kwargs):
        def run_action(tx):
            return action(tx, Actor(accounts.get_or_raise(tx, account_id)), *args, **kwargs)

        return self.write(run_action)

    def read_as_account(self, account_id, query, *args):
        def run_query(tx):
            return query(tx, Actor(accounts.get_or_raise(tx, account_id)), *args)

        return self.run(self.process.read(run_query))

    def wait_until_idle(self):
        self.run(self.process.drain_jobs())

    def run_until_stalled(self):
        """Run jobs until idle or a model call stalls. Return whether a call is stalled."""

        async def wait_for_idle_or_stall():
            coroutines = [self.process.drain_jobs(), self.models.stalled_event.wait()]
            tasks = list(map(asyncio.create_task, coroutines))
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()

        self.run(wait_for_idle_or_stall())
        return self.models.stalled_event.is_set()

    def run_paused_jobs(self, choose):
        """Run the due jobs one at a time, in the order that `choose(due_jobs)` selects."""
        process = self.process

        def claim_job(tx, job):
            jobs.claim_jobs(tx, [job])
            tx.after_commit.append(lambda: process.set_jobs_paused(True))

        async def run_sequentially():
            while due_jobs := await process.db.read(jobs.list_due_jobs):
                chosen_job = choose(due_jobs)
                first_in_group = next(
                    (
                        job
                        for job in due_jobs
                        if job.concurrency_group
                        and job.concurrency_group == chosen_job.concurrency_group
                    ),
                    chosen_job,
                )
                process.set_jobs_paused(False)
                await process.db.write(claim_job, first_in_group)
                await process.drain_jobs()

        self.run(run_sequentially())
