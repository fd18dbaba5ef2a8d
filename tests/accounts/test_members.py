"""Users, memberships and invitations."""

import re

import pytest

from tests.agencies.roster_helpers import HEADER, MARA, create_agency, import_roster
from tests.support.harness import ApiClient, DealDriver, build_terms
from tests.support.mail_driver import FROM_ADDRESS, SITE_URL
from tests.support.mail_servers import SmtpServer
from zagent.actions.accounts.accounts import issue_sign_in_link_for_handle
from zagent.actions.accounts.authentication import SignIn, consume_sign_in_link
from zagent.domain.core.errors import InvalidError

SAM = {"name": "Sam Ito", "email": "sam@nimbus.example"}


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def app(smtp, create_harness):
    return create_harness(smtp_url=smtp.url, mail_from=FROM_ADDRESS, public_url=SITE_URL)


def find_link(smtp, address, subject=""):
    emails = [mail for mail in smtp.list_emails_to(address) if subject in mail.subject]
    return re.search(r"zl_[\w-]+", emails[-1].body)[0]


def open_link(app, link, details=None):
    sign_in = app.write(consume_sign_in_link, link.rpartition("/")[2], details)
    return ApiClient(app, sign_in.session, sign_in.account.id, sign_in.account.handle)


def sign_in(app, smtp, address, **details):
    ApiClient(app, None).post("/sign-in", {"email": address, **details})
    return open_link(app, find_link(smtp, address, "Sign in"))


def list_statuses(person):
    return {member["email"]: member["status"] for member in person.get("/members")["members"]}


def test_an_invited_colleague_takes_over_a_deal(app, smtp):
    deal = app.create_deal(brand=app.create_brand(email="kit@nimbus.example"))
    deal.visitor.propose(build_terms())

    deal.brand.post("/members", SAM)
    assert list_statuses(deal.brand) == {"kit@nimbus.example": "active", SAM["email"]: "sent"}
    sam = open_link(app, find_link(smtp, SAM["email"]))

    assert DealDriver(deal.id, deal.talent, sam).visitor.approve()["status"] == "APPROVED"
    assert sam.get("/me")["user"]["name"] == "Sam Ito"
    assert set(list_statuses(sam).values()) == {"active"}


def test_signing_in_accepts_no_invitation(app, smtp):
    brand = app.create_brand()
    brand.post("/members", SAM)

    sam = sign_in(app, smtp, SAM["email"], name="Sam's Shop", role="brand")

    assert sam.id != brand.id
    assert list_statuses(brand)[SAM["email"]] == "sent"


def test_a_withdrawn_or_used_invitation_link_does_not_work(app, smtp):
    brand = app.create_brand()
    invitation = brand.post("/members", SAM)
    withdrawn_link = find_link(smtp, SAM["email"])
    brand.delete(f"/members/{invitation['id']}")
    brand.post("/members", SAM)
    used_link = find_link(smtp, SAM["email"])
    open_link(app, used_link)

    for link in (withdrawn_link, used_link):
        with pytest.raises(InvalidError):
            open_link(app, link)


def test_an_expired_invitation_is_sent_again_when_its_address_signs_in(app, smtp):
    brand = app.create_brand()
    brand.post("/members", SAM)
    app.advance_time(days=15)

    ApiClient(app, None).post("/sign-in", {"email": SAM["email"]})

    assert open_link(app, find_link(smtp, SAM["email"], "invited")).id == brand.id


def test_a_removed_member_loses_every_credential_but_keeps_other_accounts(app, smtp):
    own_brand = app.create_brand("Sam's Shop", SAM["email"])
    deal = app.create_deal()
    sam = app.add_member(deal.brand, **SAM)
    default_session = open_link(app, app.add_member(deal.brand, **SAM).link)
    other_session = open_link(app, own_brand.link)
    other_session.headers["X-Acting-For"] = deal.brand.handle
    assert other_session.get("/me")["id"] == deal.brand.id

    deal.brand.delete(f"/members/{sam.user_id}")

    sam.get("/me", 401)
    default_session.get("/me", 401)
    other_session.get("/me", 404)
    other_session.get(f"/rooms/{deal.id}/messages", 404)
    with pytest.raises(InvalidError):
        open_link(app, sam.link)
    assert sign_in(app, smtp, SAM["email"]).id == own_brand.id


def test_a_token_is_for_one_account_of_its_user(app):
    own_brand = app.create_brand("Sam's Shop", SAM["email"])
    sam = app.add_member(app.create_brand(), **SAM)

    sam.headers["X-Acting-For"] = own_brand.handle

    sam.get("/me", 404)


def test_only_an_owner_manages_members_and_one_owner_remains(app):
    brand = app.create_brand()
    sam = app.add_member(brand, **SAM)

    sam.post("/members", {"name": "Bo", "email": "bo@example.com"}, 403)
    sam.delete(f"/members/{brand.user_id}", 403)
    sam.put(f"/members/{sam.user_id}", {"role": "owner"}, 403)
    assert brand.delete(f"/members/{brand.user_id}", 409)["code"] == "last_owner"
    assert brand.put(f"/members/{brand.user_id}", {"role": "member"}, 409)["code"] == "last_owner"

    brand.put(f"/members/{sam.user_id}", {"role": "owner"})
    brand.delete(f"/members/{brand.user_id}")

    assert [member["role"] for member in sam.get("/members")["members"]] == ["owner"]


def test_a_member_sees_only_their_own_tokens(app):
    brand = app.create_brand()
    sam = app.add_member(brand, **SAM)
    owner_token = brand.post("/tokens", {"label": "Owner's"})

    assert [token["label"] for token in sam.get("/tokens")["tokens"]] == ["First token"]
    sam.delete(f"/tokens/{owner_token['id']}", 404)


def test_a_mistyped_roster_address_is_corrected_after_a_booking(app, smtp):
    agency = create_agency(app)
    import_roster(agency, HEADER + MARA.replace("mara@", "maar@"))
    room_id = (brand := app.create_brand()).post("/rooms", {"host": "mara-vale"})["id"]
    DealDriver(room_id, agency, brand).book(build_terms())
    agency.post("/roster/mara-vale/invite")
    mistyped_link = find_link(smtp, "maar@example.com")

    agency.post("/roster/mara-vale/invite", {"email": "mara@example.com"})

    with pytest.raises(InvalidError, match="withdrawn"):
        open_link(app, mistyped_link)
    stranger = sign_in(app, smtp, "maar@example.com", name="Maar", role="talent")
    stranger.get(f"/rooms/{room_id}/offer", 404)
    mara = open_link(app, find_link(smtp, "mara@example.com"))
    assert mara.get(f"/rooms/{room_id}/offer")["stage"] == "BOOKED"
    assert mara.get("/me")["email"] == "mara@example.com"


def test_a_roster_address_reserves_nothing_and_reveals_nothing(app, smtp):
    agency = create_agency(app)
    app.create_talent("Jo Park", email="jo@example.com")

    known, unknown = (
        agency.post("/roster", {"name": name, "email": email})
        for name, email in (("Jo", "jo@example.com"), ("Mara Vale", "mara@example.com"))
    )
    mara = sign_in(app, smtp, "mara@example.com", name="Mara", role="talent")

    assert {key for key in known if known[key] != unknown[key]} == {"id", "handle", "name", "email"}
    assert mara.id != unknown["id"]
    assert not agency.get("/roster/mara-vale")["claimed"]


def test_an_operator_link_to_an_unclaimed_talent_never_signs_in_as_an_existing_user(app):
    victim = app.create_talent("Jo Park", email="jo@example.com")
    talent = create_agency(app).post("/roster", {"name": "Fake Jo", "email": victim.email})

    claimer = open_link(app, app.write(issue_sign_in_link_for_handle, talent["handle"]))

    claimer.headers["X-Acting-For"] = victim.handle
    claimer.get("/me", 404)


def test_a_user_with_no_account_left_can_create_one(app, smtp):
    brand = app.create_brand()
    sam = app.add_member(brand, **SAM)
    sam.delete(f"/members/{sam.user_id}")
    ApiClient(app, None).post("/sign-in", {"email": SAM["email"]})

    details = SignIn(email=SAM["email"], name="Sam's Shop", role="brand")
    account = open_link(app, find_link(smtp, SAM["email"]), details).get("/me")

    assert (account["name"], account["user"]["id"]) == ("Sam's Shop", sam.user_id)


def test_a_refused_invitation_shows_its_reason(app, smtp):
    brand, agency = app.create_brand(), create_agency(app)
    smtp.rejections[SAM["email"]] = "550 No such user"

    brand.post("/members", SAM)
    agency.post(f"/roster/{agency.post('/roster', SAM)['handle']}/invite")

    member, talent = brand.get("/members")["members"][1], agency.get("/roster/sam-ito")
    assert (member["status"], talent["invited_at"]) == ("failed", None)
    assert member["error"] == talent["invitation_error"]
    assert "550" in member["error"]
