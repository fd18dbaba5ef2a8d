"""Times the media kit, roster and shortlist pages with the data of `benchmarks.pages`.

Run `python -m benchmarks.media_kits [DATABASE_URL]`.
"""

import httpx
import sqlalchemy as sa

from benchmarks.pages import measure_page, run_from_command_line, seed_database
from tests.support.media_kits import MEDIA_KIT
from zagent.actions.agencies import sharing
from zagent.actions.core.authorization import Actor
from zagent.actions.media_kits.media_kits import store_media_kits
from zagent.app import build_services
from zagent.domain.media_kits.media_kit import MediaKit
from zagent.domain.media_kits.rosters import (
    MAX_SHORTLIST_TALENTS,
    RosterPageSettings,
    ShortlistRequest,
)
from zagent.settings import Settings
from zagent.store.accounts import find_account_by_handle
from zagent.web.client import SESSION_COOKIE
from zagent.web.server import create_app


def seed_media_kits(tx):
    """Give each talent a kit, publish the roster, and return the path of a full shortlist."""
    actor = Actor(find_account_by_handle(tx, "agency-0"))
    talents = sharing.list_shortlist_candidates(tx, actor)
    kits = {
        talent_id: MediaKit.model_validate(MEDIA_KIT | {"headline": name, "publishes_rates": True})
        for talent_id, _, name in talents
    }
    store_media_kits(tx, kits)
    sharing.set_roster_page_settings(tx, actor, RosterPageSettings(is_published=True))
    handles = [handle for _, handle, _ in talents[:MAX_SHORTLIST_TALENTS]]
    request = ShortlistRequest(brand_name="Nimbus", talents=handles)
    return sharing.create_shortlist(tx, actor, request).path


async def run_benchmark(data_directory, database_url):
    services = build_services(Settings(data_dir=data_directory, database_url=database_url))
    sessions, queries = await services.db.write(seed_database), []
    shortlist_path = await services.db.write(seed_media_kits)
    sa.event.listen(
        services.db.engine, "before_cursor_execute", lambda *args: queries.append(args[2])
    )
    roster_paths = [f"/agencies/agency-0{query}" for query in ("", "?page=40", "?q=7")]
    paths_by_role = {
        "brand": ["/z/talent-0", "/z/talent-0/media-kit.pdf", *roster_paths, shortlist_path],
        "talent": ["/dashboard/media-kit"],
        "agency": ["/agency/roster/share"],
    }
    transport = httpx.ASGITransport(create_app(services))
    print("| Who | Page | Median ms | CPU ms | Queries |\n|---|---|---|---|---|")
    for role, paths in paths_by_role.items():
        options = {"base_url": "http://localhost", "cookies": {SESSION_COOKIE: sessions[role]}}
        async with httpx.AsyncClient(transport=transport, **options) as http:
            for path in paths:
                print(f"| {role} | {path} | {await measure_page(http, path, queries)} |")
    services.db.close()


if __name__ == "__main__":
    run_from_command_line(run_benchmark)
