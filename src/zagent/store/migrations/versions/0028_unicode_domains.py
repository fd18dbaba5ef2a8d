"""Store `xn--` domains in Unicode, the form in which addresses are compared."""

import sqlalchemy as sa
from alembic import op

from zagent.domain.core.email_addresses import normalize_address

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    _normalize_addresses("users", "email", unique_within=())
    _normalize_addresses("room_participants", "email", unique_within=("room_id",))
    _normalize_addresses("email_aliases", "address", unique_within=("user_id",))
    for table_name, key_names in (
        ("leads", ("id",)),
        ("mail_threads", ("room_id", "side", "user_id")),
    ):
        _normalize_addresses(table_name, "address")
        _normalize_cc_lists(table_name, key_names)


def _normalize_addresses(
    table_name: str, column_name: str, unique_within: tuple[str, ...] | None = None
) -> None:
    """Skip rows whose new value exists already among those with equal `unique_within` columns."""
    table = sa.table(table_name, *map(sa.column, (column_name, *(unique_within or ()))))
    column, other = table.c[column_name], table.alias("other")
    query = sa.select(column).where(column.like("%xn--%")).distinct()
    for address in op.get_bind().scalars(query).all():
        new_address = normalize_address(address)
        update = table.update().where(column == address).values({column_name: new_address})
        if unique_within is not None:
            same_scope = (other.c[name] == table.c[name] for name in unique_within)
            update = update.where(
                ~sa.exists().where(other.c[column_name] == new_address, *same_scope)
            )
        op.execute(update)


def _normalize_cc_lists(table_name: str, key_names: tuple[str, ...]) -> None:
    table = sa.table(table_name, sa.column("cc", sa.JSON), *map(sa.column, key_names))
    query = sa.select(table).where(sa.cast(table.c.cc, sa.Text).like("%xn--%"))
    for row in op.get_bind().execute(query).mappings().all():
        op.execute(
            table.update()
            .where(*(table.c[name] == row[name] for name in key_names))
            .values(cc=list(dict.fromkeys(map(normalize_address, row["cc"]))))
        )
