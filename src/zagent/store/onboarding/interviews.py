"""Table and queries for the answers collected in onboarding rooms."""

from typing import Any

import sqlalchemy as sa

from zagent.domain.onboarding.interviews import Answers, Interview
from zagent.store.core.columns import ModelJson, define_column, define_foreign_key, metadata
from zagent.store.core.rows import RowMapper
from zagent.store.core.transaction import Transaction
from zagent.store.rooms import rooms

interviews = RowMapper(
    sa.Table(
        "interviews",
        metadata,
        define_foreign_key("room_id", "rooms", primary_key=True),
        define_column("role"),
        define_column("answers", ModelJson(Answers)),
        define_column("revision", sa.Integer),
        define_column("confirmed", sa.Boolean),
    ),
    Interview,
)


def find_latest_interview(tx: Transaction, account_id: str, role: str) -> Interview | None:
    """Return the account's newest interview for `role`, preferring an unconfirmed one."""
    query = (
        interviews.select.join(rooms.table)
        .where(rooms.c.host_id == account_id, rooms.c.kind == "onboarding")
        .where(interviews.c.role == role)
        .order_by(interviews.c.confirmed, rooms.c.id.desc())
    )
    return interviews.fetch_first(tx, query.limit(1))


def load_interview_worksheet(tx: Transaction, room_id: str) -> dict[str, Any]:
    """Return the answers for the interviewer's prompt; empty for an operator-created room."""
    interview = interviews.get(tx, room_id)
    if interview is None:
        return {}
    return {
        "joining_as": interview.role,
        "confirmed": interview.confirmed,
        **interview.answers.to_json(),
    }


def update_interview_answers(tx: Transaction, interview: Interview, answers: Answers) -> None:
    """Store changed `answers` as a new, unconfirmed revision of `interview`."""
    if answers != interview.answers:
        changes = {"answers": answers, "revision": interview.revision + 1, "confirmed": False}
        interviews.update(tx, interview, **changes)
