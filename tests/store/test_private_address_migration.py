import sqlalchemy as sa
from alembic import command

from tests.support.stored_rows import insert_row
from zagent.settings import Settings
from zagent.store.core.database import create_database_engine
from zagent.store.core.schema import build_alembic_config


def test_only_a_sole_member_keeps_the_accounts_private_address(tmp_path, database_url):
    engine = create_database_engine(Settings(data_dir=tmp_path, database_url=database_url))
    with engine.begin() as connection:
        command.upgrade(build_alembic_config(connection), "0023")
        for account_id, user_ids in {"solo": ["mara"], "shared": ["dana", "sam"]}.items():
            insert_row(connection, "accounts", id=account_id, handle=account_id, role="talent")
            insert_row(connection, "channel_settings", id=account_id, private_token=account_id)
            for user_id in user_ids:
                insert_row(connection, "users", id=user_id)
                insert_row(connection, "memberships", account_id=account_id, user_id=user_id)

        command.upgrade(build_alembic_config(connection), "0024")

        rows = connection.execute(sa.text("SELECT user_id, token FROM private_addresses")).all()
    engine.dispose()

    assert rows == [("mara", "solo")]
