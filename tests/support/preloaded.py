"""Imports and warms up the app once in the fork server, so that a killed server restarts
quickly.
"""

import os
import socket

import pydantic_ai.models.openai  # noqa: F401

from zagent import app
from zagent.agents.live import LiveModel
from zagent.cli import main, serving  # noqa: F401
from zagent.web import api, pages, server

app.warm_up_caches()
app.warm_up_tool_schemas()
for package in (api, pages):
    list(server.iter_routers(package))
os.environ.update(OPENAI_API_KEY="none", OPENAI_BASE_URL="http://127.0.0.1:1/v1")
LiveModel("openai-chat:fake")  # Builds the client's parsers. It opens no connection.


def run_server(port, env, log_path, simulate_remote_host):
    """Run `zagent serve` on `port`, appending stdout and stderr to `log_path`."""
    os.environ.update(env)
    with log_path.open("ab") as log_file:
        os.dup2(log_file.fileno(), 1)
        os.dup2(log_file.fileno(), 2)
    if simulate_remote_host:
        socket.gethostname = lambda: f"machine-{os.getpid()}"
    main(["serve", "--port", str(port)])
