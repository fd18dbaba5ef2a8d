"""Commitment import pages. The preview embeds the file, so nothing is stored until confirmed."""

import asyncio
import base64
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from zagent.actions.commitments import calendar_import
from zagent.actions.commitments.calendar_import import MAX_IMPORT_BYTES, ImportOptions, ImportPlan
from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.domain.core.errors import ConflictError, InvalidError, RateLimitedError, TooLargeError
from zagent.domain.imports.tables import format_column_letter
from zagent.gateways.encodings import ENCODING_LABELS
from zagent.gateways.sheets import write_csv
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.large_requests import LARGE_REQUEST
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.page_account import record_form_fields
from zagent.web.uploads import (
    PreviewPage,
    paginate_preview,
    parse_excluded_rows,
    parse_preview_page_number,
    read_submitted_file,
)

router = APIRouter(prefix="/dashboard/calendar/import")

_BOOLEAN_BY_ANSWER = {"yes": True, "no": False}
_COLUMN_FIELD_PREFIX = "column:"


async def _render_import_page(
    client: Client, status: int = 200, **extra_context: object
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        authorize_talent(tx, actor)
        return {
            "plan": None,
            "error": None,
            "content": None,
            "ENCODING_LABELS": ENCODING_LABELS,
            "format_column_letter": format_column_letter,
            **extra_context,
        }

    return await render_page(client, "dashboard/import.html", load_context, status)


@router.get("")
async def show_calendar_import_page(client: CurrentClient) -> Response:
    return await _render_import_page(client)


@router.get("/example.csv")
async def download_example_commitments(client: CurrentClient) -> Response:
    year = client.services.clock.now().year + 1
    rows = [
        ("Example Shoes", "fitness", f"{year}-03-01", f"{year}-05-31", "yes", "deal"),
        ("Film shoot", None, f"{year}-06-10", f"{year}-06-12", None, "busy"),
        ("Summer holiday", None, f"{year}-08-01", f"{year}-08-14", None, "blackout"),
    ]
    data = write_csv(("Brand", "Category", "Start", "End", "Exclusive", "Type"), rows)
    headers = {"Content-Disposition": 'attachment; filename="commitments.csv"'}
    return Response(data, 200, headers, "text/csv")


def _parse_import_options(form: FormData) -> ImportOptions:
    text_fields = {name: value for name, value in form.items() if isinstance(value, str) and value}
    return ImportOptions(
        day_first=_BOOLEAN_BY_ANSWER.get(text_fields.get("day_first", "")),
        exclusive=_BOOLEAN_BY_ANSWER.get(text_fields.get("exclusive", "")),
        sheet=text_fields.get("sheet"),
        encoding=text_fields.get("encoding"),
        zone=text_fields.get("zone"),
        mapping={
            name.removeprefix(_COLUMN_FIELD_PREFIX): None if field == "none" else field
            for name, field in text_fields.items()
            if name.startswith(_COLUMN_FIELD_PREFIX)
        },
    )


def _format_import_summary(plan: ImportPlan) -> str:
    counts = {"commitment": len(plan.added_commitments), "blackout": len(plan.added_blackouts)}
    phrases = [
        f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items() if count
    ]
    return f"Imported {' and '.join(phrases) or 'nothing new'}."


def _paginate_plan(plan: ImportPlan, page_number: int) -> PreviewPage:
    """Paginate `plan`, rejections first. A row can have several entries, such as recurrences."""
    sections: dict[str, Sequence[object]] = {"rejected": plan.rejected}
    for name, entries in (
        ("added", plan.added),
        ("unchanged", plan.unchanged),
        ("past", plan.past),
    ):
        sections[name] = [
            (row, [entry for _, entry in group])
            for row, group in groupby(sorted(entries, key=itemgetter(0)), itemgetter(0))
        ]
    sections["skipped"] = plan.parsed_file.skipped
    return paginate_preview(sections, page_number)


@router.post("", dependencies=[LARGE_REQUEST])
async def submit_calendar_import(client: CurrentClient) -> Response:
    """Preview the submitted file, or import it once its preview is confirmed."""
    await client.read(authorize_talent)
    status = 200
    async with client.request.form(max_part_size=2 * MAX_IMPORT_BYTES) as form:
        record_form_fields(client.request, form)
        options, excluded_rows = _parse_import_options(form), parse_excluded_rows(form)
        extra_context: TemplateContext = {"options": options, "excluded_rows": excluded_rows}
        try:
            name, data = await read_submitted_file(form, MAX_IMPORT_BYTES)
            if len(data) <= MAX_IMPORT_BYTES:
                extra_context |= {"name": name, "content": base64.b64encode(data).decode()}
            with client.meter_parsing():
                commitment_file = await asyncio.to_thread(
                    calendar_import.parse_commitments_file,
                    name,
                    data,
                    options,
                    client.services.clock.now().date(),
                )
            # Changed options would parse the file differently, so they require a new preview.
            has_same_options = form.get("previewed") == options.model_dump_json()
            if form.get("step") == "import" and has_same_options:
                version = str(form.get("mandate_version", ""))[:9]
                try:
                    applied_plan = await client.write(
                        calendar_import.import_commitments,
                        commitment_file,
                        excluded_rows,
                        int(version) if version.isdecimal() else None,
                    )
                except ConflictError as error:
                    extra_context["error"], status = error, error.status
                else:
                    return redirect_to("/dashboard/calendar", _format_import_summary(applied_plan))
            plan = await client.read(calendar_import.plan_commitment_import, commitment_file)
        except (InvalidError, RateLimitedError, TooLargeError) as error:
            return await _render_import_page(client, error.status, error=error, **extra_context)
        page_number = parse_preview_page_number(form) if has_same_options else None
        if page_number and form.get("mandate_version") != str(plan.mandate_version):
            page_number = None
    preview = _paginate_plan(plan, page_number or 1)
    return await _render_import_page(client, status, plan=plan, preview=preview, **extra_context)
