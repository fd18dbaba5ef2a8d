"""`zagent push`."""

from typing import Any
from urllib.parse import quote

import click
lazy import httpx2

from zagent.cli import Command
lazy from zagent.domain.core.errors import InvalidError, UnavailableError
lazy from zagent.replay.library import load_script


@click.command("push", cls=Command)
@click.argument("script")
@click.option("--server", required=True, metavar="URL", help="Such as https://deals.example.com.")
@click.option(
    "--token",
    required=True,
    envvar="Z_AGENT_TOKEN",
    show_envvar=True,
    help="An operator's API token.",
)
@click.option("--create-room", is_flag=True, help="Also open a room on it, to drive by hand.")
def command(script: str, server: str, token: str, create_room: bool) -> None:
    """Store SCRIPT, a .zas file or a shipped scenario, on a server."""
    loaded_script, server = load_script(script), server.rstrip("/")
    name = _post_json(
        server, token, "/scripts", {"source": loaded_script.source, "file": loaded_script.name}
    )["name"]
    click.echo(f"Stored {name} on {server}.")
    if create_room:
        room = _post_json(server, token, f"/scripts/{quote(name)}/rooms", {})
        click.echo(f"Open in the playground:\n  {server}/z-agent/playground?room={room['id']}")


def _post_json(server: str, token: str, path: str, body: dict[str, str]) -> Any:
    if not (token := token.strip()).isascii() or not token.isprintable():
        raise InvalidError("This is not an API token.")
    headers = {"Authorization": f"Bearer {token}"}
    try:
        response = httpx2.post(
            f"{server}/api/z-agent{path}", json=body, headers=headers, timeout=30
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise UnavailableError(f"{server} cannot be reached: {error}") from None
    if "json" not in response.headers.get("content-type", ""):
        raise InvalidError(f"{server} answered {response.status_code}, and not as zagent does.")
    if not response.is_success:
        raise InvalidError(
            f"{server} refused ({response.status_code}): {response.json().get('detail')}"
        )
    return response.json()
