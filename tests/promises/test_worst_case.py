from tests.promises.state_machine import run_state_machine
from tests.promises.worst_case import OUTPUT_GENERATORS

STEP_COUNT = 300


def test_a_short_seeded_run_against_the_worst_case_model_breaks_no_promise():
    expected_states = [
        *(f"run: {role}" for role in ("persona", "wake", *OUTPUT_GENERATORS)),
        *(f"verdict: {name}" for name in ("accept", "counter", "escalate", "decline")),
        "offer version minted",
        "booked",
        "amendment priced",
        "amended",
        "invoice sent",
        "receipt recorded",
        "credit note issued",
        "crash",
        "draft released",
        "guest room claimed",
        "move during a model call",
        "outcome: error",
        "proposal while paused",
        "outcome: dropped",
        "output released in review",
        "talent countered",
        "talent declined",
        "priced after a counter or decline",
        "deal mandate set",
        "deal mandate drafted by the model",
        "priced by a deal mandate",
        "version for a rename",
        "send for an unseen draft",
        "refused: not_granted",
    ]
    state_counts = run_state_machine(STEP_COUNT)
    # A change to the product can change what a seed reaches, so a rare state gets more runs.
    for first_seed in range(100, 600, 100):
        if all(state_counts[state] for state in expected_states):
            break
        state_counts += run_state_machine(STEP_COUNT // 2, first_seed)

    assert [state for state in expected_states if not state_counts[state]] == []


def test_a_seed_reproduces_its_run_on_postgresql(postgres):
    first_counts, second_counts = (
        run_state_machine(30, 1, postgres.create_database) for _ in range(2)
    )

    assert first_counts == second_counts
