"""Attaches assets to messages, and copies the talent's files to the brand's pane."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from zagent.actions.assets.uploads import (
    consume_upload_quota,
    create_pending_asset,
    get_daily_upload_limit,
    populate_asset,
)
from zagent.actions.core.events import AssetReady, emit_event
from zagent.actions.core.jobs import ReadLinks, SummarizeAsset
from zagent.actions.core.model_selection import has_model, is_persona_enabled
from zagent.actions.core.notifications import append_receipt
from zagent.actions.core.rate_limits import consume_rate_limit
from zagent.domain.accounts.attribution import Attribution
from zagent.domain.assets.assets import (
    KEPT_FILE_NOTE,
    MAX_NAME_CHARS,
    MAX_PER_MESSAGE,
    Asset,
    Upload,
    format_attachment_line,
)
from zagent.domain.core.errors import InvalidError, NotFoundError, RateLimitedError
from zagent.domain.core.values import Side
from zagent.domain.deals.drafts import Draft
from zagent.domain.rooms.message_data import AttachmentFields, PersonData
from zagent.domain.rooms.rooms import Message, Room
from zagent.store import rooms
from zagent.store.assets import AssetText, assets, get_asset_text, texts
from zagent.store.core import jobs
from zagent.store.core.columns import generate_id
from zagent.store.core.transaction import Transaction
lazy from zagent.actions.assets.storage import discard_upload
lazy from zagent.gateways.pages import MAX_URL_LENGTH, find_links

MAX_LINKS_PER_MESSAGE = 3
_MAX_SCANNED_LINKS = 20


def append_chat_message(
    tx: Transaction,
    room: Room,
    side: Side,
    text: str,
    data: PersonData,
    asset_ids: Sequence[str] = (),
    uploads: Sequence[Upload] = (),
    *,
    attribution: Attribution | None = None,
) -> Message:
    """Append a user's chat message, with its files and an asset for each link in `text`."""
    files = [_get_pane_file(tx, room, side, asset_id) for asset_id in dict.fromkeys(asset_ids)]
    files += [
        _create_upload_asset(tx, room, side, upload, index) for index, upload in enumerate(uploads)
    ]
    # Omit the file names: message text is trusted as its author's, and a third party may have
    # chosen a name.
    message_text = text or ("Shared a file." if len(files) == 1 else f"Shared {len(files)} files.")
    data = {**data, **_serialize_attachments(files)}
    message = rooms.append_pane_message(
        tx, room.id, side, "person", "chat", message_text, data, attribution=attribution
    )
    # A lead's links are in the brand's email, which is forwarded below the talent's note.
    link_source_text = f"{text}\n{data['set_apart']}" if "lead" in data else text
    links = (
        []
        if room.tape
        else [
            _create_link_asset(tx, room, side, url)
            for url in _extract_external_links(tx, link_source_text)
        ]
    )
    for asset in (*files, *links):
        is_new = asset.number is None
        _attach_to_message(tx, room, asset, message.seq)
        if not is_new:
            emit_event(tx, AssetReady(room))
        elif asset.status != "reading":
            process_sent_asset(tx, room, asset)
    if links and not is_persona_enabled(tx, room, side):  # Otherwise the reply job fetches them.
        jobs.enqueue_job(tx, ReadLinks(room.id, side))
    return message


def process_sent_asset(tx: Transaction, room: Room, asset: Asset) -> None:
    """Report the read error of a sent asset, or enqueue its summary or the contract comparison."""
    if asset.error:
        prefix = f"{asset.name} could not be read. " if asset.url else "Not read: "
        if not asset.from_host:
            text = prefix + asset.error + (f" {KEPT_FILE_NOTE}" if asset.downloadable else "")
            append_receipt(tx, room.id, asset.side, text, failed_asset=asset.id)
    elif has_model(tx, room):
        jobs.enqueue_job(tx, SummarizeAsset(room.id, asset.id))
        return
    emit_event(tx, AssetReady(room))


def _extract_external_links(tx: Transaction, text: str) -> list[str]:
    if "://" not in text and "www." not in text.lower():
        return []
    own_url_prefix = f"{tx.settings.public_url}/"
    urls = find_links(text, _MAX_SCANNED_LINKS)
    return [url for url in urls if not f"{url}/".startswith(own_url_prefix)][:MAX_LINKS_PER_MESSAGE]


def _create_link_asset(tx: Transaction, room: Room, side: Side, url: str) -> Asset:
    """Create an asset for `url`. It is marked as failed if the daily link limit is exceeded."""
    name = url if len(url) <= MAX_NAME_CHARS else f"{url[: MAX_NAME_CHARS - 1]}…"
    asset = create_pending_asset(tx, room, side, name, url[: MAX_URL_LENGTH + 1])
    try:
        daily_limit = MAX_LINKS_PER_MESSAGE * get_daily_upload_limit(tx, room, side)
        consume_rate_limit(tx, f"links:{room.get_account_id(side)}", daily_limit, "day", "links")
    except RateLimitedError as error:
        populate_asset(tx, asset, Upload(name, error=error.detail))
    return asset


def _get_pane_file(tx: Transaction, room: Room, side: Side, asset_id: str) -> Asset:
    """Return the uploaded file `asset_id`, or raise `NotFoundError` if it is not in this pane."""
    asset = assets.get(tx, asset_id)
    if asset is None or (asset.room_id, asset.side) != (room.id, side) or asset.url:
        raise NotFoundError("asset")
    return asset


def _create_upload_asset(
    tx: Transaction, room: Room, side: Side, upload: Upload, index: int
) -> Asset:
    """Create an asset from `upload`. Exceeding a file limit fails the asset but not its message."""
    try:
        if index >= MAX_PER_MESSAGE:
            raise RateLimitedError(
                f"A message can carry {MAX_PER_MESSAGE} files. Send it in another."
            )
        consume_upload_quota(tx, room, side, upload.size)
    except RateLimitedError as error:
        discard_upload(tx, upload)
        upload = Upload(upload.name, error=f"“{upload.name}” was not kept. {error.detail}")
    return populate_asset(tx, create_pending_asset(tx, room, side, upload.name), upload)


def _attach_to_message(tx: Transaction, room: Room, asset: Asset, seq: int) -> None:
    """Link `asset` to message `seq`, and assign its number in the pane if it has none."""
    number = asset.number
    if number is None:
        pane = rooms.get_pane(tx, room.id, asset.side)
        number = rooms.panes.update(tx, pane, asset_count=pane.asset_count + 1).asset_count
    assets.update(tx, asset, number=number, seq=seq, deal=room.deal_start)


def _serialize_attachments(files: Sequence[Asset]) -> AttachmentFields:
    return {"assets": [{"id": file.id, "name": file.name} for file in files]} if files else {}


def build_attachment_data(tx: Transaction, asset_ids: Sequence[str]) -> AttachmentFields:
    """Return the entry of `Message.data` that lists `asset_ids`."""
    return _serialize_attachments([assets.get_or_raise(tx, asset_id) for asset_id in asset_ids])


def list_forwardable_files(tx: Transaction, message: Message) -> list[Asset]:
    """Return the files of `message` whose bytes are stored."""
    attached_assets = (
        assets.get_or_raise(tx, attachment["id"]) for attachment in message.data.get("assets", ())
    )
    return [asset for asset in attached_assets if asset.media_key]


def resolve_attachment_label(
    available_assets: Sequence[Asset], side: Side, label: str | None
) -> list[Asset]:
    """Return the file with `label` as a one-item list, or an empty list if there is no label."""
    if not label:
        return []
    for asset in available_assets:
        if asset.label == label and asset.side == side and asset.media_key and not asset.url:
            return [asset]
    raise InvalidError("The agent tried to attach a file that you have not shared here.")


def append_attachment_lines(text: str, files: Sequence[Asset]) -> str:
    return "\n\n".join([text, *map(format_attachment_line, files)])


def copy_draft_files_to_visitor(
    tx: Transaction, room: Room, draft: Draft, final_text: str
) -> list[str]:
    """Copy a released draft's files to the visitor's pane, and return the ids of the copies.

    A file whose attachment line is missing from `final_text` is skipped. Each copy is summarized
    again, because the original summary was written with the host's private context.
    """
    files = [assets.get_or_raise(tx, asset_id) for asset_id in draft.asset_ids]
    copies = []
    # If two files share a name, a deleted line is ambiguous, so both are skipped.
    deleted_lines = Counter(map(format_attachment_line, files)) - Counter(
        map(str.strip, final_text.splitlines())
    )
    for original in files:
        if format_attachment_line(original) in deleted_lines:
            continue
        copies.append(copy_file_to_visitor(tx, room, replace(original, from_host=True)))
    return copies


def share_host_uploads(tx: Transaction, room: Room, uploads: Sequence[Upload]) -> AttachmentFields:
    """Attach `uploads`, which the host side emailed to the brand, to each pane's next message."""
    copy_ids = []
    for index, upload in enumerate(uploads):
        original = _create_upload_asset(tx, room, "host", upload, index)
        _attach_to_message(tx, room, original, rooms.get_pane(tx, room.id, "host").seq + 1)
        if original.media_key:
            copy_ids.append(copy_file_to_visitor(tx, room, replace(original, from_host=True)))
    return build_attachment_data(tx, copy_ids)


def copy_file_to_visitor(tx: Transaction, room: Room, original: Asset) -> str:
    """Attach a copy of `original` to the next message of the visitor's pane, and return its id."""
    copy = replace(
        original, id=generate_id("as"), room_id=room.id, side="visitor", created_at=tx.now
    )
    copy.number = copy.summary = None
    assets.insert(tx, copy)
    texts.insert(tx, AssetText(copy.id, get_asset_text(tx, original.id)))
    _attach_to_message(tx, room, copy, rooms.get_pane(tx, room.id, "visitor").seq + 1)
    if not copy.error or copy.from_host:  # A read error's receipt would take the message's `seq`.
        process_sent_asset(tx, room, copy)
    return copy.id
