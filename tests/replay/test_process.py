import pytest

from zagent.replay.process import SimulatedCrashError, start_process
from zagent.settings import Settings
from zagent.store.core.counters import increment_counter


def increment_writes(tx):
    return increment_counter(tx, "writes")


@pytest.mark.anyio
async def test_a_crashed_process_runs_no_further_transaction(tmp_path):
    async with start_process(Settings(data_dir=tmp_path), None) as process:
        await process.write(increment_writes)
        process.schedule_crash(1)

        for _ in range(2):  # The first commits and then crashes. The second must not begin.
            with pytest.raises(SimulatedCrashError):
                await process.db.write(increment_writes)

        assert await process.write(increment_writes) == 3
