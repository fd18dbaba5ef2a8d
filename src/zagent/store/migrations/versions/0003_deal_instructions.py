"""Store the talent's instructions with each room, starting from its counters and declines."""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_rooms = sa.table("rooms", *map(sa.column, ("id", "deal_start", "instructions")))
_decisions = sa.table(
    "decisions",
    *map(sa.column, ("id", "room_id", "side", "kind", "answer", "terms")),
    sa.column("data", sa.JSON),
)


def upgrade() -> None:
    op.add_column(
        "rooms", sa.Column("instructions", sa.Text(), nullable=False, server_default="{}")
    )
    connection = op.get_bind()
    query = (
        sa.select(_decisions, _rooms.c.deal_start)
        .where(_decisions.c.room_id == _rooms.c.id, _decisions.c.terms.is_not(None))
        .order_by(_decisions.c.id)
    )
    instructions_by_room: dict[str, dict[str, Any]] = defaultdict(lambda: {"declined": []})
    for decision in connection.execute(query):
        if (decision.data.get("seq") or 0) <= decision.deal_start:
            continue
        instructions = instructions_by_room[decision.room_id]
        terms = json.loads(decision.terms)
        # The talent's counter is stored as a decision for the brand.
        is_counter = decision.side == "visitor"
        has_minimum = "counter" in instructions or instructions["declined"]
        if is_counter or (decision.answer == "accept" and has_minimum):
            instructions |= {"counter": terms, "declined": []}
        elif decision.answer == "decline":
            instructions["declined"].append(terms)
    for room_id, instructions in instructions_by_room.items():
        update = _rooms.update().where(_rooms.c.id == room_id)
        connection.execute(update.values(instructions=json.dumps(instructions)))
