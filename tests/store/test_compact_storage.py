"""Prompt deltas and shared postings."""

import random
from datetime import timedelta

import pytest
import sqlalchemy as sa

from zagent.actions.core.run_recording import record_run
from zagent.domain.core.runs import Run
from zagent.domain.memory.recall import MAX_MATCHES_PER_TOKEN
from zagent.store.core.runs import list_room_runs, runs
from zagent.store.memory import recall
from zagent.store.operations.pruning import replace_run_inputs
from zagent.store.rooms import rooms

INSTRUCTIONS = random.Random(0).randbytes(4000).hex()


def test_prompt_deltas_are_small_exact_and_survive_the_loss_of_their_base(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    room_id, start_time = harness.create_deal().id, harness.clock.now()

    def build_input(turn):
        return {"instructions": INSTRUCTIONS, "fresh": f"Turn {turn}: 価格", "tools": ["a"]}

    def record_turn(tx, turn, side="host"):
        record_run(tx, rooms.get(tx, room_id), side, Run("persona", input=build_input(turn)))

    def record_and_roll_back(tx):
        record_turn(tx, -1)
        raise ZeroDivisionError

    def list_inputs():
        return [run.input for run in harness.read(list_room_runs, room_id)]

    def list_stored_sizes():
        query = sa.select(sa.func.length(runs.c.input)).order_by(runs.c.id)
        return harness.read(lambda tx: tx.execute(query).list_scalars())

    with pytest.raises(ZeroDivisionError):
        harness.write(record_and_roll_back)
    for turn, hour in enumerate((0, 1, 2, 3, 13)):
        harness.clock.set(start_time + timedelta(hours=hour))
        harness.write(record_turn, turn)
    harness.write(record_turn, 5, "visitor")
    expected_inputs = list(map(build_input, range(6)))
    assert list_inputs() == expected_inputs
    assert [size < 100 for size in list_stored_sizes()] == [False, True, True, True, False, False]

    # The batch contains only the base. One of its deltas has expired, and two have not.
    harness.write(replace_run_inputs, (start_time, ""), start_time + timedelta(hours=2), "Gone", 1)
    assert list_inputs() == [{"deleted": "Gone"}] * 2 + expected_inputs[2:]

    harness.write(lambda tx: tx.execute(runs.table.delete().where(runs.c.side == "host")))
    harness.write(record_turn, 6)
    assert list_inputs() == [build_input(5), build_input(6)]


def test_shared_postings_find_and_remove_single_messages(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    pane_key = harness.create_deal().id, "host", "message"
    documents = [(seq, "", "kayak" + " zebra" * (seq in (3, 20))) for seq in range(1, 61)]
    harness.write(recall.index_documents, *pane_key, documents)

    def search_seqs(word, before_seq=100):
        return [seq for seq, _ in harness.read(recall.search_index, *pane_key, [word], before_seq)]

    def list_words():
        return harness.read(lambda tx: tx.execute(sa.select(recall.postings.c.word)).list_scalars())

    assert sorted(list_words()) == ["kayak"] * 3 + ["zebra"]
    assert search_seqs("kayak", 50) == list(range(49, 49 - MAX_MATCHES_PER_TOKEN, -1))
    for _ in range(2):
        harness.write(recall.remove_indexed_documents, *pane_key, [documents[2]])
    assert (search_seqs("zebra"), search_seqs("kayak", 5)) == ([20], [4, 2, 1])
    harness.write(recall.remove_indexed_documents, *pane_key, [documents[19]])
    assert list_words() == ["kayak"] * 3
