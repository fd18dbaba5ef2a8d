"""How the cost of a turn changes as its room and the database grow."""

import asyncio
import statistics
import tempfile
from pathlib import Path

import sqlalchemy as sa

from benchmarks.report import Measurement, compare_with_limit
from benchmarks.turns.servers import ZagentServer, format_turn_message, run_model_server, run_server
from tests.support.harness import AppHarness
from zagent.actions.core.jobs import format_memory_group
from zagent.store.core.schema import load_metadata

EARLY_TURN, LATE_TURN, SAMPLE_COUNT = 60, 1000, 40
SMALL_ROOM_COUNT, LARGE_ROOM_COUNT = 100, 100_000
MAX_GROWTH_RATIO = 1.1


async def _measure_latency_ratio(baseline, candidate):
    """Return the median turn time of `candidate` over `baseline`, sampling them alternately.

    Each argument is a (server, room) pair.
    """
    timings = [], []
    for _ in range(SAMPLE_COUNT):
        for (server, room), samples in zip((baseline, candidate), timings, strict=True):
            samples.append((await server.run_turn(room))[1])
            await server.wait_until_idle()
    return statistics.median(timings[1]) / statistics.median(timings[0])


async def _create_room_at_turn(server, turn):
    room = await server.create_room()
    while room.turn_count < turn:
        await server.run_turn(room)
    return server, room


def _measure_queries_and_storage(data_directory):
    """Return each turn's query count, memory pass included, and (bytes, rows) at three turns."""
    query_counts, sizes_by_turn = [], {}
    with AppHarness(data_directory, stub_models=True, account_usd_per_day=1e6) as harness:
        pane, engine = harness.create_deal().visitor, harness.services.db.engine
        executed_queries = []
        sa.event.listen(engine, "before_cursor_execute", lambda *_: executed_queries.append(1))
        for turn in range(1, LATE_TURN + 1):
            previous_count = len(executed_queries)
            pane.stream_reply(format_turn_message(turn))
            harness.run(
                harness.services.worker.wait_until_group_idle(format_memory_group(pane.room_id))
            )
            query_counts.append(len(executed_queries) - previous_count)
            if turn in (LATE_TURN // 10, LATE_TURN // 2, LATE_TURN):
                with engine.connect() as connection:
                    page_count = connection.exec_driver_sql("PRAGMA page_count").scalar()
                    count_queries = (
                        sa.select(sa.func.count()).select_from(table)
                        for table in load_metadata().sorted_tables
                    )
                    sizes_by_turn[turn] = (
                        page_count * 4096,
                        sum(map(connection.scalar, count_queries)),
                    )
    return query_counts, sizes_by_turn


async def measure_long_room():
    """Compare the time, queries and storage of a late turn with those of an early one."""
    with run_model_server() as model_env:
        async with run_server(ZagentServer, model_env) as server:
            late_room = await _create_room_at_turn(server, LATE_TURN - SAMPLE_COUNT // 2)
            ratio = await _measure_latency_ratio(
                await _create_room_at_turn(server, EARLY_TURN - SAMPLE_COUNT // 2), late_room
            )
    yield compare_with_limit(
        f"Turn {LATE_TURN:,} against turn {EARLY_TURN}, time", ratio, MAX_GROWTH_RATIO, "×", 2
    )

    with tempfile.TemporaryDirectory() as data_directory:
        query_counts, sizes_by_turn = await asyncio.to_thread(
            _measure_queries_and_storage, Path(data_directory)
        )
    early_queries, late_queries = (
        statistics.median(query_counts[turn - 20 : turn]) for turn in (EARLY_TURN + 10, LATE_TURN)
    )
    label = (
        f"Turn {LATE_TURN:,} against turn {EARLY_TURN}, queries ({late_queries:g} and "
        f"{early_queries:g})"
    )
    yield compare_with_limit(label, late_queries / early_queries, MAX_GROWTH_RATIO, "×", 2)
    (first_turn, first_size), (middle_turn, middle_size), (last_turn, last_size) = (
        sizes_by_turn.items()
    )
    early_bytes_per_turn = (middle_size[0] - first_size[0]) / (middle_turn - first_turn)
    late_bytes_per_turn = (last_size[0] - middle_size[0]) / (last_turn - middle_turn)
    yield compare_with_limit(
        f"Bytes a turn, turns {middle_turn}-{last_turn:,} against {first_turn}-{middle_turn}",
        late_bytes_per_turn / early_bytes_per_turn,
        MAX_GROWTH_RATIO,
        "×",
        2,
    )
    rows_per_turn = (last_size[1] - middle_size[1]) / (last_turn - middle_turn)
    yield Measurement(
        "Stored a turn, with both prompts on record",
        f"{late_bytes_per_turn / 1000:.1f} kB, {rows_per_turn:.1f} rows",
    )


def _build_room_seeder(room_count):
    """Return a function that seeds `room_count` copies of a short room, each with its own brand."""

    def seed_rooms(data_directory):
        with AppHarness(data_directory, stub_models=True) as harness:
            deal = harness.create_deal()
            for turn in range(2):
                deal.visitor.send_message(format_turn_message(turn))
            with harness.services.db.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _copy_deal_rows(connection, deal, room_count)

    return seed_rooms


def _copy_deal_rows(connection, deal, copy_count):
    brand_id, room_id = deal.brand.id, deal.id
    counter_cte = (
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copy_count})"
    )

    def format_column_expression(column):
        name = column.name
        if name in ("id", "handle"):
            return f"{name} || i"
        if name.endswith("_id"):
            return f"iif({name} IN ('{brand_id}', '{room_id}'), {name} || i, {name})"
        return "output" if name == "input" else name  # Whole prompts would take gigabytes.

    owners = {"accounts": ("id", brand_id), "rooms": ("id", room_id)}
    for name in ("accounts", "rooms", "panes", "messages", "idempotency_records", "runs"):
        column, owner = owners.get(name, ("room_id", room_id))
        values = map(format_column_expression, load_metadata().tables[name].columns)
        select_sql = f"SELECT {', '.join(values)} FROM n, {name} WHERE {column} = '{owner}'"
        connection.exec_driver_sql(f"{counter_cte} INSERT INTO {name} {select_sql}")


async def measure_large_store():
    """Compare the turn time in a large database with that in a small one."""
    with run_model_server() as model_env:
        async with (
            run_server(
                ZagentServer, model_env, prepare=_build_room_seeder(SMALL_ROOM_COUNT)
            ) as small_server,
            run_server(
                ZagentServer, model_env, prepare=_build_room_seeder(LARGE_ROOM_COUNT)
            ) as large_server,
        ):
            ratio = await _measure_latency_ratio(
                await _create_room_at_turn(small_server, EARLY_TURN),
                await _create_room_at_turn(large_server, EARLY_TURN),
            )
    yield compare_with_limit(
        f"A turn among {LARGE_ROOM_COUNT:,} rooms against {SMALL_ROOM_COUNT}",
        ratio,
        MAX_GROWTH_RATIO,
        "×",
        2,
    )
