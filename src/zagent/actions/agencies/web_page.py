"""Extracts a roster CSV from a public web page with a model.

Importing the CSV is a separate step.
"""

import asyncio
import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from zagent.actions.agencies.members import authorize_agency
from zagent.actions.assets.links import FETCH_TIMEOUT_SECONDS, fetch_page_content
from zagent.actions.core import rate_limits
from zagent.actions.core.authorization import Actor
from zagent.actions.core.container import Services
from zagent.actions.core.run_recording import record_run
from zagent.actions.core.spending import charge_runs, has_model_budget
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError
from zagent.agents.profile_importer import PeopleOnPage, extract_people
from zagent.domain.core.errors import (
    InvalidError,
    RateLimitedError,
    TransientError,
    UnavailableError,
)
from zagent.domain.imports.roster_matching import normalize_name
from zagent.gateways.pages import UnreadablePageError
from zagent.store.core.transaction import Transaction

ROLE = "profile_importer"
MAX_PAGE_CHARS = 100_000
_MAX_PAGES_PER_HOUR = 60


@dataclass(frozen=True)
class ExtractedRoster:
    csv: str
    notes: list[str]
    """Warnings about what `csv` omits."""


async def extract_roster_from_url(
    services: Services, get_actor: Callable[[Transaction], Actor], url: str
) -> ExtractedRoster:
    def authorize_extraction(tx: Transaction) -> tuple[str, ModelCaller]:
        agency = authorize_agency(tx, get_actor(tx))
        caller = services.models.resolve_model(ROLE)
        if caller is None:
            raise UnavailableError(
                "Reading a page needs a model, and this server has none. Import a spreadsheet, "
                "or add talent by hand.",
                code="no_model",
            )
        if not has_model_budget(tx, agency.id):
            raise RateLimitedError("Today's budget for models is used up. Try again tomorrow.")
        rate_limits.consume_rate_limit(
            tx, f"roster-pages:{agency.id}", _MAX_PAGES_PER_HOUR, "hour", "pages"
        )
        return agency.id, caller

    agency_id, caller = await services.db.write(authorize_extraction)
    text = await _fetch_page_text(url)
    try:
        extraction = await extract_people(caller, text[:MAX_PAGE_CHARS])
    except ModelError:
        extraction = None
    await services.db.write(_record_and_charge_runs, agency_id, caller)
    if extraction is None:
        raise UnavailableError(
            "The model gave no usable answer. Try again, or import a spreadsheet."
        )
    return _build_roster_csv(extraction, text)


async def _fetch_page_text(url: str) -> str:
    # The import is slow enough to stall other requests, so it runs off the event loop.
    await asyncio.to_thread(import_module, "pydantic_ai.models")
    try:
        async with asyncio.timeout(FETCH_TIMEOUT_SECONDS):
            page, _ = await fetch_page_content(url if "://" in url else f"https://{url}")
    except (UnreadablePageError, TransientError, TimeoutError) as error:
        raise InvalidError(str(error) or "The site did not answer in time.") from None
    if page.error or not page.text:
        raise InvalidError(page.error or "The page has no text to read.")
    return page.text


def _record_and_charge_runs(tx: Transaction, agency_id: str, caller: ModelCaller) -> None:
    for run in caller.runs:
        record_run(tx, None, None, run)
    charge_runs(tx, agency_id, caller.runs)


def _build_roster_csv(extraction: PeopleOnPage, text: str) -> ExtractedRoster:
    """Build a CSV of the extracted people whose names occur in `text`.

    Email addresses are omitted: a published address often belongs to a booking office, which could
    then claim the account.
    """
    normalized_text = normalize_name(text)
    people = [
        person
        for person in extraction.people
        if person.name and normalize_name(person.name) in normalized_text
    ]
    if not people:
        raise InvalidError(
            "No talent was found on that page. Try the page that lists them by name."
        )
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_ALL)
    writer.writerow(("Name", "Bio", "Site"))
    for person in people:
        is_site_on_page = (
            normalize_name(person.site).rpartition("://")[2].rstrip("/") in normalized_text
        )
        # The importer reads "-" as empty. It keeps a name-only row from being parsed as a heading.
        writer.writerow((person.name, person.bio or "-", person.site if is_site_on_page else ""))
    notes = []
    if unverified_count := len(extraction.people) - len(people):
        notes.append(f"Left out, because the page does not have their names: {unverified_count}.")
    if extraction.more or len(text) > MAX_PAGE_CHARS:
        notes.append("The page is long, and only its first part was read.")
    return ExtractedRoster(output.getvalue(), notes)
