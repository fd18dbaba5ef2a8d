"""An agency's public roster page and shortlists."""

from tests.support.page_client import PageClient, set_grant
from zagent.store.accounts import accounts


def test_shared_pages_show_only_public_talents_with_an_active_grant(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    agency, visitor = harness.create_user("North", "agency"), PageClient(harness.create_brand())
    ana, bo, cy, di = map(harness.create_talent, ("Ana", "Bo", "Cy", "Di"))
    for talent in ana, bo, cy:
        set_grant(agency, talent)
    set_grant(agency, di, "requested")
    harness.write(lambda tx: accounts.update(tx, accounts.get(tx, cy.id), is_published=False))
    roster_path = f"/agencies/{agency.handle}"

    visitor.fetch_page(roster_path, 404)
    assert "This is a preview" in PageClient(agency).fetch_page(roster_path).text
    agency.put("/roster-page", {"is_published": True})
    assert visitor.fetch_texts(roster_path, ".talent h2") == ["Ana", "Bo"]
    assert visitor.fetch_texts(f"{roster_path}?q=bo", ".talent h2") == ["Bo"]

    for talent in cy, di:
        agency.post("/shortlists", {"brand_name": "Nimbus", "talents": [talent.handle]}, 422)
    handles = [bo.handle, ana.handle]
    shortlist = agency.post("/shortlists", {"brand_name": "Nimbus", "talents": handles})
    shortlist_path = f"/shortlists/{shortlist['link'].rpartition('/')[2]}"
    assert visitor.fetch_texts(shortlist_path, ".talent h2") == ["Bo", "Ana"]

    set_grant(agency, bo, "revoked")
    for path in roster_path, shortlist_path:
        assert visitor.fetch_texts(path, ".talent h2") == ["Ana"]

    set_grant(agency, ana, "revoked")
    assert "Choose a talent" not in visitor.fetch_page(shortlist_path).text
    assert "2 no longer listed" in PageClient(agency).fetch_page("/agency/roster/share").text

    agency.delete(f"/shortlists/{shortlist['id']}")
    agency.put("/roster-page", {"is_published": False})
    for path in roster_path, shortlist_path:
        visitor.fetch_page(path, 404)
