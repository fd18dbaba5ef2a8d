"""Roster import pages. The preview embeds the file, so nothing is stored until confirmed."""

import asyncio
import base64
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from zagent.actions.agencies import importing
from zagent.actions.agencies.import_batches import ProgressCallback
from zagent.actions.agencies.importing import ReadingOptions
from zagent.actions.agencies.members import authorize_agency
from zagent.actions.agencies.web_page import ROLE, extract_roster_from_url
from zagent.actions.core.authorization import Actor
from zagent.domain.core.errors import (
    ConflictError,
    InvalidError,
    ProblemError,
    RateLimitedError,
    TooLargeError,
    UnavailableError,
)
from zagent.domain.imports.roster_fields import FIELDS, format_roster_value, get_value_label
from zagent.domain.imports.tables import Column
from zagent.gateways.encodings import ENCODING_LABELS
from zagent.gateways.sheets import MAX_FILE_BYTES, write_csv
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import MAX_FIELDS, FormState, SubmittedForm
from zagent.web.large_requests import LARGE_REQUEST
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.page_account import record_form_fields
from zagent.web.pages.roster import ROSTER_PATH
from zagent.web.uploads import (
    paginate_preview,
    parse_excluded_rows,
    parse_preview_page_number,
    read_submitted_file,
)

router = APIRouter(prefix=f"{ROSTER_PATH}/import")

_PROGRESS_MEDIA_TYPE = "application/x-ndjson"


async def _render_import_page(
    client: Client, form: FormState, error: ProblemError | None = None, **extra_context: object
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        authorize_agency(tx, actor)
        return {
            **dict.fromkeys(("plan", "content", "roster_file", "notes")),
            "columns": _list_error_columns(error) if error else [],
            "has_model": bool(client.services.models.get_model_name(ROLE)),
            "FIELDS": FIELDS,
            "format_roster_value": format_roster_value,
            "get_value_label": get_value_label,
            "ENCODING_LABELS": ENCODING_LABELS,
            "form": form,
            "error": error,
            "excluded_rows": (),
            **extra_context,
        }

    return await render_page(
        client, "agency/import.html", load_context, error.status if error else 200
    )


def _list_error_columns(error: ProblemError) -> list[tuple[str, Column]]:
    headings = error.extra.get("headings", ())
    columns = [Column(index, heading, None) for index, heading in enumerate(headings)]
    if error.code == "no_header":  # The first row may be data, and only letters keep it as data.
        return [(column.letter, column) for column in columns]
    return _assign_column_keys(columns)


def _assign_column_keys(columns: Sequence[Column]) -> list[tuple[str, Column]]:
    """Pair each column with its mapping key: its header if unique, otherwise its letter.

    Headers are preferred because a letter would also match a title row above the header row.
    """
    header_counts = Counter(column.header.casefold() for column in columns)
    return [
        (
            column.header
            if column.header and header_counts[column.header.casefold()] == 1
            else column.letter,
            column,
        )
        for column in columns
    ]


def _parse_import_options(form: FormState) -> ReadingOptions:
    column_fields = list(zip(form.list_values("column"), form.list_values("field"), strict=False))
    if form.get_text("encoding") != form.get_text("previewed_encoding"):
        # Another encoding spells these headings differently, so they would name no column.
        column_fields = [(key, field) for key, field in column_fields if key.isascii()]
    return form.build_model(
        ReadingOptions,
        {
            "mapping": {
                key: None if field == "none" else field for key, field in column_fields if field
            },
            "sheet": form.get_text("sheet") or None,
            "currency": form.get_text("currency") or None,
            "encoding": form.get_text("encoding") or None,
            "dots_group_thousands": "dots" in form,
        },
    )


async def _render_preview_page(
    client: Client,
    form: FormState,
    name: str,
    data: bytes,
    error: ProblemError | None = None,
    page_number: int | None = None,
    **extra_context: object,
) -> Response:
    if len(data) <= MAX_FILE_BYTES:
        extra_context |= {"name": name, "content": base64.b64encode(data).decode()}
    try:
        with client.meter_parsing():
            roster_file = await asyncio.to_thread(
                importing.parse_roster_file, name, data, _parse_import_options(form)
            )
    except (InvalidError, RateLimitedError, TooLargeError) as problem:
        return await _render_import_page(client, form, problem, **extra_context)
    plan = await client.read(importing.preview_import, roster_file)
    digest = await asyncio.to_thread(importing.compute_plan_digest, plan)
    if page_number and digest != form.get_text("previewed"):
        # Otherwise the new digest would confirm earlier pages that the user has not seen.
        error, page_number = importing.build_stale_preview_error(), 1
    sections: dict[str, Sequence[object]] = {
        "conflicts": plan.conflicts,
        "rejected": plan.rejected,
        "updated": sorted(plan.updated, key=lambda change: not change.previous_email),
        "created": plan.created,
        "unchanged": plan.unchanged,
    }
    extra_context |= {
        "preview": paginate_preview(sections, page_number or 1),
        "roster_file": roster_file,
        "columns": _assign_column_keys(roster_file.columns),
        "digest": digest,
    }
    return await _render_import_page(client, form, error, plan=plan, **extra_context)


@router.get("")
async def show_roster_import_page(client: CurrentClient) -> Response:
    return await _render_import_page(client, FormState())


@router.get("/example.csv")
async def download_example_roster() -> Response:
    header = ("Name", "Email", "Bio", "Currency", "Reel ask", "Reel floor", "Banned categories")
    rows = [("Example Talent", "talent@example.com", "Runs trails", "USD", 2800, 2000, "gambling")]
    headers = {"Content-Disposition": 'attachment; filename="roster.csv"'}
    return Response(write_csv(header, rows), 200, headers, "text/csv")


@router.post("/page")
async def preview_web_page_import(client: CurrentClient, form: SubmittedForm) -> Response:
    try:
        extraction = await extract_roster_from_url(
            client.services, client.authenticate_actor, form.get_text("url")
        )
    except (InvalidError, UnavailableError, RateLimitedError) as problem:
        return await _render_import_page(client, form, problem)
    form.add_value("by_model", "yes")
    return await _render_preview_page(
        client, form, form.get_text("url")[:120], extraction.csv.encode(), notes=extraction.notes
    )


@router.post("", dependencies=[LARGE_REQUEST])
async def submit_roster_import(client: CurrentClient) -> Response:
    """Preview the submitted file, or import it once its preview is confirmed."""
    await client.read(authorize_agency)
    limits = {"max_fields": MAX_FIELDS, "max_part_size": 2 * MAX_FILE_BYTES}
    async with client.request.form(**limits) as form_data:
        record_form_fields(client.request, form_data)
        field_items = ((key, value) for key, value in form_data.multi_items() if key != "content")
        form = FormState((key, value) for key, value in field_items if isinstance(value, str))
        excluded_rows = parse_excluded_rows(form_data)
        page_number = parse_preview_page_number(form_data)
        try:
            name, data = await read_submitted_file(form_data, MAX_FILE_BYTES)
        except InvalidError as problem:
            return await _render_import_page(client, form, problem)

    async def run_import(report_progress: ProgressCallback) -> str:
        with client.meter_parsing():
            roster_file = await asyncio.to_thread(
                importing.parse_roster_file, name, data, _parse_import_options(form)
            )
        preview_digest = form.get_text("previewed")
        plan = await importing.import_roster(
            client.services.db,
            client.authenticate_actor,
            roster_file,
            preview_digest,
            excluded_rows,
            report_progress,
        )
        skipped_count = len(plan.conflicts) + len(plan.rejected) + len(excluded_rows)
        counts = {
            "added": len(plan.created),
            "updated": len(plan.updated),
            "left_out": skipped_count,
        }
        return f"{ROSTER_PATH}?{urlencode(counts)}"

    if form.get_text("step") != "import":
        return await _render_preview_page(
            client, form, name, data, page_number=page_number, excluded_rows=excluded_rows
        )
    if client.request.headers.get("accept") == _PROGRESS_MEDIA_TYPE:
        return StreamingResponse(
            _stream_import_progress(run_import), media_type=_PROGRESS_MEDIA_TYPE
        )
    try:
        return redirect_to(await run_import(lambda completed_count, total: None))
    except (InvalidError, TooLargeError, ConflictError, RateLimitedError) as problem:
        return await _render_preview_page(
            client, form, name, data, problem, excluded_rows=excluded_rows
        )


async def _stream_import_progress(
    run_import: Callable[[ProgressCallback], Awaitable[str]],
) -> AsyncIterator[bytes]:
    """Yield NDJSON progress lines, then a `next` URL if the import succeeds.

    After a domain error there is no `next`, and the page's script resubmits the form to display the
    error.
    """
    updates: asyncio.Queue[dict[str, int] | None] = asyncio.Queue()

    def report_progress(completed_count: int, total: int) -> None:
        updates.put_nowait({"done": completed_count, "total": total})

    task = asyncio.ensure_future(run_import(report_progress))
    task.add_done_callback(lambda _: updates.put_nowait(None))
    while update := await updates.get():
        yield orjson.dumps(update) + b"\n"
    if not isinstance(task.exception(), ProblemError):
        yield orjson.dumps({"next": task.result()}) + b"\n"
