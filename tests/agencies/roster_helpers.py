"""Helpers that create an agency, import roster files and claim the imported accounts."""

import json

from tests.support.harness import ApiClient
from zagent.actions.accounts.authentication import consume_sign_in_link
from zagent.actions.accounts.credentials import EMAILED_LINK_LIFETIME, issue_sign_in_link
from zagent.actions.accounts.invitations import issue_invitation_link
from zagent.store.invitations import invitations

HEADER = "Name,Email,Currency,Reel ask,Reel floor\n"
MARA = "Mara Vale,mara@example.com,USD,2800,2000\n"


def create_agency(harness, name="Northlight", email=None):
    return harness.create_user(name, "agency", email)


def import_roster(agency, csv_text, status=200, options=None, **params):
    """POST `csv_text` to /roster/import, assert `status` and return the response body."""
    data = {"options": json.dumps(options)} if options else None
    files = {"file": ("roster.csv", csv_text.encode())}
    return agency.call(
        "POST", "/roster/import", None, status, files=files, data=data, params=params
    )


def group_rows_by_outcome(plan):
    """Map each non-empty outcome of an import plan to its row numbers."""
    kinds = ("created", "updated", "unchanged", "conflicts", "rejected")
    return {kind: [change["row"] for change in plan[kind]] for kind in kinds if plan[kind]}


def get_roster_by_handle(agency, **params):
    return {talent["handle"]: talent for talent in agency.get("/roster", **params)["talents"]}


def create_acting_client(agency, handle):
    """Return an API client with which `agency` acts for the talent `handle`."""
    person = ApiClient(agency.harness, agency.token, handle=handle)
    person.headers["X-Acting-For"] = handle
    return person


def issue_email_link(harness, email):
    return harness.write(issue_sign_in_link, None, EMAILED_LINK_LIFETIME, email=email)


def issue_claim_link(harness, email):
    def issue_link(tx):
        invitation = invitations.fetch_first(tx, invitations.select_by("email"), email=email)
        return issue_invitation_link(tx, invitation)

    return harness.write(issue_link)


def claim_account(harness, email="mara@example.com"):
    """Accept the invitation of `email` to its imported account and return the talent's client."""
    return _consume_link(harness, issue_claim_link(harness, email))


def sign_in_by_email(harness, email):
    return _consume_link(harness, issue_email_link(harness, email))


def _consume_link(harness, link):
    sign_in = harness.write(consume_sign_in_link, link.rpartition("/")[2])
    return ApiClient(harness, sign_in.session, sign_in.account.id, sign_in.account.handle)


def grant_agency_access(agency, talent, **permissions):
    """Request and grant consent, then return a client of `agency` acting for `talent`."""
    agency.post("/roster/requests", {"handle": talent.handle})
    talent.put(f"/agencies/{agency.handle}", permissions)
    return create_acting_client(agency, talent.handle)


def build_reel_mandate(ask, floor):
    return {"currency": "USD", "rates": [{"format": "instagram_reel", "ask": ask, "floor": floor}]}


def get_ask_and_floor(person):
    [rate] = person.get("/mandate")["rates"]
    return rate["ask"], rate["floor"]
