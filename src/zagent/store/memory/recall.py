"""The inverted index behind Recall.

Native full-text search scores every match and ranks differently on SQLite and PostgreSQL. Reading
only the newest matches of each word has the same cost for any room size on both.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import batched, cycle, islice
from typing import Any, Literal

import sqlalchemy as sa

from zagent.domain.conversations.views import WINDOW_STEP
from zagent.domain.core.values import Side
from zagent.domain.memory.recall import (
    MAX_MATCHES_PER_TOKEN,
    Match,
    extract_search_tokens,
    rank_matches,
)
from zagent.store.core.columns import (
    define_column,
    define_foreign_key,
    define_primary_key,
    metadata,
)
from zagent.store.core.transaction import Transaction

DocumentKind = Literal["message", "leaf"]
IndexDocument = tuple[int, str, str]
"""A pane sequence number, a memory path (empty for a message) and the text."""

MAX_WORDS_PER_DOCUMENT = 300
_MAX_WORDS_PER_STATEMENT = 12

postings = sa.Table(
    "postings",
    metadata,
    define_foreign_key("room_id", "rooms", primary_key=True),
    define_primary_key("side"),
    define_primary_key("kind"),
    define_primary_key("word"),
    define_primary_key("seq", sa.Integer),
    define_primary_key("path"),
    # Bit `i` is set if the document at `seq + i` contains the word.
    define_column("seq_mask", sa.Integer, server_default="1"),
    sqlite_with_rowid=False,
)
_c = postings.c
_INSERT = postings.insert()


def _extract_words(text: str) -> list[str]:
    return extract_search_tokens(text)[:MAX_WORDS_PER_DOCUMENT]


@cache
def _build_insert_statement(row_count: int) -> sa.Executable:
    return postings.insert().values(
        [
            {column.name: sa.bindparam(f"{column.name}_{row_index}") for column in _c}
            for row_index in range(row_count)
        ]
    )


def index_documents(
    tx: Transaction,
    room_id: str,
    side: Side,
    kind: DocumentKind,
    documents: Iterable[IndexDocument],
) -> None:
    """Index `documents`. The messages of one window step share one posting for each word."""
    rows_by_key: dict[tuple[str, str, int], dict[str, Any]] = {}
    pane_values = {"room_id": room_id, "side": side, "kind": kind}
    for seq, path, text in sorted(documents):
        for word in _extract_words(text):
            key = word, path, (seq - 1) // WINDOW_STEP
            if row := rows_by_key.get(key):
                row["seq_mask"] |= 1 << (seq - row["seq"])
            else:
                rows_by_key[key] = dict(pane_values, word=word, seq=seq, path=path, seq_mask=1)
    rows = list(rows_by_key.values())
    if len(rows) > _MAX_WORDS_PER_STATEMENT:
        tx.execute_many(_INSERT, rows)
    elif rows:
        params = {f"{name}_{index}": row[name] for index, row in enumerate(rows) for name in row}
        tx.execute(_build_insert_statement(len(rows)), **params)


@cache
def _build_removal_statements() -> tuple[sa.Executable, sa.Executable]:
    """Return statements that delete a document's own postings, and clear its bit in shared ones."""
    seq = sa.bindparam("its_seq", type_=sa.Integer)
    bit = sa.literal_column("1", sa.Integer).bitwise_lshift(sa.Grouping(seq - _c.seq))
    conditions = (
        *(_c[name] == sa.bindparam(f"its_{name}") for name in ("room_id", "side", "kind", "path")),
        _c.word.in_([sa.bindparam(f"word_{index}") for index in range(_MAX_WORDS_PER_STATEMENT)]),
        _c.seq.between(seq - (WINDOW_STEP - 1), seq),
    )
    return (
        postings.delete().where(*conditions, _c.seq_mask == sa.Grouping(bit)),
        postings.update()
        .where(*conditions)
        .values(seq_mask=_c.seq_mask - sa.Grouping(_c.seq_mask.bitwise_and(sa.Grouping(bit)))),
    )


def remove_indexed_documents(
    tx: Transaction,
    room_id: str,
    side: Side,
    kind: DocumentKind,
    documents: Iterable[IndexDocument],
) -> None:
    delete_postings, clear_bit = _build_removal_statements()
    pane_params = {"its_room_id": room_id, "its_side": side, "its_kind": kind}
    for seq, path, text in documents:
        for words in batched(_extract_words(text), _MAX_WORDS_PER_STATEMENT, strict=False):
            # Repeating words fills the parameters, so one prepared statement serves every count.
            padded_words = enumerate(islice(cycle(words), _MAX_WORDS_PER_STATEMENT))
            params = {f"word_{index}": word for index, word in padded_words} | pane_params
            tx.execute(delete_postings, its_seq=seq, its_path=path, **params)
            if kind == "message":
                tx.execute(clear_bit, its_seq=seq, its_path=path, **params)


@cache
def _build_search_query(word_count: int) -> sa.Executable:
    pane_conditions = [_c[name] == sa.bindparam(name) for name in ("room_id", "side", "kind")]
    word_queries = (
        sa.select(_c.seq, _c.path, _c.word, _c.seq_mask)
        .where(
            *pane_conditions,
            _c.word == sa.bindparam(f"word_{word_index}"),
            _c.seq < sa.bindparam("before"),
        )
        .order_by(_c.seq.desc())
        .limit(MAX_MATCHES_PER_TOKEN)
        for word_index in range(word_count)
    )
    return sa.union_all(*(word_query.subquery().select() for word_query in word_queries))


def search_index(
    tx: Transaction,
    room_id: str,
    side: Side,
    kind: DocumentKind,
    search_words: list[str],
    before_seq: int = 2**31 - 1,
) -> list[Match]:
    """Return the (seq, path) of each match, ordered by relevance and then newest first."""
    word_params = {f"word_{word_index}": word for word_index, word in enumerate(search_words)}
    rows = tx.execute(
        _build_search_query(len(search_words)),
        room_id=room_id,
        side=side,
        kind=kind,
        before=before_seq,
        **word_params,
    ).rows
    postings_by_word = defaultdict(list)
    for seq, path, word, seq_mask in rows:
        postings_by_word[word].append((seq, path, seq_mask))
    return rank_matches(
        {
            word: _list_newest_matches(word_postings, before_seq)
            for word, word_postings in sorted(postings_by_word.items())
        }
    )


@lru_cache(maxsize=1024)
def _list_set_bits(seq_mask: int) -> tuple[int, ...]:
    return tuple(bit for bit in reversed(range(seq_mask.bit_length())) if seq_mask >> bit & 1)


def _list_newest_matches(word_postings: list[tuple[int, str, int]], before_seq: int) -> list[Match]:
    matches: list[Match] = []
    for seq, path, seq_mask in sorted(word_postings, reverse=True):
        matches += [(seq + bit, path) for bit in _list_set_bits(seq_mask) if seq + bit < before_seq]
        if len(matches) >= MAX_MATCHES_PER_TOKEN:
            break
    return matches[:MAX_MATCHES_PER_TOKEN]
