"""Passes assets to models: as attachments to a turn, through `read_asset`, and for summaries."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from zagent.actions.assets.storage import load_asset_bytes
from zagent.actions.core.container import Services
from zagent.actions.core.events import AssetReady, emit_event
from zagent.actions.core.jobs import SummarizeAsset
from zagent.actions.core.model_selection import select_model
from zagent.actions.core.run_recording import record_caller_runs
from zagent.agents.asset_tools import ReadAsset
from zagent.agents.caller import ModelCaller
from zagent.agents.calls import File, ModelError
from zagent.agents.grounding import render_block
from zagent.domain.assets.assets import SCANNED_PAGE_MARKER, Asset, Summary
from zagent.domain.conversations.views import View
from zagent.domain.core.errors import InvalidError, NotFoundError, PermanentError, UnavailableError
from zagent.domain.rooms.rooms import Room
from zagent.store import assets, rooms
from zagent.store.conversations.records import load_view
from zagent.store.core.jobs import JobRow
from zagent.store.core.transaction import Transaction
lazy from zagent.agents import asset_readers
lazy from zagent.agents.asset_readers import AssetContent, serialize_file
lazy from zagent.gateways.documents import resize_image_for_model

MAX_TURN_ATTACHMENT_CHARS = 160_000
MAX_TURN_ATTACHMENT_BYTES = 14_000_000
MAX_QUESTIONS_PER_TURN = 4


async def _load_original_file(services: Services, asset: Asset) -> File | None:
    """Return the asset's file, or None if models reject its type or its bytes are unavailable."""

    if not asset.native:
        return None
    try:
        data, media_type = await load_asset_bytes(services, asset), asset.media_type
    except NotFoundError, PermanentError, UnavailableError:
        return None
    if asset.is_image:
        data, media_type = await asyncio.to_thread(resize_image_for_model, data, media_type)
    return File(media_type, data)


async def load_asset_content(services: Services, asset: Asset) -> AssetContent:
    text = await services.db.read(assets.get_asset_text, asset.id)
    return AssetContent(asset, text, await _load_original_file(services, asset))


def has_unread_links(view: View) -> bool:
    return any(asset.status == "reading" and asset.side == view.side for asset in view.assets)


async def load_turn_attachments(
    services: Services, view: View, *, include_originals: bool
) -> tuple[list[File], str]:
    """Return the original files and a text block for the assets of the unanswered messages.

    Retries pass `include_originals=False`, because a model without file input fails on every file.
    """
    new_assets = [
        asset
        for asset in view.assets
        if asset.side == view.side and asset.seq > view.answered_seq and asset.status == "ready"
    ]
    if not new_assets:
        return [], ""
    texts = await services.db.read(
        lambda tx: [assets.get_asset_text(tx, asset.id) for asset in new_assets]
    )
    files: list[File] = []
    lines = []
    char_limit = _calculate_max_min_share([len(text) for text in texts], MAX_TURN_ATTACHMENT_CHARS)
    for asset, text in zip(new_assets, texts, strict=True):
        # Text is cheaper and every model accepts it, so only images and scans go as originals.
        needs_original = include_originals and (not text or SCANNED_PAGE_MARKER in text)
        original = await _load_original_file(services, asset) if needs_original else None
        if (
            original
            and sum(len(file.data) for file in (*files, original)) > MAX_TURN_ATTACHMENT_BYTES
        ):
            original = None
        files += [original] if original else []
        lines.append(
            {
                "asset": asset.label,
                **serialize_file(AssetContent(asset, text, original), char_limit),
            }
        )
    return files, render_block("shared_files", lines)


def _calculate_max_min_share(lengths: list[int], budget: int) -> int:
    """Return the per-file length limit under a max-min fair allocation of `budget`."""
    for index, length in enumerate(sorted(lengths)):
        if length > (share := budget // (len(lengths) - index)):
            return share
        budget -= length
    return max(lengths)


def create_read_asset_handler(
    services: Services, view: View
) -> Callable[[ReadAsset], Awaitable[str]]:
    """Return the handler of the persona's `read_asset` tool for one turn."""
    remaining_question_count = MAX_QUESTIONS_PER_TURN

    async def handle_read_asset(call: ReadAsset) -> str:
        nonlocal remaining_question_count
        asset = next(
            (candidate for candidate in view.assets if candidate.label == call.asset), None
        )
        if asset is None:
            raise InvalidError("There is no such asset. Use a label from <assets>.")
        if asset.status != "ready":
            raise InvalidError("That asset could not be read. <assets> says why.")
        if (remaining_question_count := remaining_question_count - 1) < 0:
            raise InvalidError(
                f"You can ask {MAX_QUESTIONS_PER_TURN} questions about files in one turn."
            )
        return await _query_asset(services, view, asset, call.question)

    return handle_read_asset


async def _query_asset(services: Services, view: View, asset: Asset, question: str) -> str:
    """Answer `question` with the reader model, and verify the answer against the asset text."""

    def get_view_room(tx: Transaction) -> Room:
        return rooms.lock_room(tx, view.room_id)

    db, answer = services.db, None
    caller = await db.read(
        lambda tx: select_model(tx, services, get_view_room(tx), view.side, "asset_reader")
    )
    content = await load_asset_content(services, asset)
    if caller and (content.text or content.original):
        with suppress(ModelError):
            answer = await asset_readers.answer_question(caller, content, question)
        await db.write(lambda tx: record_caller_runs(tx, get_view_room(tx), view.side, caller))
    if answer is None or not answer.answer:
        raise InvalidError("The file could not be read just now. Say so, and do not guess.")
    verified_answer = await asyncio.to_thread(asset_readers.verify_answer, answer, content.text)
    return render_block("from_the_file", [verified_answer])


async def summarize_asset(services: Services, job: SummarizeAsset, job_row: JobRow) -> None:
    def load_summary_inputs(tx: Transaction) -> tuple[Asset, View, ModelCaller | None]:
        asset = assets.assets.get_or_raise(tx, job.asset_id)
        room = rooms.lock_room(tx, asset.room_id)
        caller = select_model(tx, services, room, asset.side, "asset_summariser")
        return asset, load_view(tx, room, asset.side), caller

    asset, view, caller = await services.db.read(load_summary_inputs)
    content, summary = await load_asset_content(services, asset), None
    if caller and (content.text or content.original):
        with suppress(ModelError):  # The persona can still query the file with `read_asset`.
            if notes := await asset_readers.summarize_asset(caller, content, view):
                summary = await asyncio.to_thread(asset_readers.verify_notes, notes, content.text)
                caller.runs[-1].output["dropped"] = len(notes.details) - len(summary.details)
    await services.worker.finish(job_row, _save_summary, asset, caller, summary)


def _save_summary(
    tx: Transaction, asset: Asset, caller: ModelCaller | None, summary: Summary | None
) -> None:
    room = rooms.lock_room(tx, asset.room_id)
    record_caller_runs(tx, room, asset.side, caller)
    assets.assets.update(tx, asset, summary=summary)
    if summary is None or summary.is_contract:
        emit_event(tx, AssetReady(room))
