"""Stored accounts become users, and their tokens, sessions and pending links keep working."""

from datetime import timedelta

import sqlalchemy as sa
from alembic import command

from tests.support.harness import START_TIME, ApiClient, AppHarness
from zagent.actions.accounts.authentication import consume_sign_in_link
from zagent.actions.accounts.credentials import hash_secret
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import build_alembic_config


def build_account_row(handle, role, is_claimed=True):
    return {
        "id": f"ac_{handle}",
        "handle": handle,
        "name": handle.title(),
        "role": role,
        "email": f"{handle}@example.com",
        "profile": "{}",
        "desk_secret": "secret",
        "created_at": START_TIME,
        "is_demo": False,
        "claimed": is_claimed,
        "auto_release": False,
        "mandate_version": 0,
        "memory_version": 0,
        "is_published": True,
    }


def build_credential_row(kind, handle, has_account=True):
    return {
        "hash": hash_secret(f"{kind}-{handle}"),
        "kind": kind,
        "scope": "full",
        "label": "",
        "account_id": f"ac_{handle}" if has_account else None,
        "data": {"email": f"{handle}@example.com", "name": "New", "role": "brand"},
        "created_at": START_TIME,
        "expires_at": START_TIME + timedelta(minutes=30),
    }


def seed_format_0005(connection):
    command.upgrade(build_alembic_config(connection), "0005")
    roster_key = {"agency_id": "ac_north", "talent_id": "ac_mara"}
    permissions = {"can_approve": False, "can_loosen": False}
    rows_by_table = {
        "accounts": [
            build_account_row("north", "agency"),
            build_account_row("mara", "talent", is_claimed=False),
        ],
        "grants": [{**roster_key, **permissions, "status": "active", "created_at": START_TIME}],
        "roster_entries": [{**roster_key, "imported": {}, "made_account": True}],
        "credentials": [
            *(build_credential_row(kind, "north") for kind in ("token", "session", "link")),
            build_credential_row("link", "mara"),
            build_credential_row("link", "newcomer", has_account=False),
        ],
    }
    for name, rows in rows_by_table.items():
        connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows)


def test_every_stored_credential_works_and_names_its_user(tmp_path, database_url):
    engine = create_database_engine(Settings(data_dir=tmp_path, database_url=database_url))
    with engine.begin() as connection:
        seed_format_0005(connection)
    engine.dispose()

    with AppHarness(tmp_path, database_url=database_url) as harness:
        agency = ApiClient(harness, "token-north")
        assert agency.get("/roster/mara")["email"] == "mara@example.com"
        assert [member["role"] for member in agency.get("/members")["members"]] == ["owner"]
        link_sessions = (
            harness.write(consume_sign_in_link, f"link-{handle}").session
            for handle in ("north", "mara", "newcomer")
        )
        callers = [
            ApiClient(harness, secret).get("/me")
            for secret in ("token-north", "session-north", *link_sessions)
        ]

    assert [(caller["handle"], caller["user"]["email"]) for caller in callers] == [
        *[("north", "north@example.com")] * 3,
        ("mara", "mara@example.com"),
        ("new", "newcomer@example.com"),
    ]
