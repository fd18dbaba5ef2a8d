"""Fetches the links in a message into assets, concurrently and with a timeout."""

import asyncio
import time
from dataclasses import replace
from importlib import import_module

from zagent.actions.assets.sharing import process_sent_asset
from zagent.actions.assets.storage import discard_upload, store_upload_bytes
from zagent.actions.assets.uploads import parse_file, populate_asset
from zagent.actions.core.container import Services
from zagent.actions.core.jobs import ReadLinks
from zagent.actions.core.run_recording import record_run
from zagent.actions.core.spending import charge_runs, has_pane_model_budget
from zagent.domain.assets.assets import Asset, Upload
from zagent.domain.core.errors import PermanentError, UnavailableError
from zagent.domain.core.runs import Run
from zagent.domain.core.values import Side, sanitize_text
from zagent.gateways.pages import check_public_url, fetch_page
from zagent.store import assets, rooms
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
lazy from zagent.agents.url_context import read_with_url_context

FETCH_TIMEOUT_SECONDS = 15.0
MAX_PAGE_BYTES = 10_000_000


async def fetch_pending_links(services: Services, room_id: str, side: Side) -> None:
    """Fetch every unread link in the pane and store the results. Idempotent."""

    def load_pending_links(tx: Transaction) -> tuple[list[Asset], str | None]:
        model = tx.settings.model_url_context
        is_within_budget = model and has_pane_model_budget(tx, rooms.lock_room(tx, room_id), side)
        link_assets = assets.list_pending_link_assets(tx, room_id, side)
        return link_assets, model if is_within_budget else None

    pending_links, model = await services.db.read(load_pending_links)
    # The import is slow enough to stall other turns, so it runs off the event loop.
    await asyncio.to_thread(import_module, "pydantic_ai.models")
    runs: list[Run] = []
    uploads = await asyncio.gather(
        *(_fetch_link(services, link.url or "", model, runs) for link in pending_links)
    )
    await services.db.write(
        _save_fetched_links, room_id, side, list(zip(pending_links, uploads, strict=True)), runs
    )


async def run_fetch_links_job(services: Services, job: ReadLinks, job_row: JobRow) -> None:
    await fetch_pending_links(services, job.room_id, job.side)


def abandon_pending_links(tx: Transaction, room_id: str, side: Side) -> None:
    """Mark the pane's unread links as unreadable."""
    results = [
        (link, Upload(link.url or "", error="The page could not be read."))
        for link in assets.list_pending_link_assets(tx, room_id, side)
    ]
    _save_fetched_links(tx, room_id, side, results, [])


async def _fetch_link(services: Services, url: str, model: str | None, runs: list[Run]) -> Upload:
    """Fetch `url` through `model`, falling back to HTTP. Return a failure in `Upload.error`."""
    try:
        async with asyncio.timeout(FETCH_TIMEOUT_SECONDS):
            model_upload = await _fetch_with_model(model, url, runs) if model else None
            return model_upload or await _fetch_directly(services, url)
    except TimeoutError:
        error_message = "The site did not answer in time."
    except (PermanentError, UnavailableError) as error:
        error_message = str(error)
    return Upload(url, error=error_message)


async def _fetch_with_model(model: str, url: str, runs: list[Run]) -> Upload | None:
    """Read `url` with the model's URL context tool, and append the call to `runs`."""

    await check_public_url(url)
    start_time = time.perf_counter()
    response = await read_with_url_context(model, url, FETCH_TIMEOUT_SECONDS * 0.6)
    run = Run("url_context", model, "refused", {"fresh": url})
    run.elapsed_ms = (time.perf_counter() - start_time) * 1000
    runs.append(run)
    if response is None:
        return None
    run.outcome, run.output, run.cost_usd = "ok", {"text": response.text}, response.cost_usd
    run.input_tokens, run.output_tokens = response.input_tokens, response.output_tokens
    return Upload(url, len(response.text.encode()), "text/plain", response.text.strip())


async def _fetch_directly(services: Services, url: str) -> Upload:
    upload, data = await fetch_page_content(url)
    return (
        await store_upload_bytes(services, upload, data)
        if upload.native and not upload.error
        else upload
    )


async def fetch_page_content(url: str) -> tuple[Upload, bytes]:
    """Download `url`, and return its parsed content and its bytes."""
    page = await fetch_page(url, timeout_seconds=FETCH_TIMEOUT_SECONDS, max_bytes=MAX_PAGE_BYTES)
    data = page.data
    if page.charset and page.media_type.startswith("text/"):
        data = _convert_to_utf8(data, page.charset)
    upload = await parse_file("page", data, page.media_type)
    if upload.error:
        upload = replace(upload, error=upload.error.replace("“page”", "The page", 1))
    return upload, data


def _convert_to_utf8(data: bytes, charset: str) -> bytes:
    """Re-encode `data` as UTF-8 with a BOM, which overrides any charset declared in the markup."""
    try:
        return sanitize_text(data.decode(charset)).removeprefix("\ufeff").encode("utf-8-sig")
    except LookupError, ValueError:
        return data


def _save_fetched_links(
    tx: Transaction, room_id: str, side: Side, results: list[tuple[Asset, Upload]], runs: list[Run]
) -> None:
    room = rooms.lock_room(tx, room_id)
    for run in runs:
        record_run(tx, room, side, run)
    charge_runs(tx, room.get_account_id(side), runs)
    for link, upload in results:
        asset = assets.assets.get_or_raise(tx, link.id)
        if asset.status == "reading":
            process_sent_asset(tx, room, populate_asset(tx, asset, upload))
        else:
            discard_upload(tx, upload)
