import pytest
import sqlalchemy as sa

from zagent.store.core.counters import counters, increment_counter
from zagent.store.core.prepared import register_statements
from zagent.store.core.schema import load_metadata
from zagent.store.core.transaction import Transaction

SELECT_TOTAL = sa.select(counters.c.total).where(counters.c.name == sa.bindparam("name"))


def test_a_prepared_query_reads_every_table_as_sqlalchemy_does(create_harness, database_url):
    harness = create_harness(stub_models=True, database_url=database_url)
    deal = harness.create_deal()
    deal.visitor.send_message("Héllo")
    deal.book()
    harness.drain()

    populated_table_count = 0
    for table in load_metadata().sorted_tables:
        query = table.select().order_by(*table.primary_key)
        first, second = (harness.read(lambda tx, q=query: list(tx.execute(q))) for _ in range(2))
        if table.name != "workers":  # Heartbeats change its rows.
            assert [row._asdict() for row in second] == [row._asdict() for row in first]
        rows = harness.read(lambda tx, q=query: tx.execute(q).rows)
        assert not any(isinstance(row, sa.Row) for row in rows)
        populated_table_count += bool(first)
    assert populated_table_count > 12


def test_a_failed_statement_rolls_back_and_raises_without_parameter_values(
    create_harness, database_url
):
    harness, insert = create_harness(database_url=database_url), counters.insert()

    def insert_rows(tx, *names):
        for name in names:
            tx.execute(insert, name=name, period=0, total=1)

    harness.write(insert_rows, "a secret")
    with pytest.raises(sa.exc.IntegrityError) as exc_info:
        harness.write(insert_rows, "before", "a secret", "after")
    harness.write(insert_rows, "next")

    assert exc_info.value.params is None and "a secret" not in str(exc_info.value)
    names = harness.read(lambda tx: tx.execute(sa.select(counters.c.name)).list_scalars())
    assert sorted(names) == ["a secret", "next"]


def test_a_statement_built_from_a_prepared_one_returns_its_own_columns(
    create_harness, database_url
):
    insert, rows = counters.insert(), ({"name": name, "period": 0, "total": 7} for name in "abcd")

    def insert_rows(tx):
        for _ in range(2):
            tx.execute(insert, **next(rows))
        returning = insert.returning(counters.c.total)
        return [tx.execute(returning, **row).get_one().total for row in rows]

    assert create_harness(database_url=database_url).write(insert_rows) == [7, 7]


def get_total(tx, name):
    return tx.execute(SELECT_TOTAL, name=name).get_scalar()


def test_prefetched_queries_share_a_round_trip_and_expire_with_their_block(
    create_harness, postgres, monkeypatch
):
    from zagent.store.core.pipeline import Pipeline

    harness = create_harness(database_url=postgres.create_database())
    round_trips, receive_results = [], Pipeline._receive_results
    monkeypatch.setattr(
        Pipeline, "_receive_results", lambda self: round_trips.append(1) or receive_results(self)
    )

    def read_totals(tx: Transaction):
        for name, amount in (("a", 1), ("b", 2)):
            increment_counter(tx, name, amount)
            get_total(tx, name)
        round_trips.clear()
        with tx.prefetch(lambda: get_total(tx, "a"), lambda: get_total(tx, "b")):
            totals = [get_total(tx, "b"), get_total(tx, "a"), len(round_trips)]
        increment_counter(tx, "a", 10)
        return [*totals, get_total(tx, "a")]

    assert harness.write(read_totals) == [2, 1, 1, 11]


def test_a_large_value_and_deallocated_statements_pass_through_the_pipeline(
    create_harness, postgres
):
    harness = create_harness(database_url=postgres.create_database())
    echo = sa.select(sa.bindparam("text", type_=sa.Text).label("text"))

    for text in ("a", "b", "é%s" * 3_000_000, "c"):
        assert harness.read(lambda tx, t=text: tx.execute(echo, text=t).get_one().text) == text
        harness.read(lambda tx: tx.execute(sa.text("DEALLOCATE ALL")))


def test_a_prefetched_row_that_cannot_be_converted_fails_only_its_reader(create_harness, postgres):
    class UnreadableText(sa.TypeDecorator):
        impl, cache_ok = sa.Text, True

        def process_result_value(self, value, dialect):
            raise ValueError("unreadable")

    harness = create_harness(database_url=postgres.create_database())
    query = sa.select(sa.cast(sa.literal("text"), UnreadableText))
    register_statements(query)

    def insert_with_unused_prefetch(tx):
        get_total(tx, "a")
        with tx.prefetch(lambda: tx.execute(query)):
            tx.execute(counters.insert(), name="a", period=0, total=1)
        with tx.prefetch(lambda: tx.execute(query)):
            pass  # This query is sent together with COMMIT.

    harness.write(insert_with_unused_prefetch)

    assert harness.read(get_total, "a") == 1
    with pytest.raises(ValueError, match="unreadable"):
        harness.read(lambda tx: tx.execute(query).rows)
