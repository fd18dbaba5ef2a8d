import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

from zagent.replay.demo_room import ensure_demo_room
from zagent.store.rooms import rooms


@contextmanager
def run_demo_server(data_directory, **variables):
    """Run `zagent serve --demo` and yield the response to the operator's sign-in link."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "zagent", "serve", "--demo", "--port", str(port)]
    env = {**os.environ, "Z_AGENT_DATA_DIR": str(data_directory), **variables}
    with subprocess.Popen(
        command, env=env, cwd=data_directory, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            next(line for line in server.stdout if "Demo Operator" in line)
            link = next(server.stdout).strip()
            with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
                response = browser.post(link, headers={"Accept": "text/html"})
                assert "already used" in httpx.get(link, trust_env=False, timeout=60).text
                yield response
        finally:
            server.terminate()


def test_the_operator_s_link_lands_in_the_same_scripted_room_at_each_start(tmp_path):
    with run_demo_server(tmp_path) as first:
        assert "Send this line" in first.text
    with run_demo_server(tmp_path) as second:
        assert second.url.params["room"] == first.url.params["room"]


def test_the_environment_can_keep_scripts_off_in_a_demo(tmp_path):
    with run_demo_server(tmp_path, Z_AGENT_MOCK_ENABLED="false") as response:
        assert "Scripts are switched off" in response.text


def test_a_demo_room_is_replaced_only_once_its_deal_is_over(create_harness, database_url):
    harness = create_harness(mock_enabled=True, database_url=database_url)
    first = harness.write(ensure_demo_room)
    assert harness.write(ensure_demo_room).id == first.id

    harness.write(lambda tx: rooms.update(tx, first, stage="BOOKED"))

    assert harness.write(ensure_demo_room).id == harness.write(ensure_demo_room).id != first.id
