"""The bytes of received emails, stored once however many rooms received them.

A trigger deletes them with the last `mail_originals` row that references them, so that every path
that deletes a room or an account erases them. A migration that rebuilds `mail_originals` on SQLite
must create the trigger again.
"""

from hashlib import sha256

import sqlalchemy as sa

from zagent.store.core.columns import define_column, define_primary_key, metadata
from zagent.store.core.rows import build_upsert
from zagent.store.core.transaction import Transaction

mail_contents = sa.Table(
    "mail_contents", metadata, define_primary_key(), define_column("packed", sa.LargeBinary)
)

_DELETE_UNREFERENCED = (
    "DELETE FROM mail_contents WHERE id = OLD.content_id AND NOT EXISTS "
    "(SELECT 1 FROM mail_originals WHERE content_id = OLD.content_id);"
)
_TRIGGER = "CREATE TRIGGER delete_mail_content AFTER DELETE ON mail_originals FOR EACH ROW"
_TRIGGER_STATEMENTS = {
    "sqlite": [f"{_TRIGGER} BEGIN {_DELETE_UNREFERENCED} END"],
    # The row lock orders the check after a concurrent insertion or deletion of a reference.
    "postgresql": [
        "CREATE OR REPLACE FUNCTION delete_mail_content() RETURNS trigger LANGUAGE plpgsql AS $$ "
        "BEGIN PERFORM 1 FROM mail_contents WHERE id = OLD.content_id FOR UPDATE; "
        f"{_DELETE_UNREFERENCED} RETURN NULL; END $$",
        f"{_TRIGGER} EXECUTE FUNCTION delete_mail_content()",
    ],
}


def create_deletion_trigger(_: object, connection: sa.Connection, **__: object) -> None:
    """Create the trigger. It has the signature of SQLAlchemy's `after_create` listener."""
    for statement in _TRIGGER_STATEMENTS[connection.dialect.name]:
        connection.exec_driver_sql(statement)


def save_content(tx: Transaction, compressed_email: bytes) -> str:
    """Store `compressed_email` unless it is stored already, and return its id."""
    cache_key = (mail_contents.name, compressed_email)
    content_id: str = tx.cache.get(cache_key) or sha256(compressed_email).hexdigest()
    tx.cache[cache_key] = content_id
    query = sa.select(mail_contents.c.id).where(mail_contents.c.id == content_id)
    if not tx.execute(query.with_for_update()).rows:
        insert = build_upsert(tx.is_postgres, mail_contents).on_conflict_do_nothing()
        tx.execute(insert, id=content_id, packed=compressed_email)
    return content_id
