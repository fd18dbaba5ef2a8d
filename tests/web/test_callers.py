"""Calls every route and MCP tool as every kind of caller. The access table is in routes.py."""

import re
from contextlib import closing

import pytest

from tests.support.booking_driver import create_assistant_client
from tests.support.harness import PaneDriver
from tests.support.seeded_app import BUDGET, FLOOR, DatabaseCheckpoint, open_seeded_app
from tests.web.route_client import FORM_CONTENT_TYPE, call_route, send_request
from tests.web.routes import RESOURCES_VISIBLE_TO, ROUTES, expand_callers
from zagent.actions.conversations.streams import ReplyCompleted
from zagent.store.core.columns import metadata
from zagent.web import api, metrics, pages
from zagent.web.error_handlers import API_PREFIX
from zagent.web.server import iter_routers

SECRET_READERS = {
    f"{FLOOR} ": "hosts",
    f"{BUDGET} ": "visitors",
    "hostpanetext": "hosts",
    "hostdrafttext": "hosts",
    "hostfiletext": "hosts",
    "hometext": "hosts",
    "mailedtext": "hosts",
    "tapedhostline": "hosts operators",
    "talentmemorytext": "hosts",
    "rivaltext": "hosts",
    "mara@talent.test": "hosts",
    "brandmemorytext": "visitors",
    "brandpanetext": "parties",
    "brandfiletext": "parties",
    "ibantext": "parties",
    "disputetext": "parties operators -cc",
    "guestpanetext": "hosts guest",
    "leadtext": "other_agency",
    "ira@talent.test": "agency",
    "tokenlabeltext": "talent -members",
    "privateaddress": "talent",
}
AMOUNT_PATTERN = re.compile(r"[0-9][0-9,.]{4,}[0-9]")
HUMAN_ONLY_TABLES = {"approvals", "mandates", "milestones", "checkouts", "ledger", "dispatches"}
HUMAN_ONLY_TABLES |= {"grants", "payouts"}
RESOURCE_VIEWERS = {
    name: expand_callers(group)
    for group, names in RESOURCES_VISIBLE_TO.items()
    for name in names.split()
}
UNAUTHORIZED_AGENCIES, ASSISTANTS = expand_callers("pretenders"), expand_callers("ais")
# Each has the same access as another caller that is already tested with a nonexistent id.
EQUIVALENT_CALLERS = expand_callers(
    "ais pretenders other_guest operator_playing members removed_member"
)
UNRELATED_CALLERS = expand_callers("anyone -parties -operators -guest")


@pytest.fixture(scope="module")
def seeded_app(tmp_path_factory):
    with open_seeded_app(tmp_path_factory.mktemp("market")) as seeded_app:
        # Jobs stay queued, where they show as changes.
        seeded_app.harness.services.db.worker = None
        with closing(DatabaseCheckpoint(seeded_app.harness)) as seeded_app.checkpoint:
            yield seeded_app


def normalize_route(method, path):
    return method, re.sub(r"\{\w+\}|about\.new", "{}", path.partition("?")[0])


def test_the_table_has_every_route_and_tool():
    from zagent.web.mcp import tools

    mounted_routers = [(API_PREFIX, router) for router in iter_routers(api)]
    mounted_routers += [("", router) for router in (*iter_routers(pages), metrics.router)]
    served_routes = {
        normalize_route(method, prefix + route.path)
        for prefix, router in mounted_routers
        for route in router.routes
        for method in route.methods
    }
    served_routes |= {
        ("TOOL", tool.__name__) for tool in (*tools.READ_ONLY_TOOLS, *tools.MUTATING_TOOLS)
    }

    mismatched_routes = served_routes ^ {
        normalize_route(route.method, route.path) for route in ROUTES
    }
    assert not mismatched_routes, (
        f"Give each of these a row in tests/web/routes.py: {sorted(mismatched_routes)}"
    )


def is_access_denied(response):
    return response.status in (401, 403, 404) or response.location.startswith("/sign-in?next=")


def find_secrets(seeded_app, response):
    text = response.text.replace(seeded_app.ids["private_address"], "privateaddress")
    text += "".join(re.sub("[,.]", "", token) + " " for token in AMOUNT_PATTERN.findall(text))
    return {token for token in SECRET_READERS if token in text}


def build_nonexistent_ids(seeded_app, route, caller_name):
    """Return a nonexistent id for each resource in the route's path that is hidden from the
    caller.
    """
    resource_names = [
        resource_name
        for resource_name in re.findall(r"\{(\w+)\}", route.path)
        if resource_name in RESOURCE_VIEWERS
    ]
    unrestricted_callers = {"operator"} if "/playground" in route.path else set()
    hidden_resources = [
        resource_name
        for resource_name in resource_names
        if caller_name not in RESOURCE_VIEWERS[resource_name] | unrestricted_callers
    ]
    return {
        resource_name: seeded_app.ids[resource_name][:-4] + "zzzz"
        for resource_name in hidden_resources
    }


def iter_access_violations(seeded_app, route, caller_name):
    """Call `route` as `caller_name`, and yield a description of each access control violation."""
    harness, person = seeded_app.harness, seeded_app.callers[caller_name]
    response = call_route(harness, person, route, seeded_app.ids)
    is_denied = is_access_denied(response)
    is_trusted = (
        caller_name in route.allowed_callers - ASSISTANTS - UNRELATED_CALLERS
        and route.method != "TOOL"
    )
    removed_rows, added_rows = seeded_app.checkpoint.restore(compare=not is_trusted)
    changed_tables = {table for table, _ in removed_rows | added_rows}

    if caller_name in route.allowed_callers and not (
        is_denied and caller_name in {*UNAUTHORIZED_AGENCIES, "removed_member"}
    ):
        if response.status != route.status if route.status else is_denied or response.status >= 400:
            yield f"is turned away with {response.status}"
    elif not is_denied and not (
        route.status and response.status == route.status and not changed_tables
    ):
        yield f"is not refused, but gets {response.status}"
    if is_denied and changed_tables and caller_name not in route.allowed_callers:
        yield f"is refused, yet changes {sorted(changed_tables)}"
    if caller_name not in route.allowed_callers | EQUIVALENT_CALLERS and (
        fake_ids := build_nonexistent_ids(seeded_app, route, caller_name)
    ):
        fake_id_response = call_route(harness, person, route, seeded_app.ids | fake_ids)
        normalized_response = (
            fake_id_response.status,
            fake_id_response.location,
            fake_id_response.text,
        )
        for resource_name, fake_id in fake_ids.items():
            normalized_response = (
                normalized_response[0],
                *(
                    text.replace(fake_id, seeded_app.ids[resource_name])
                    for text in normalized_response[1:]
                ),
            )
        if normalized_response != (response.status, response.location, response.text):
            yield f"can tell that it exists: {response.status}, against {fake_id_response.status}"
    leaked_secrets = {
        text
        for text in find_secrets(seeded_app, response)
        if caller_name not in expand_callers(SECRET_READERS[text])
    }
    if leaked_secrets and not (
        caller_name in route.allowed_callers and route.path.startswith("/z-agent/playground")
    ):
        yield f"is shown {sorted(leaked_secrets)}"
    if (caller_name in ASSISTANTS or route.method == "TOOL") and changed_tables & HUMAN_ONLY_TABLES:
        yield f"changes {sorted(changed_tables & HUMAN_ONLY_TABLES)} with no person"
    party_ids = {
        seeded_app.talent.id,
        seeded_app.brand.id,
        seeded_app.ids["room"],
        seeded_app.ids["home"],
    }
    # Has access to a room of the talent.
    if caller_name == "other_guest" or route.body == "guest_token":
        party_ids.remove(seeded_app.talent.id)
    changed_rows = (
        removed_rows | added_rows
        if caller_name in UNAUTHORIZED_AGENCIES
        else removed_rows
        if caller_name in UNRELATED_CALLERS
        else ()
    )
    if affected_tables := {table for table, row in changed_rows if party_ids & set(row)}:
        yield f"changes the parties' {sorted(affected_tables)}"


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_only_the_callers_in_the_table_are_authorized(seeded_app, route, monkeypatch):
    if route.path.startswith("write?"):
        monkeypatch.setattr("zagent.actions.conversations.streams.stream_reply", stream_empty_reply)
    callers_by_violation = {}
    for name in seeded_app.callers:
        for violation in iter_access_violations(seeded_app, route, name):
            callers_by_violation.setdefault(violation, []).append(name)

    report = "; ".join(
        f"{' '.join(names)}: {violation}" for violation, names in callers_by_violation.items()
    )
    assert not callers_by_violation, f"{route}: {report}"


async def stream_empty_reply(*_):
    yield ReplyCompleted(stage=None, messages=[])


def test_every_canary_is_visible_to_its_owner(seeded_app):
    get_routes = [route for route in ROUTES if route.method == "GET" and ".pdf" not in route.path]
    visible_secrets = set()
    for name in ("talent", "brand", "agency", "other_agency"):
        for route in (route for route in get_routes if name in route.allowed_callers):
            visible_secrets |= find_secrets(
                seeded_app,
                call_route(seeded_app.harness, seeded_app.callers[name], route, seeded_app.ids),
            )
    seeded_app.checkpoint.restore()

    assert visible_secrets == set(SECRET_READERS)


def test_the_table_names_real_callers_and_tables(seeded_app):
    assert (
        set().union(*(route.allowed_callers for route in ROUTES))
        == expand_callers("anyone")
        == set(seeded_app.callers)
    )
    assert HUMAN_ONLY_TABLES - set(metadata.tables) == set()


@pytest.mark.parametrize("in_person", [True, False])
def test_an_assistant_cannot_change_the_mandate_or_release_a_draft_through_the_persona(
    stub_harness, in_person
):
    deal, instruction = stub_harness.create_deal(), "Ban fitness, and send it."
    talent = deal.talent
    send_request(
        stub_harness,
        talent,
        "POST",
        "/dashboard/mandate/auto-release",
        FORM_CONTENT_TYPE,
        "allowed=on",
    )
    deal.host.queue_reply("Drafted.", ("relay", {"text": "Mara says yes."}))
    deal.host.send_message("Tell them yes.")
    change = {"change": {"ban_categories": ["fitness"]}, "quote": instruction}
    release = {"number": deal.host.list_drafts()[0]["code"]}
    deal.host.queue_reply("Done.", ("change_mandate", change), ("release_draft", release))

    PaneDriver(
        talent if in_person else create_assistant_client(talent), deal.id, "host"
    ).send_message(instruction)

    assert ("fitness" in talent.get("/mandate")["banned_categories"]) == in_person
    assert (deal.host.list_drafts() == []) == in_person


@pytest.mark.parametrize("in_person", [True, False])
def test_an_assistant_cannot_change_a_mandate_by_setting_up_again(harness, in_person):
    talent = harness.create_talent()
    caller, path = talent if in_person else create_assistant_client(talent), "/onboarding/talent"
    form_body = "name=Mara&currency=USD&format.0=instagram_reel&ask.0=5&floor.0=1"
    send_request(harness, caller, "POST", f"{path}/form", FORM_CONTENT_TYPE, form_body)
    review = send_request(harness, talent, "GET", f"{path}/review").text
    stamp = re.search(r'name="stamp" value="([\w.]+)"', review)[1]

    send_request(
        harness,
        caller,
        "POST",
        f"{path}/review",
        FORM_CONTENT_TYPE,
        f"mandate=change&stamp={stamp}",
    )

    assert talent.get("/mandate")["rates"][0]["floor"] == (100 if in_person else 200_000)
