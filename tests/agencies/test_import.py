import json

import pytest
from click.testing import CliRunner

from tests.agencies.roster_helpers import (
    HEADER,
    MARA,
    build_reel_mandate,
    claim_account,
    create_acting_client,
    create_agency,
    get_ask_and_floor,
    get_roster_by_handle,
    grant_agency_access,
    group_rows_by_outcome,
    import_roster,
)
from tests.support.harness import build_terms
from tests.support.page_client import (
    PageClient,
    capture_queries,
    create_assistant_client,
    select_texts,
)
from zagent.actions.agencies import storing
from zagent.cli import main
from zagent.domain.core.errors import UnavailableError

SAME_NAME_ROWS = "Ana Silva,ana@example.com,USD,900,700\nAna Silva,silva@example.com,EUR,400,300\n"


def build_roster_csv(row_count, ask=900):
    return HEADER + "".join(f"T {n:04},t{n}@example.com,USD,{ask},500\n" for n in range(row_count))


def test_situation_11_a_talent_s_change_is_kept_and_namesakes_stay_apart(
    create_harness, database_url
):
    harness = create_harness(database_url=database_url)
    agency, sheet = create_agency(harness), HEADER + MARA + SAME_NAME_ROWS
    assert group_rows_by_outcome(import_roster(agency, sheet, dry_run=True)) == {
        "created": [2, 3, 4]
    }
    assert get_roster_by_handle(agency) == {}
    import_roster(agency, sheet)
    mara = claim_account(harness)
    mara.put("/agencies/northlight", {"can_loosen": True})
    mara.put("/mandate", build_reel_mandate(350000, 200000))

    sheet = sheet.replace("900,700", "950,700")
    first, second = import_roster(agency, sheet), import_roster(agency, sheet)

    assert group_rows_by_outcome(first) == {"updated": [3], "unchanged": [4], "conflicts": [2]}
    assert "$3,500 on their account and $2,800 in the file" in first["conflicts"][0]["reason"]
    assert group_rows_by_outcome(second) == {"unchanged": [3, 4], "conflicts": [2]}
    assert get_ask_and_floor(mara) == (350000, 200000)
    assert get_ask_and_floor(create_acting_client(agency, "ana-silva")) == (95000, 70000)
    assert create_acting_client(agency, "ana-silva").get("/mandate")["version"] == 2
    assert get_ask_and_floor(create_acting_client(agency, "ana-silva-2")) == (40000, 30000)
    assert list(get_roster_by_handle(agency, q="SILVA")) == ["ana-silva", "ana-silva-2"]


def test_a_file_that_catches_up_with_the_talent_can_change_the_rate_again(harness):
    agency = create_agency(harness)
    import_roster(agency, HEADER + MARA)
    mara = claim_account(harness)
    mara.put("/agencies/northlight", {})
    mara.put("/mandate", build_reel_mandate(350000, 200000))

    assert group_rows_by_outcome(import_roster(agency, HEADER + MARA.replace("2800", "3500"))) == {
        "unchanged": [2]
    }
    assert group_rows_by_outcome(import_roster(agency, HEADER + MARA.replace("2800", "3600"))) == {
        "updated": [2]
    }
    assert get_ask_and_floor(mara) == (360000, 200000)
    assert mara.get("/agencies/acts")["acts"][0]["what"] == "changed by import: Instagram Reel ask"


@pytest.mark.parametrize("row", ["Mara Vale,,mara-vale,USD,1", "X,,MARA.VALE,USD,2800"])
@pytest.mark.parametrize("has_requested_access", [False, True])
def test_importing_an_existing_handle_grants_and_reveals_nothing(
    harness, row, has_requested_access
):
    mara, agency = harness.create_talent(email="mara@example.com"), create_agency(harness)
    if has_requested_access:
        agency.post("/roster/requests", {"handle": mara.handle})

    plan = import_roster(agency, f"Name,Email,Handle,Currency,Reel ask\n{row}\n")

    assert group_rows_by_outcome(plan) == {"conflicts": [2]}
    assert not any(amount in json.dumps(plan) for amount in ("2,800", "2800", "2,000"))
    assert [talent["email"] for talent in get_roster_by_handle(agency).values()] == [
        None
    ] * has_requested_access
    assert get_roster_by_handle(agency, q="mara@") == {}
    create_acting_client(agency, mara.handle).get("/mandate", 404)


@pytest.mark.parametrize("ask", ["2800", "3500", "1"])
def test_after_a_revocation_no_row_shows_what_the_mandate_has_become(harness, ask):
    agency = create_agency(harness)
    import_roster(agency, HEADER + MARA)
    mara = claim_account(harness)
    mara.delete("/agencies/northlight")
    mara.put("/mandate", build_reel_mandate(350000, 100))

    plan = import_roster(agency, HEADER + f"Mara Vale,,USD,{ask},1\n")

    assert [conflict["reason"] for conflict in plan["conflicts"]] == [
        "Mara Vale has their own account, and has not allowed you to act for them."
    ]
    assert get_ask_and_floor(mara) == (350000, 100)


def test_an_import_loosens_a_claimed_mandate_only_with_that_grant(harness):
    agency, lower_floor_csv = create_agency(harness), HEADER + MARA.replace("2000", "1000")
    import_roster(agency, HEADER + MARA)
    mara = claim_account(harness)
    mara.put("/agencies/northlight", {"can_approve": True})
    assert "would loosen" in import_roster(agency, lower_floor_csv)["conflicts"][0]["reason"]
    assert get_ask_and_floor(mara) == (280000, 200000)

    mara.put("/agencies/northlight", {"can_loosen": True})
    import_roster(agency, lower_floor_csv)

    assert get_ask_and_floor(mara) == (280000, 100000)


def test_an_import_corrects_an_unaccepted_address_and_never_a_claimed_one(harness):
    agency, registered_talent = create_agency(harness), harness.create_talent("Jo Park")
    grant_agency_access(agency, registered_talent, can_approve=True, can_loosen=True)
    import_roster(agency, HEADER + MARA)
    sheet = "Name,Handle,Email\nJo Park,jo-park,a@new.example\nMara Vale,mara-vale,b@new.example"

    plan = import_roster(agency, sheet)

    assert group_rows_by_outcome(plan) == {"updated": [3], "conflicts": [2]}
    assert plan["updated"][0]["previous_email"] == "mara@example.com"
    assert [talent["email"] for talent in get_roster_by_handle(agency).values()] == [
        None,
        "b@new.example",
    ]


def test_a_raised_floor_flags_an_open_offer(harness):
    agency = create_agency(harness)
    import_roster(agency, HEADER + MARA)
    deal = harness.create_deal(create_acting_client(agency, "mara-vale"))
    deal.visitor.propose(build_terms())

    import_roster(agency, HEADER + MARA.replace("2800,2000", "5000,4000"))

    assert "now outside your mandate" in deal.host.list_message_texts()[-1]
    assert deal.talent.get("/mandate")["version"] == 2


def test_only_what_was_previewed_is_imported(harness):
    agency = create_agency(harness)
    digest = import_roster(agency, HEADER + MARA + SAME_NAME_ROWS, dry_run=True)["digest"]
    import_roster(agency, HEADER + MARA)

    error = import_roster(agency, HEADER + MARA + SAME_NAME_ROWS, 409, previewed=digest)

    assert error["code"] == "stale_preview"
    assert list(get_roster_by_handle(agency)) == ["mara-vale"]


def test_a_failed_import_is_rolled_back(harness, monkeypatch):
    def raise_disk_full(*_):
        raise UnavailableError("The disk is full.")

    agency = create_agency(harness)
    monkeypatch.setattr(storing, "_record_audit_entries", raise_disk_full)

    import_roster(agency, build_roster_csv(30), 503)

    assert get_roster_by_handle(agency) == {}


def test_imports_and_the_roster_make_no_more_queries_for_more_talent(harness):
    def count_queries_and_rows(agency, sheet):
        page_client = PageClient(agency)
        with capture_queries(harness) as statements:
            import_roster(agency, sheet)
            import_roster(agency, sheet.replace("900", "950"))
            rows = page_client.fetch_texts("/agency/roster", "#roster .row")
        return len([statement for statement in statements if "jobs" not in statement]), len(rows)

    baseline_query_count, _ = count_queries_and_rows(
        create_agency(harness), build_roster_csv(30).replace("@", "x@")
    )
    assert count_queries_and_rows(
        agency := create_agency(harness, "Big"), build_roster_csv(60)
    ) == (baseline_query_count, 25)
    assert len(get_roster_by_handle(agency, page=3)) == 10


def test_import_options_resolve_ambiguous_columns_and_amounts(harness):
    agency, sheet = create_agency(harness), "Who;Price\nMara Vale;1.500\n"
    assert import_roster(agency, sheet, 422)["code"] == "no_header"
    options = {"mapping": {"Who": "name", "Price": "ask:instagram_reel"}, "currency": "EUR"}
    assert group_rows_by_outcome(import_roster(agency, sheet, options=options)) == {"rejected": [2]}

    import_roster(agency, sheet, options=options | {"dots_group_thousands": True})

    assert get_ask_and_floor(create_acting_client(agency, "mara-vale")) == (150000, 150000)


def test_a_currency_in_full_width_letters_is_read(harness):
    plan = import_roster(
        create_agency(harness), HEADER + MARA.replace("USD", "ＵＳＤ"), dry_run=True
    )

    assert plan["created"][0]["values"]["currency"] == "USD"


def test_only_an_agency_in_person_imports(harness):
    import_roster(harness.create_talent(), HEADER + MARA, 403)
    import_roster(create_assistant_client(create_agency(harness)), HEADER + MARA, 403)


def test_the_page_imports_without_scripts_and_leaves_out_unticked_rows(harness):
    agency, path = create_agency(harness), "/agency/roster/import"
    page_client, files = (
        PageClient(agency),
        {"file": ("r.csv", (HEADER + MARA + SAME_NAME_ROWS).encode())},
    )
    preview = page_client.fetch_page(path, 200, "POST", files=files)
    form = {item["name"]: item["value"] for item in preview.select("#preview > [type=hidden]")}
    form |= {"step": "import", "listed": [2, 3, 4], "keep": [2, 4]}

    page_client.post(path, **form)

    assert [item["email"][:4] for item in get_roster_by_handle(agency).values()] == ["silv", "mara"]
    assert (
        "changed since the preview"
        in select_texts(page_client.post(path, 409, **form), ".notice")[0]
    )


@pytest.fixture
def run_import_command(tmp_path, monkeypatch):
    """A function that runs `zagent roster import` with a string of arguments."""
    monkeypatch.setenv("Z_AGENT_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text(f"Shoe size,{HEADER}9,{MARA}8,Bad,nope,USD,1,1\n")
    CliRunner().invoke(main, ["accounts", "add", "Northlight", "--role", "agency"])
    return lambda arguments: CliRunner().invoke(main, ["roster", "import", *arguments.split()])


def test_the_command_previews_imports_and_repeats(run_import_command):
    runs = [
        run_import_command(f"r.csv --agency northlight --json {flags}")
        for flags in ("--dry-run", "", "")
    ]

    plans = [json.loads(run.stdout) for run in runs]
    assert [run.exit_code for run in runs] == [0, 0, 0]
    assert list(plans[0]) == ["created", "updated", "unchanged", "conflicts", "rejected"]
    assert plans[0] == plans[1]
    assert plans[1]["created"][0]["name"] == "Mara Vale"
    assert group_rows_by_outcome(plans[2]) == {"unchanged": [2], "rejected": [3]}
    assert "Columns not imported: 'Shoe size'" in runs[0].stderr
    assert "Row 3, Bad: Email" in run_import_command("r.csv --agency northlight").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("r.csv --agency nobody", "No agency has the handle"),
        ("gone.csv --agency northlight", "No such file"),
        ("r.csv --agency northlight --map Name", "write it like"),
        ("r.csv --agency northlight --map Name=age", "not a field"),
        ("r.csv --agency northlight --currency XYZW", "XYZW"),
    ],
)
def test_the_command_names_bad_input(run_import_command, line, cause):
    run = run_import_command(line)

    assert (run.exit_code, cause in run.stderr) == (2, True)


def test_a_curled_apostrophe_does_not_make_a_second_talent(harness):
    agency = create_agency(harness)
    import_roster(agency, "Name,Bio\nSam O'Neil,Surfs\n")

    assert group_rows_by_outcome(import_roster(agency, "Name,Bio\nSam O’Neil,Surfs\n")) == {
        "updated": [2]
    }
