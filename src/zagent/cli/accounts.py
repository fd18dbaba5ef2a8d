"""`zagent accounts`."""

import json

import click

from zagent.cli import Command
from zagent.cli.store import run_in_transaction
lazy from zagent.actions.accounts.accounts import (
    NewAccount,
    issue_sign_in_link_for_handle,
    register_account,
)
lazy from zagent.actions.accounts.members import NewMember, register_member


def _print_fields(fields: dict[str, str], as_json: bool) -> None:
    lines = (f"{field:8}{value}" for field, value in fields.items())
    click.echo(json.dumps(fields) if as_json else "\n".join(lines))


@click.group("accounts")
def command() -> None:
    """Add accounts and members, and make sign-in links."""


@command.command(cls=Command)
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(["talent", "brand", "agency", "operator"]))
@click.option("--email", help="Lets the account sign in by mail.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def add(name: str, role: str, email: str | None, as_json: bool) -> None:
    """Add an account, and print its API token and a single-use sign-in link."""
    new_account = NewAccount.model_validate({"name": name, "role": role, "email": email})
    _print_fields(run_in_transaction(lambda tx: register_account(tx, new_account)), as_json)


@command.command("add-member", cls=Command)
@click.argument("handle")
@click.argument("name")
@click.option("--email", required=True, help="The address that the user signs in with.")
@click.option("--role", type=click.Choice(["member", "owner"]), default="member", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def add_member(handle: str, name: str, email: str, role: str, as_json: bool) -> None:
    """Add a user to an account, and print their API token and a single-use sign-in link."""
    new_member = NewMember.model_validate({"name": name, "email": email, "role": role})
    _print_fields(run_in_transaction(lambda tx: register_member(tx, handle, new_member)), as_json)


@command.command(cls=Command)
@click.argument("handle")
def link(handle: str) -> None:
    """Print a new single-use sign-in link for an account."""
    click.echo(run_in_transaction(lambda tx: issue_sign_in_link_for_handle(tx, handle)))
