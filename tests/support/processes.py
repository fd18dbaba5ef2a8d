"""`zagent serve` and `zagent worker` as real processes, which a test may kill."""

import multiprocessing
import os
import subprocess
import sys
import time

import httpx

from tests.support import prerequisites


class ServerProcess:
    def __init__(self, env, log_path, **popen_options):
        self.port = prerequisites.find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._options = {"env": {**os.environ, **env}, **popen_options}
        self.log_path, self.child = log_path, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def get_arguments(self):
        return ["serve", "--port", str(self.port)]

    def start(self):
        command = [sys.executable, "-m", "zagent", *self.get_arguments()]
        with self.log_path.open("ab") as log_file:
            self.child = subprocess.Popen(
                command, stdout=log_file, stderr=log_file, **self._options
            )
        while not self.is_ready():
            assert self.child.poll() is None, self.log_path.read_text()[-2000:]
            time.sleep(0.05)
        return self

    def is_ready(self):
        try:
            return httpx.get(f"{self.url}/healthz", verify=False, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def kill(self):
        self.child.kill()
        self.child.wait()


class WorkerProcess(ServerProcess):
    """Runs `zagent worker`, which has no port, so readiness is read from its log."""

    def get_arguments(self):
        return ["worker"]

    def is_ready(self):
        return "zagent worker is ready" in self.log_path.read_text()


def _serve_preloaded(*arguments):
    from tests.support.preloaded import run_server

    run_server(*arguments)


class ForkedServer(ServerProcess):
    """A server forked from a preloaded process.

    With `simulate_remote_host` it uses a fake hostname, so that its death is detected only by
    missed heartbeats.
    """

    def __init__(self, env, log_path, simulate_remote_host=False):
        super().__init__(env, log_path)
        self._arguments = self.port, env, log_path, simulate_remote_host

    def start(self):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.support.preloaded"])
        self.child = context.Process(target=_serve_preloaded, args=self._arguments)
        self.child.start()
        while not self.is_ready():
            assert self.child.is_alive(), self.log_path.read_text()[-2000:]
            time.sleep(0.05)
        return self

    def kill(self):
        self.child.kill()
        self.child.join()


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it returns a truthy value, and return that value.

    The timeout only prevents a failing test from hanging.
    """
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result
