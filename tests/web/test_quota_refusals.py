"""Sets each count quota to 0, and checks that its route names the limit and stores nothing."""

from contextlib import closing

import pytest

from tests.support.seeded_app import DatabaseCheckpoint, open_seeded_app
from tests.web.route_client import call_route
from tests.web.routes import ROUTES

# Columns: constant under `zagent.actions`, caller, method, and suffix of the route path.
QUOTA_TABLE = """
accounts.invitations.MAX_INVITATIONS_PER_DAY  talent  POST  /members
accounts.members.MAX_MEMBERS  talent  POST  /members
accounts.tokens.MAX_TOKENS  talent  POST  /tokens
agencies.web_page._MAX_PAGES_PER_HOUR  agency  POST  /roster/read-page
agreements.comparison.MAX_COMPARISON_REQUESTS_PER_HOUR  talent  POST  /offers/{offer}/comparisons
billing.invoicing.MAX_BILLING_CHANGES_PER_DAY  brand  PUT  /offers/{booked}/billing
billing.invoicing.MAX_DOCUMENTS_PER_DAY  talent  POST  /invoices/{invoice}/credit-notes
campaigns.manage.MAX_OPEN_CAMPAIGNS  brand  POST  /campaigns
channels.mail.outreach.MAX_PITCHES_PER_ADDRESS_PER_DAY  talent  POST  /deals
channels.mail.sender_blocks.MAX_BLOCKS_PER_ACCOUNT  other_agency  POST  /leads/{lead}/block
commitments.calendar.MAX_COMMITMENTS  talent  POST  /commitments
deals.amendments.MAX_AMENDMENTS_PER_DAY  talent  POST  /offers/{booked}/amend
media_kits.photos.MAX_PHOTOS_PER_HOUR  talent  POST  /media-kit/photo
memory.account_memory.MAX_FACTS  talent  PUT  /memory/about.new
billing.transfers.MAX_TRANSFERS_PER_DAY  agency  POST  /{transfer}/reverse
agencies.sharing.MAX_SHORTLISTS  agency  POST  /shortlists
"""


@pytest.fixture(scope="module")
def seeded_app(tmp_path_factory):
    with open_seeded_app(tmp_path_factory.mktemp("market")) as seeded_app:
        seeded_app.harness.services.db.worker = None
        with closing(DatabaseCheckpoint(seeded_app.harness)) as seeded_app.checkpoint:
            yield seeded_app


@pytest.mark.parametrize(
    ("constant", "caller", "method", "path"),
    [row.split() for row in QUOTA_TABLE.split("\n") if row],
)
def test_a_route_refuses_over_its_quota(seeded_app, monkeypatch, constant, caller, method, path):
    route = next(route for route in ROUTES if route.method == method and route.path.endswith(path))
    monkeypatch.setattr(f"zagent.actions.{constant}", 0)

    response = call_route(seeded_app.harness, seeded_app.callers[caller], route, seeded_app.ids)

    removed_rows, added_rows = seeded_app.checkpoint.restore(compare=True)
    assert (response.status in (409, 413, 422, 429), " 0 " in response.text) == (True, True), (
        response.text
    )
    assert not removed_rows | added_rows
