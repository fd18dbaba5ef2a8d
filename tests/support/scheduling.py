"""Orders test files for pytest-xdist, so that no worker ends the run alone with a slow file."""

# The slowest files in `pytest --durations=0`.
_SLOW_FILES = (
    "docs/test_docs.py",
    "faults/test_faults.py",
    "web/test_callers.py",
    "web/test_schema.py",
    "desk/test_desk_properties.py",
    "store/test_released_jobs_and_messages.py",
    "promises/test_worst_case.py",
    "promises/test_mechanisms.py",
    "privacy/test_overlapping_writes.py",
    "web/test_contract.py",
    "web/test_limits.py",
    "replay/test_scenarios.py",
    "memory/test_prompt_budget.py",
    "store/test_formats.py",
)


def pytest_collection_modifyitems(config, items):
    """Run the slow files first, then the browser files consecutively, which share Chromium."""
    if not hasattr(config, "workerinput"):
        return
    ranks = {config.rootpath / "tests" / name: rank for rank, name in enumerate(_SLOW_FILES)}
    browser_paths = {item.path for item in items if "browser" in item.fixturenames}
    items.sort(key=lambda item: (ranks.get(item.path, len(ranks)), item.path not in browser_paths))
