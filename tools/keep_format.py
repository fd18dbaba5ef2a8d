"""Writes a small backup in the current format, which the tests of every later version must open."""

import json
import tempfile
from pathlib import Path

import sqlalchemy as sa

from tests.support.harness import AppHarness, build_terms
from tests.support.prerequisites import RELEASED_DIRECTORY
from zagent.actions.operations.backups import create_backup
from zagent.store.core.schema import REVISION, load_metadata


def seed_database(harness):
    """Create sample deals and return the tokens and responses that later versions must match."""
    talent = harness.create_talent(email="mara@example.com")
    paid_deal = harness.create_deal(talent)
    pending_deal = harness.create_deal(talent, harness.create_brand("Alder"))
    fact = {"path": "about.city", "value": "Lisbon", "message": 1}
    harness.models.queue_reply("memory_writer", "host", output={"facts": [fact]})
    talent.home.send_message("I live in Lisbon.")
    brief = paid_deal.brand.call(
        "POST", f"/rooms/{paid_deal.id}/assets", files={"file": ("a.txt", b"A brief")}
    )
    paid_deal.visitor.queue_reply("I will pass that on.", ("relay", {"text": "They sent a brief."}))
    paid_deal.visitor.send_message("Here is our brief.", asset_ids=[brief["id"]])
    offer_id = paid_deal.book(build_terms(fee=400000, exclusivity_days=30, starts_on="2027-03-01"))[
        "id"
    ]
    paid_deal.brand.post(f"/offers/{offer_id}/steps/mark-paid")
    talent.post(f"/offers/{offer_id}/steps/confirm-paid")
    pending_deal.visitor.propose(build_terms(category="travel"))
    approve_path = f"/offers/{pending_deal.visitor.approve()['id']}/approve"
    pending_deal.host.counter({"fee": 300000})
    harness.create_guest_deal(talent).visitor.propose(build_terms(category="travel"))
    harness.create_deal(talent, harness.create_brand("Cairn")).visitor.propose(
        build_terms(category="travel", perpetual_use=True)
    )

    room_paths = (f"/rooms/{paid_deal.id}/{part}" for part in ("messages", "offer", "assets"))
    offer_paths = (f"/offers/{offer_id}/{part}" for part in ("versions", "agreement"))
    paths = [
        "/mandate",
        "/rooms",
        "/decisions",
        "/memory",
        "/commitments",
        *room_paths,
        *offer_paths,
    ]
    return {
        "tokens": {"talent": talent.token, "brand": paid_deal.brand.token},
        "approve": approve_path,
        "answers": [
            *(("talent", path, talent.get(path)) for path in paths),
            (
                "brand",
                f"/rooms/{paid_deal.id}/messages",
                paid_deal.brand.get(f"/rooms/{paid_deal.id}/messages"),
            ),
        ],
    }


if __name__ == "__main__":
    RELEASED_DIRECTORY.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as data_directory,
        AppHarness(Path(data_directory), stub_models=True) as harness,
    ):
        manifest = seed_database(harness)
        with harness.services.db.engine.connect() as connection:
            row_counts = {
                table.name: connection.scalar(sa.select(sa.func.count()).select_from(table))
                for table in load_metadata().sorted_tables
                if table.name != "workers"
            }
        create_backup(harness.settings, RELEASED_DIRECTORY / f"{REVISION}.zip")
    manifest["rows"] = {name: count for name, count in row_counts.items() if count}
    (RELEASED_DIRECTORY / f"{REVISION}.json").write_text(json.dumps(manifest, indent=1) + "\n")
