"""The talent's calendar page: month grid, commitment list, and add and remove forms."""

from calendar import Calendar
from datetime import date, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response
from pydantic import ValidationError

from zagent.actions.commitments import calendar
from zagent.actions.commitments.calendar import NewCommitment
from zagent.actions.commitments.deliverables import list_calendar_items
from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.domain.commitments import describe_commitment, describe_period
from zagent.domain.core.errors import InvalidError, TooLargeError
from zagent.domain.core.values import Line, Value
from zagent.domain.deals.deliverables import describe_items
from zagent.domain.imports.dates import parse_date
from zagent.domain.mandates.mandate import Blackout
from zagent.store.core.transaction import Transaction
from zagent.web.calendar_markers import iter_day_markers
from zagent.web.client import Client, CurrentClient
from zagent.web.layout import PageNumber, TemplateContext, redirect_to, render_page

router = APIRouter(prefix="/dashboard/calendar")

Month = Annotated[str | None, Query(pattern=r"^(20[0-9][0-9]|2100)-(0[1-9]|1[0-2])$")]


class BlackoutForm(Blackout, extra="ignore"):
    """Extra fields are ignored, because every form also submits its page's account."""


class CalendarEntryForm(Value, extra="ignore"):
    """The raw values of the form that adds a commitment or a blackout."""

    kind: Literal["exclusivity", "deal", "busy", "blackout"] = "exclusivity"
    brand: Line = ""
    category: Line = ""
    starts_on: Line = ""
    ends_on: Line = ""


def _format_month_parameter(day: date) -> str | None:
    """Return `day` as YYYY-MM, or None if its year is outside the range of `Month`."""
    return f"{day:%Y-%m}" if 2000 <= day.year <= 2100 else None


async def _render_calendar_page(
    client: Client,
    month: str | None,
    page_number: int,
    entry: CalendarEntryForm,
    error: str | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        today = tx.now.date()
        month_start = date.fromisoformat(f"{month}-01") if month else today.replace(day=1)
        days = list(Calendar().itermonthdates(month_start.year, month_start.month))
        commitments = calendar.list_commitments_between(tx, actor, days[0], days[-1])
        blackouts = calendar.list_blackouts(tx, actor)
        due_items = list_calendar_items(tx, actor, days[0], days[-1])
        items = [item for item, _ in due_items]
        return {
            "due_items": [
                (item, describe_items([item]), brand_name)
                for item, brand_name in due_items
                if item.due_on and item.due_on.month == month_start.month
            ],
            "can_remove": authorize_talent(tx, actor).has_permission("loosen"),
            "today": today,
            "month_start": month_start,
            "month": month,
            "previous_month": _format_month_parameter(month_start - timedelta(days=1)),
            "next_month": _format_month_parameter(month_start + timedelta(days=31)),
            "markers": list(iter_day_markers(days, commitments, blackouts, items)),
            "blackouts": blackouts,
            "commitment_page": calendar.list_commitments(tx, actor, page_number),
            "entry": entry,
            "error": error,
        }

    return await render_page(client, "dashboard/calendar.html", load_context, 422 if error else 200)


@router.get("")
async def show_calendar_page(
    client: CurrentClient, month: Month = None, number: PageNumber = 1
) -> Response:
    return await _render_calendar_page(client, month, number, CalendarEntryForm())


@router.post("")
async def submit_calendar_entry(
    client: CurrentClient, entry: Annotated[CalendarEntryForm, Form()]
) -> Response:
    try:
        starts_on, flash = await _save_calendar_entry(client, entry)
    except ValidationError as exception:
        error = exception.errors()[0]["msg"].removeprefix("Value error, ")
    except (InvalidError, TooLargeError) as exception:
        error = exception.detail
    else:
        return redirect_to(f"/dashboard/calendar?month={starts_on:%Y-%m}", flash)
    return await _render_calendar_page(client, None, 1, entry, error[0].upper() + error[1:])


async def _save_calendar_entry(client: Client, entry: CalendarEntryForm) -> tuple[date, str]:
    """Save `entry` as a blackout or commitment; return its start date and a flash message."""
    is_deal = entry.kind in ("exclusivity", "deal")
    if not entry.starts_on or (is_deal and not entry.ends_on):
        raise InvalidError("Choose the first day and the last day.")
    starts_on, ends_on = parse_date(entry.starts_on), parse_date(entry.ends_on or entry.starts_on)
    if entry.kind == "blackout":
        await client.write(calendar.add_blackouts, [Blackout(starts_on=starts_on, ends_on=ends_on)])
        return starts_on, f"Blackout added {describe_period(starts_on, ends_on)}."
    new_commitment = NewCommitment(
        kind="deal" if is_deal else "busy",
        starts_on=starts_on,
        ends_on=ends_on,
        category=(entry.category or None) if is_deal else None,
        exclusive=entry.kind == "exclusivity",
        brand=entry.brand or None,
    )
    result = await client.write(calendar.add_commitment, new_commitment)
    if result.clashes:
        return starts_on, f"Added, but it clashes with: {describe_commitment(result.clashes[0])}."
    return starts_on, f"Added: {describe_commitment(result.held.commitment)}."


@router.post("/blackouts/remove")
async def remove_blackout(client: CurrentClient, form: Annotated[BlackoutForm, Form()]) -> Response:
    await client.write(calendar.remove_blackout, Blackout(**dict(form)))
    return redirect_to("/dashboard/calendar", "Blackout removed.")


@router.post("/commitments/{commitment_id}/remove")
async def remove_commitment(client: CurrentClient, commitment_id: str) -> Response:
    commitment = await client.write(calendar.remove_commitment, commitment_id)
    return redirect_to("/dashboard/calendar", f"Removed: {describe_commitment(commitment)}.")
