import html
import re

import httpx
import pytest

from tests.support.harness import MANDATE, ApiClient, PaneDriver
from zagent.actions.accounts.authentication import consume_sign_in_link
from zagent.actions.accounts.credentials import (
    EMAILED_LINK_LIFETIME,
    authenticate_actor,
    issue_sign_in_link,
)
from zagent.store.accounts import accounts
from zagent.web.client import SESSION_COOKIE

RATE = {"format": "instagram_reel", "ask": 90000, "floor": 70000}
NOTE_CALLS = (
    ("note_profile", {"bio": "Trail runner."}),
    ("note_rules", {"change": {"currency": "USD", "rates": [RATE]}}),
)
GOAL_MET_CALL = ("rule_goal", {"goal": "setup", "ruling": "met"})
FORM = {
    "name": "Mara Vale",
    "bio": "Trail runner.",
    "currency": "USD",
    "format.0": "instagram_reel",
    "ask.0": "900",
    "floor.0": "700",
}


class OnboardingClient(ApiClient):
    """A user whose session cookie also serves as the API token."""

    def __init__(self, harness, token=None):
        super().__init__(harness, token)
        self.cookies = {SESSION_COOKIE: token} if token else {}

    def visit(self, path, data=None):
        options = {"cookies": self.cookies, "verify": False, "trust_env": False}
        with httpx.Client(base_url=self.harness.url, **options) as http:
            page = http.request("GET" if data is None else "POST", path, data=data)
        if token := page.cookies.get(SESSION_COOKIE):
            self.__init__(self.harness, token)
        self.harness.drain()
        return page

    def fetch_html(self, path, data=None):
        return html.unescape(self.visit(path, data).text)

    def get_host_pane(self, kind):
        rooms = self.get("/rooms")["rooms"]
        return PaneDriver(self, next(room["id"] for room in rooms if room["kind"] == kind), "host")

    def start_interview(self, role="talent", name="Mara Vale"):
        self.visit(f"/onboarding/{role}", {"name": name})
        return self.get_host_pane("onboarding")

    def sign_in_on_other_device(self, role="talent", email="mara@example.com"):
        def issue_and_use_link(tx):
            guest_id = authenticate_actor(tx, self.token).account.id
            details = {"email": email, "name": "Mara Vale", "role": role, "guest_id": guest_id}
            return consume_sign_in_link(
                tx,
                issue_sign_in_link(tx, None, EMAILED_LINK_LIFETIME, **details).rpartition("/")[2],
            )

        result = self.harness.write(issue_and_use_link)
        self.harness.drain()
        return OnboardingClient(self.harness, result.session)

    def fetch_review_stamp(self, role="talent"):
        return re.search(
            'name="stamp" value="(.+?)"', self.fetch_html(f"/onboarding/{role}/review")
        )[1]

    def confirm(self, role="talent", **form):
        return self.visit(
            f"/onboarding/{role}/review", {"stamp": self.fetch_review_stamp(role), **form}
        )

    @property
    def account(self):
        return self.harness.read(
            lambda tx: accounts.get_or_raise(tx, authenticate_actor(tx, self.token).account.id)
        )


def test_the_front_page_sends_signed_in_people_to_their_work(harness):
    def get_redirect_location(role):
        return (
            OnboardingClient(harness, harness.create_user("Someone", role).token)
            .visit("/")
            .headers["location"]
        )

    assert (get_redirect_location("talent"), get_redirect_location("operator")) == (
        "/dashboard",
        "/z-agent/ops",
    )
    page = OnboardingClient(harness).fetch_html("/")
    assert "/onboarding/agency" in page and "What brings you here" not in page


def test_the_router_has_one_tool_and_its_words_carry_into_the_interview(stub_harness):
    guest = OnboardingClient(stub_harness)
    stub_harness.models.queue_reply(
        "persona", "host", "Let's begin.", ("route_to", {"role": "talent"})
    )

    guest.visit("/onboarding", {"text": "I run trails for 40k followers."})

    assert [tool.name for tool in stub_harness.models.recorded_calls[0].request.tools] == [
        "route_to"
    ]
    assert (
        guest.get_host_pane("welcome").list_messages()[-1]["data"]["href"] == "/onboarding/talent"
    )
    guest.start_interview().send_message("Hello.")
    [worksheet] = stub_harness.models.recorded_calls[-1].parse_block("worksheet")
    assert worksheet["said_at_welcome"] == "I run trails for 40k followers."


def test_an_interview_is_distilled_once_at_sign_in_and_published_on_confirmation(
    create_harness, database_url
):
    harness = create_harness(stub_models=True, database_url=database_url)
    guest = OnboardingClient(harness)
    room = guest.start_interview()
    room.send_message("I am a trail runner.")
    room.queue_reply("You are live!", GOAL_MET_CALL, *NOTE_CALLS)
    room.send_message("$900 a Reel, $700 at least.")
    harness.advance_time(minutes=5)
    assert {call.role for call in harness.models.recorded_calls} == {"persona"}
    assert guest.visit("/onboarding/talent/review", {"stamp": "x"}).status_code == 403

    mara = guest.sign_in_on_other_device()
    [promotion] = harness.models.list_prompts("memory_writer")
    assert "I am a trail runner." in promotion and "$900 a Reel" in promotion
    guest.get("/rooms", 401)
    mara.get("/mandate", 404)
    assert mara.account.profile.bio == ""

    mara.confirm()
    assert mara.get("/mandate")["rates"] == [RATE]
    assert mara.account.profile.bio == "Trail runner."
    assert f"{harness.url}/z/mara-vale" in mara.fetch_html("/onboarding/talent")
    assert len(harness.models.list_prompts("memory_writer")) == 1


def test_confirmation_applies_only_to_the_reviewed_answers(stub_harness):
    mara = OnboardingClient(stub_harness, stub_harness.create_talent(mandate=None).token)
    room = mara.start_interview()
    stamp = mara.fetch_review_stamp()
    room.queue_reply("Noted.", *NOTE_CALLS)
    room.send_message("Thanks.")

    response = mara.visit("/onboarding/talent/review", {"stamp": stamp})

    assert response.status_code == 409 and "Trail runner." in response.text
    mara.get("/mandate", 404)


@pytest.mark.parametrize(("choice", "ask"), [({}, 280000), ({"mandate": "change"}, 90000)])
def test_a_mandate_in_force_changes_only_by_choice_and_keeps_the_rest(stub_harness, choice, ask):
    stub_harness.create_talent(email="mara@example.com")
    guest = OnboardingClient(stub_harness)
    room = guest.start_interview()
    room.queue_reply("Done.", *NOTE_CALLS, GOAL_MET_CALL)
    room.send_message("$900 a Reel, $700 at least.")

    mara = guest.sign_in_on_other_device()
    assert stub_harness.models.list_prompts("memory_writer") == []
    assert "floor $2,000 → ask $900" in mara.fetch_html("/onboarding/talent/review")
    mara.confirm(**choice)

    mandate = mara.get("/mandate")
    assert mandate["rates"][0]["ask"] == ask
    assert mandate["banned_categories"] == MANDATE["banned_categories"]
    assert mandate["ask_me_above"] == MANDATE["ask_me_above"]


def test_a_name_or_an_audience_must_have_been_typed(stub_harness):
    guest = OnboardingClient(stub_harness)
    room = guest.start_interview(name="Mara")
    calls = [
        ("note_profile", {"name": "Mara Vale"}),
        ("estimate_rate", {"format": "instagram_reel", "audience": 40000}),
    ]
    room.queue_reply("Here.", *calls)
    room.send_message("I don't know my rate.")
    assert not re.search(r"Mara Vale|\$600", guest.fetch_html("/onboarding/talent/review"))

    room.queue_reply("Here.", *calls)
    room.send_message("It's mara vale, with 40k followers.")
    assert "40,000 followers ÷ 1,000 × $15" in room.list_message_texts()[-1]
    page = guest.fetch_html("/onboarding/talent/review")
    assert "Mara Vale" in page and "ask $600, floor $420" in page and "Estimate for" in page


@pytest.mark.parametrize("role", ["brand", "agency"])
def test_other_interviews_have_no_tool_for_rates(stub_harness, role):
    guest = OnboardingClient(stub_harness)
    room = guest.start_interview(role, "Nimbus")
    room.queue_reply("Done.", *NOTE_CALLS, GOAL_MET_CALL)
    room.send_message("Hello.")

    owner = guest.sign_in_on_other_device(role)
    owner.confirm(role)

    account = owner.account
    assert (account.name, account.profile.bio) == ("Nimbus", "Trail runner.")
    assert account.mandate_version == 0
    assert owner.visit("/onboarding/talent").status_code == 403


def test_an_interview_does_not_follow_a_guest_into_another_kind_of_account(harness):
    guest = OnboardingClient(harness)
    guest.visit("/onboarding/talent/form", FORM)
    brand = guest.sign_in_on_other_device("brand")
    assert "onboarding" not in [room["kind"] for room in brand.get("/rooms")["rooms"]]


def test_interviews_share_the_limit_on_guest_rooms(create_harness):
    harness = create_harness(guest_rooms_per_hour=1)
    harness.create_guest_deal()

    response = OnboardingClient(harness).visit("/onboarding/talent/form", FORM)

    assert response.status_code == 429 and "Trail runner." in response.text


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"ask.0": "1.500"}, "ask.0"),
        ({"ask.0": "€900"}, "ask.0"),
        ({"ask.0": ""}, "ask.0"),
        ({"floor.0": "901"}, "floor.0"),
        ({"format.1": "instagram_reel", "ask.1": "5"}, "format.1"),
        ({"name": "x" * 121}, "name"),
        ({"site": "not a site"}, "site"),
        ({"currency": "?"}, "currency"),
        ({"do": "estimate", "estimate_format": "x_post", "audience": "lots"}, "audience"),
    ],
)
def test_a_refused_form_names_the_field_and_comes_back_filled_in(harness, change, field):
    page = OnboardingClient(harness).visit("/onboarding/talent/form", FORM | change)
    assert page.status_code == 422
    assert re.findall(r'id="(\S+)-error"', page.text) == [field]
    assert "Trail runner." in page.text


def test_a_z_link_is_not_live_before_confirmation(create_harness, database_url):
    harness = create_harness(database_url=database_url)
    guest, brand = OnboardingClient(harness), harness.create_brand()
    guest.visit("/onboarding/talent/form", FORM)
    talent = guest.sign_in_on_other_device()

    for path in ("/z/mara-vale", "/z/mara-vale/preview.png"):
        assert OnboardingClient(harness).visit(path).status_code == 404
    brand.post("/rooms", {"host": "mara-vale"}, 404)
    assert "Mara Vale" not in OnboardingClient(harness, brand.token).fetch_html("/talents")
    for path in ("/dashboard", "/dashboard/conversations", "/dashboard/mandate", "/account"):
        page = talent.fetch_html(path)
        assert "not live yet" in page and "/z/mara-vale" not in page

    talent.confirm()

    assert OnboardingClient(harness).visit("/z/mara-vale").status_code == 200
    assert "Mara Vale" in OnboardingClient(harness, brand.token).fetch_html("/talents")


def test_an_existing_account_stays_live_during_an_interview(harness):
    talent = harness.create_talent("Mara Vale", email="mara@example.com", mandate=None)
    guest = OnboardingClient(harness)
    guest.visit("/onboarding/talent/form", FORM)

    guest.sign_in_on_other_device()

    assert OnboardingClient(harness).visit(f"/z/{talent.handle}").status_code == 200


@pytest.mark.parametrize(("link_data", "status"), [({"role": "talent"}, 200), ({}, 404)])
def test_a_sign_up_is_live_at_once_only_if_its_request_named_the_role(harness, link_data, status):
    link = harness.write(
        lambda tx: issue_sign_in_link(
            tx, None, EMAILED_LINK_LIFETIME, email="mara@example.com", **link_data
        )
    )

    OnboardingClient(harness).visit(link, {"name": "Mara Vale", "role": "talent"})

    assert OnboardingClient(harness).visit("/z/mara-vale").status_code == status


def test_the_first_user_of_an_agency_gives_their_own_name(harness):
    guest = OnboardingClient(harness)
    guest.visit("/onboarding/agency/form", {"name": "Harbour"})
    owner = guest.sign_in_on_other_device("agency")
    assert "Your own name" in owner.fetch_html("/onboarding/agency/review")

    assert owner.confirm("agency", user_name="x" * 500).status_code == 422
    owner.confirm("agency", user_name="Priya Raman")

    account = owner.get("/me")
    assert (account["name"], account["user"]["name"]) == ("Harbour", "Priya Raman")
