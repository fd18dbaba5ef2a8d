"""A temporary PostgreSQL server on loopback."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support import prerequisites


class PostgresServer:
    def __init__(self, durable=False):
        self._bin_directory = Path(
            prerequisites.require_program("initdb", *glob.glob("/usr/lib/postgresql/*/bin"))
        ).parent
        self._directory = Path(tempfile.mkdtemp(prefix="zagent-pg-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL cannot run as root.
        self._database_numbers = itertools.count()
        self._durable = durable
        self.port = prerequisites.find_free_port()

    def __enter__(self):
        if self._user:
            shutil.chown(self._directory, self._user)
        self._run_program(
            "initdb", "-D", "data", "-U", "zagent", "-A", "trust", "-E", "UTF8", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._directory)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._directory} -N 300"
        options += "" if self._durable else " -F"
        self._run_program("pg_ctl", "-D", "data", "-o", options, "-l", "log", "-w", "start")

    def stop(self):
        self._run_program("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def create_database(self):
        """Create an empty database and return its URL."""
        import psycopg

        server_url, name = (
            f"postgresql://zagent@127.0.0.1:{self.port}",
            f"db{next(self._database_numbers)}",
        )
        with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server_url}/{name}"

    def _run_program(self, program, *arguments):
        command = [self._bin_directory / program, *arguments]
        subprocess.run(
            command, cwd=self._directory, user=self._user, check=True, capture_output=True
        )
