"""Alembic's entry point. The `schema` module passes it an open connection."""

from typing import Any, Literal

import sqlalchemy as sa
from alembic import context

from zagent.store.core.schema import load_metadata


def _render_storage_type(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """Render a custom column type as its storage type, so that migrations do not import ours."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, sa.TypeDecorator) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=load_metadata(),
    render_as_batch=True,
    render_item=_render_storage_type,
)
context.run_migrations()
