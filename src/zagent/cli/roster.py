"""`zagent roster`."""

import gc
from typing import IO

import click
lazy import orjson

from zagent.cli import Command
from zagent.cli.store import run_with_database
lazy from zagent.actions.agencies import importing
lazy from zagent.actions.agencies.import_batches import finish_pending_import
lazy from zagent.actions.core.authorization import Actor
lazy from zagent.domain.core.errors import InvalidError
lazy from zagent.domain.core.values import sanitize_text
lazy from zagent.domain.imports.roster_plan import ImportPlan
lazy from zagent.gateways.encodings import format_encoding
lazy from zagent.gateways.sheets import MAX_FILE_BYTES
lazy from zagent.store.accounts import find_account_by_handle
lazy from zagent.store.core.database import Database
lazy from zagent.store.core.transaction import Transaction


@click.group("roster")
def command() -> None:
    """Import an agency's roster."""


def _parse_column_mapping(pairs: tuple[str, ...]) -> dict[str, str | None]:
    if any("=" not in pair for pair in pairs):
        raise click.BadParameter('write it like "Price=ask:instagram_reel"', param_hint="--map")
    return {column: field or None for column, _, field in (pair.rpartition("=") for pair in pairs)}


def _format_import_summary(plan: ImportPlan, dry_run: bool) -> str:
    row_notes = [(conflict.row, conflict.name, conflict.reason) for conflict in plan.conflicts]
    row_notes += [(rejection.row, rejection.name, rejection.reason) for rejection in plan.rejected]
    row_notes += [
        (change.row, change.name, f"Email: {change.previous_email} -> {change.values['email']}")
        for change in plan.updated
        if change.previous_email
    ]
    row_notes += [
        (change.row, change.name, note)
        for change in (*plan.created, *plan.updated, *plan.unchanged)
        for note in change.notes
    ]
    # Drop control characters, so that a cell cannot inject terminal escape sequences.
    lines = [
        "".join(filter(str.isprintable, f"Row {row}, {name or 'no name'}: {note}"))
        for row, name, note in sorted(row_notes)
    ]
    lines.append(", ".join(f"{len(rows):,} {kind}" for kind, rows in vars(plan).items()))
    return "\n".join([*lines, "Dry run: nothing was written."] if dry_run else lines)


@command.command("import", cls=Command)
@click.argument("file", type=click.File("rb"))
@click.option("--agency", "handle", required=True, metavar="HANDLE", help="Whose roster it is.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and write nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--map",
    "pairs",
    multiple=True,
    metavar="COLUMN=FIELD",
    help="Read a column, by heading or letter, as this field. With no field, leave it out.",
)
@click.option("--sheet", help="The sheet to read, if several hold a roster.")
@click.option("--encoding", help="A CSV file's encoding, such as windows-1250. Default: detected.")
@click.option("--currency", help="For rows that do not name theirs.")
@click.option("--dots-group-thousands", is_flag=True, help="Read 1.500 as fifteen hundred.")
def import_file(
    file: IO[bytes],
    handle: str,
    dry_run: bool,
    as_json: bool,
    pairs: tuple[str, ...],
    **reading_options: object,
) -> None:
    """Import a CSV or Excel file. Conflicts and bad rows are listed and left out."""
    gc.disable()  # The process is short-lived and creates almost no garbage.
    click.get_current_context().call_on_close(gc.enable)

    options = importing.ReadingOptions.model_validate(
        {**reading_options, "mapping": _parse_column_mapping(pairs)}
    )
    parsed_roster = importing.parse_roster_file(
        sanitize_text(file.name), file.read(MAX_FILE_BYTES + 1), options
    )

    def get_actor(tx: Transaction) -> Actor:
        agency = find_account_by_handle(tx, sanitize_text(handle))
        if agency is None or agency.role != "agency":
            raise InvalidError(f"No agency has the handle '{sanitize_text(handle)}'.")
        return Actor(agency)

    async def run_import(db: Database) -> ImportPlan:
        # No server may be running to finish an import whose command was killed.
        await finish_pending_import(db, (await db.read(get_actor)).account.id)
        if dry_run:
            return await db.read(
                lambda tx: importing.preview_import(tx, get_actor(tx), parsed_roster)
            )
        return await importing.import_roster(db, get_actor, parsed_roster)

    plan = run_with_database(run_import)
    for kind, names in (
        ("Columns", parsed_roster.unmapped_labels),
        ("Sheets", parsed_roster.other_sheets),
    ):
        if names:
            click.echo(f"{kind} not imported: {', '.join(map(repr, names))}", err=True)
    if parsed_roster.encoding and not parsed_roster.encoding.startswith("utf-"):
        label = format_encoding(parsed_roster.encoding)
        click.echo(f"Encoding: {label}. If names are garbled, set --encoding.", err=True)
    for note in parsed_roster.notes:
        click.echo("".join(filter(str.isprintable, note)), err=True)
    click.echo(orjson.dumps(plan.to_json()) if as_json else _format_import_summary(plan, dry_run))
