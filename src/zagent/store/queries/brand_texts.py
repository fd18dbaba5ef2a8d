"""The text that the visitor side has supplied in each room's current deal."""

from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from zagent.store.assets import assets
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import messages, rooms

_IDS = sa.bindparam("ids", expanding=True, type_=sa.String)
_MESSAGES = (
    sa.select(messages.c.room_id, messages.c.kind, messages.c.text, messages.c.data)
    .join(rooms.table, rooms.c.id == messages.c.room_id)
    .where(messages.c.room_id.in_(_IDS), messages.c.side == "visitor")
    .where(messages.c.seq > rooms.c.deal_start, messages.c.kind != "own_words")
    .where((messages.c.author == "person") | (messages.c.kind == "verdict"))
)
_ASSETS = (
    sa.select(assets.c.room_id, assets.c.name, assets.c.summary)
    .join(rooms.table, rooms.c.id == assets.c.room_id)
    .where(assets.c.room_id.in_(_IDS), assets.c.side == "visitor")
    .where(assets.c.seq > rooms.c.deal_start, ~assets.c.from_host)
)


def load_brand_texts(tx: Transaction, room_ids: Collection[str]) -> dict[str, list[str]]:
    """Map room ids to messages, quoted email, earlier clients, and file names and summaries."""
    texts: dict[str, list[str]] = defaultdict(list)
    if not room_ids:
        return texts
    for room_id, kind, text, data in tx.execute(_MESSAGES, ids=list(room_ids)).rows:
        if kind == "verdict":
            texts[room_id].append((data.get("terms") or {}).get("client_name", ""))
        else:
            texts[room_id] += text, data.get("set_apart", "")
    for room_id, name, summary in tx.execute(_ASSETS, ids=list(room_ids)).rows:
        texts[room_id].append(name)
        if summary:
            texts[room_id] += summary.what, summary.purpose
    return texts
