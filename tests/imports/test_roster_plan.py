from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zagent.domain.imports.roster import parse_roster
from zagent.domain.imports.roster_fields import build_mandate_from_values, flatten_mandate
from zagent.domain.imports.roster_plan import ExistingTalent, plan_import
from zagent.domain.mandates.mandate import Mandate
from zagent.gateways.sheets import read_sheet

ASK, FLOOR = "ask:instagram_reel", "floor:instagram_reel"


class InMemoryAgency:
    def __init__(self):
        self.talents = {}

    def import_rows(self, *rows, **plan_options):
        """Plan an import of the CSV `rows`, apply it to `talents` and return the plan."""
        text = "\n".join(["Name,Email,Handle,Currency,Reel ask,Reel floor", *rows])
        roster = parse_roster(read_sheet("r.csv", text.encode()))
        existing_talents = list(self.talents.values())
        plan = plan_import(
            roster.entries, existing_talents, rejected=roster.rejected, **plan_options
        )
        for change in plan.created + plan.updated + plan.unchanged:
            key = change.talent_id or change.values["handle"]
            assert change.talent_id or key not in self.talents
            before = self.talents[key].current if change.talent_id else {}
            self.talents[key] = ExistingTalent(key, before | change.values, change.imported)
        return plan


@pytest.fixture
def agency():
    return InMemoryAgency()


def group_rows_by_outcome(plan):
    return {name: [i["row"] for i in items] for name, items in plan.to_json().items() if items}


@pytest.mark.parametrize("ask_in_file", [2800, 3000])
def test_a_talents_own_change_is_a_conflict_and_is_kept(agency, ask_in_file):
    agency.import_rows("Ana,a@x.co,,USD,2800,2000")
    agency.talents["ana"].current[ASK] = 350_000
    plan = agency.import_rows(f"Ana,a@x.co,,USD,{ask_in_file},2000")
    assert group_rows_by_outcome(plan) == {"conflicts": [2]}
    assert "Instagram Reel ask is $3,500 on their account" in plan.conflicts[0].reason
    assert agency.talents["ana"].current[ASK] == 350_000


def test_the_agencys_change_is_applied_and_an_empty_cell_clears_nothing(agency):
    agency.import_rows("Ana,a@x.co,,USD,2800,2000")
    [change] = agency.import_rows("Ana Silva,A@x.co,,USD,3000,").updated
    assert change.values == {"name": "Ana Silva", ASK: 300_000}


def test_a_floor_that_nobody_set_follows_the_ask(agency):
    assert agency.import_rows("Ana,,,USD,2800,").created[0].values[FLOOR] == 280_000
    assert agency.import_rows("Ana,,,USD,2500,").updated[0].values == {ASK: 250_000, FLOOR: 250_000}
    assert agency.import_rows("Ana,,,USD,2500,2000").updated[0].values == {FLOOR: 200_000}
    assert "above its ask" in agency.import_rows("Ana,,,USD,1500,").rejected[0].reason


def test_namesakes_are_not_merged_and_a_second_import_changes_nothing(agency):
    rows = ["Ana,,,USD,100,", "Ana,,,USD,200,", "Ana,a@x.co,,USD,300,"]
    assert group_rows_by_outcome(agency.import_rows(*rows)) == {"created": [2, 3, 4]}
    assert list(agency.talents) == ["ana", "ana-2", "ana-3"]
    assert group_rows_by_outcome(agency.import_rows(*reversed(rows))) == {"unchanged": [2, 3, 4]}
    assert group_rows_by_outcome(agency.import_rows("Ana,,,USD,150,", "Ana,,,USD,250,")) == {
        "conflicts": [2, 3]
    }


@pytest.mark.parametrize("handle", ["", "ana"])
def test_a_corrected_email_updates_the_unclaimed_talent(agency, handle):
    agency.import_rows("Ana,a@x.co,,,,")
    plan = agency.import_rows(f"ANA,b@x.co,{handle},,,")
    assert group_rows_by_outcome(plan) == {"updated": [2]}
    assert (plan.updated[0].previous_email, plan.updated[0].values["email"]) == ("a@x.co", "b@x.co")


@pytest.mark.parametrize("handle", ["", "ana"])
def test_a_claimed_talents_email_is_never_changed(agency, handle):
    agency.import_rows("Ana,a@x.co,,,,")
    agency.talents["ana"] = replace(agency.talents["ana"], claimed=True)
    [conflict] = agency.import_rows(f"Ana,b@x.co,{handle},,,").conflicts
    assert "has claimed their account" in conflict.reason


@pytest.mark.parametrize("rows", [["Ana,b@x.co,,,,", "Ana,a@x.co,,,,"], ["Ana,b@x.co,ana-b,,,"]])
def test_a_namesake_is_created_beside_the_original_row_or_with_a_new_handle(agency, rows):
    agency.import_rows("Ana,a@x.co,,,,")
    assert [change.row for change in agency.import_rows(*rows).created] == [2]
    assert agency.talents["ana"].current["email"] == "a@x.co"


def test_a_new_email_among_namesakes_is_a_conflict_until_the_row_has_a_handle(agency):
    agency.import_rows("Ana,a@x.co,,,,", "Ana,b@x.co,,,,")
    [conflict] = agency.import_rows("Ana,a@x.co,,,,", "Ana,c@x.co,,,,").conflicts
    assert "handle (ana-2)" in conflict.reason
    [change] = agency.import_rows("Ana,a@x.co,,,,", "Ana,c@x.co,ana-2,,,").updated
    assert change.previous_email == "b@x.co"


@pytest.mark.parametrize(
    "rows",
    [
        ["Ana,c@x.co,,,,", "Ana,d@x.co,,,,"],
        ["Ana,b@x.co,,,,", "Bo,a@x.co,,,,"],
        ["Ana,c@x.co,,,,", "Cy,a@x.co,,,,"],
    ],
)
def test_two_rows_that_could_be_one_talent_are_both_conflicts(agency, rows):
    agency.import_rows("Ana,a@x.co,,,,", "Bo,b@x.co,,,,")
    assert group_rows_by_outcome(agency.import_rows(*rows)) == {"conflicts": [2, 3]}


def test_an_email_corrected_on_the_page_is_free_for_another_row(agency):
    agency.import_rows("Ana,a@x.co,,,,")
    agency.talents["ana"].current["email"] = "new@x.co"
    plan = agency.import_rows("Cy,a@x.co,,,,", "Ana,new@x.co,,,,")
    assert group_rows_by_outcome(plan) == {"created": [2], "unchanged": [3]}


def test_a_rejected_namesake_still_makes_a_name_ambiguous(agency):
    agency.import_rows("Ana,,,USD,100,")
    plan = agency.import_rows("Ana,,,USD,1.500,", "Ana,,,USD,900,")
    assert group_rows_by_outcome(plan) == {"conflicts": [3], "rejected": [2]}


def test_a_talent_who_changed_their_email_is_not_created_again(agency):
    agency.import_rows("Ana,a@x.co,,,,")
    agency.talents["ana"].current["email"] = "new@x.co"
    assert agency.import_rows("Ana,a@x.co,,,,").conflicts[0].fields == ("email",)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Bo,other@x.co,ana,,,", "handle belongs to Ana"),
        ("Ana,a@x.co,anna,,,", "does not change a talent's handle"),
        ("Ana,a@x.co,,EUR,,", "nothing is converted"),
        ("Bo,,taken,,,", "another account"),
    ],
)
def test_a_row_cannot_take_over_an_account_or_relabel_its_money(agency, row, cause):
    agency.import_rows("Ana,a@x.co,ana,USD,100,50")
    plan = agency.import_rows(row, taken_handles={"ana", "taken"})
    assert group_rows_by_outcome(plan) == {"conflicts": [2]}
    assert cause in plan.conflicts[0].reason


def test_rows_that_share_an_email_are_rejected_and_an_exact_repeat_counts_once(agency):
    plan = agency.import_rows("Ana,m@x.co,,,,", "Bo,m@x.co,,,,", "Cy,c@x.co,,,,", "Cy,c@x.co,,,,")
    assert group_rows_by_outcome(plan) == {"created": [4], "rejected": [2, 3, 5]}


def test_an_import_keeps_the_rules_that_a_roster_cannot_state():
    rate = {"format": "instagram_reel", "ask": 200, "floor": 100}
    old = Mandate(currency="USD", rates=[rate], other_rules=["No Sundays"], gift_policy="ask_me")
    new = build_mandate_from_values({ASK: 300, "name": "Ana"}, old)
    assert (new.other_rules, new.gift_policy) == (("No Sundays",), "ask_me")
    assert flatten_mandate(new) == {"currency": "USD", ASK: 300, FLOOR: 100}


FILES = st.lists(
    st.tuples(
        st.sampled_from(["Ana", "Ana", "Bo"]),
        st.sampled_from(["", "", "a@x.co", "b@x.co"]),
        st.sampled_from(["", "", "", "ana", "bo"]),
        st.just("USD"),
        st.sampled_from(["", "100", "200"]),
        st.sampled_from(["", "", "150"]),
    ).map(",".join),
    max_size=4,
)


@settings(max_examples=300)
@given(st.lists(FILES, min_size=1, max_size=3))
def test_importing_any_file_again_changes_nothing(files):
    agency = InMemoryAgency()
    for rows in files:
        first, second = agency.import_rows(*rows), agency.import_rows(*rows)
        assert (second.created, second.updated) == ([], [])
        assert {c.row for c in first.created + first.updated} <= {c.row for c in second.unchanged}


@pytest.mark.parametrize("heading", ["Max discount", "Max discount %", "max_discount_percent"])
def test_the_discount_limit_is_imported_and_its_default_is_no_conflict(heading):
    def plan_discount(cell, *talents):
        text = f"Name,Currency,Reel ask,{heading}\nAna,USD,2800,{cell}"
        return plan_import(parse_roster(read_sheet("r.csv", text.encode())).entries, talents)

    def build_talent(change, **mandate_changes):
        mandate = change.mandate.model_copy(update=mandate_changes)
        current_values = {"name": "Ana"} | flatten_mandate(mandate)
        return ExistingTalent("ana", current_values, change.imported, mandate)

    [creation] = plan_discount("").created
    [update] = plan_discount("5%", build_talent(creation)).updated

    assert (creation.mandate.max_discount_percent, update.mandate.max_discount_percent) == (15, 5)
    assert plan_discount("15", build_talent(creation)).unchanged
    assert plan_discount("15", build_talent(update)).updated[0].mandate == creation.mandate
    assert plan_discount("5", build_talent(creation, max_discount_percent=10)).conflicts
    assert "90" in plan_discount("95").rejected[0].reason
