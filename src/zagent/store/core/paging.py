"""Offset pagination. There is no total count, which would cost as much as reading every row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from zagent.store.core.transaction import Transaction

PAGE_SIZE = 25


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    number: int
    has_more: bool

    def with_items[U](self, items: Iterable[U]) -> Page[U]:
        return Page(list(items), self.number, self.has_more)


def paginate_query(
    tx: Transaction,
    query: sa.Select[Any] | sa.CompoundSelect[Any],
    page_number: int,
    page_size: int = PAGE_SIZE,
) -> Page[Any]:
    """Return one page of `query`, whose ordering must have no ties. `page_number` starts at 1."""
    rows = list(tx.execute(query.limit(page_size + 1).offset((page_number - 1) * page_size)))
    return Page(list(rows[:page_size]), page_number, len(rows) > page_size)


def paginate_list[T](items: list[T], page_number: int, page_size: int = PAGE_SIZE) -> Page[T]:
    end_index = page_number * page_size
    return Page(items[end_index - page_size : end_index], page_number, len(items) > end_index)
