"""A manager's rate card, with bare format headings, tax suffixes and audience figures."""

import pytest

from tests.agencies.roster_helpers import (
    claim_account,
    create_acting_client,
    create_agency,
    get_roster_by_handle,
    group_rows_by_outcome,
    import_roster,
)
from tests.support.harness import build_terms
from tests.support.page_client import capture_queries
from tests.support.prerequisites import PUBLIC_DATA_DIRECTORY
from zagent.actions.accounts.members import NewMember, register_member
from zagent.actions.agencies.importing import ReadingOptions, parse_roster_file
from zagent.domain.mandates.changes import is_stricter
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.mandates.pricing import Price, calculate_price
from zagent.domain.terms.terms import Terms
from zagent.web.mandate_form import build_mandate_form, parse_mandate_form

SHARED_RATE_CARD = PUBLIC_DATA_DIRECTORY.parent / "cases" / "managers-rate-card.csv"
HEADER = (
    "Creator,Email,Manager,Commission,Instagram,IG followers,Engagement rate,Reel,Reel floor,"
    "TikTok,Podcast mid-roll,Keynote (half day),Rush fee %,Deposit %,Payment terms,Min deal,"
    "VAT no\n"
)
INES = (
    'Ines Roca,ines@example.com,Noor,18%,@inesroca,61.5K,3.4%,"€1,800 + VAT","€1,500",€950,'
    '€400,"€3,000",30%,40%,Net 45,"€1,000",ES12345678Z\n'
)
OWEN = "Owen Hart,owen@example.com,Kit,10%,,lots,,£700 plus 20% VAT,,,,,,,,,\n"


def add_member(agency, name, email):
    agency.harness.write(register_member, agency.handle, NewMember(name=name, email=email))


def parse_csv(text, **options):
    return parse_roster_file("rates.csv", text.encode(), ReadingOptions(**options))


def map_rates(mandate):
    return {rate["format"]: (rate["ask"], rate["floor"]) for rate in mandate["rates"]}


def test_a_rate_card_imports_whole_and_reports_what_it_does_not_guess(create_harness, database_url):
    agency = create_agency(create_harness(database_url=database_url))
    add_member(agency, "Noor Aziz", "noor@example.com")

    plan = import_roster(agency, HEADER + INES + OWEN)

    assert all(column["field"] for column in plan["columns"])
    assert "'Keynote (half day)' is read as 4 hours" in plan["notes"][0]
    [tax_note], [count_note, manager_note] = (change["notes"] for change in plan["created"])
    assert "exclude VAT, but no rate is given" in tax_note
    assert "'lots' is not a whole number" in count_note
    assert "'Kit' is not assigned" in manager_note
    ines, owen = (create_acting_client(agency, handle) for handle in ("ines-roca", "owen-hart"))
    mandate = ines.get("/mandate")
    assert map_rates(mandate) == {
        "instagram_reel": (180_000, 150_000),
        "tiktok_video": (95_000, 95_000),
        "podcast_mid_roll": (40_000, 40_000),
        "speaking": (75_000, 75_000),
    }
    expected = {
        "currency": "EUR",
        "deposit_percent": 40,
        "max_payment_days": 45,
        "minimum_fee": 100_000,
        "minimum_hours": 4,
        "tax_percent": None,
        "other_rules": ["Rush fee: 30%", "Fees exclude VAT"],
    }
    assert {name: mandate.get(name) for name in expected} == expected
    assert owen.get("/mandate")["tax_percent"] == 20
    [channel] = ines.get("/media-kit")["channels"]
    assert [channel[name] for name in ("handle", "follower_count", "engagement_percent")] == [
        "inesroca",
        61_500,
        3.4,
    ]
    assert ines.get("/legal-details")["tax_id"] == "ES12345678Z"
    talent = get_roster_by_handle(agency)["ines-roca"]
    assert (talent["manager"]["name"], talent["commission_percent"]) == ("Noor Aziz", 18)
    assert group_rows_by_outcome(import_roster(agency, HEADER + INES + OWEN)) == {
        "unchanged": [2, 3]
    }

    add_member(agency, "Kit Lowe", "kit@example.com")
    changed_row = INES.replace("18%", "22%").replace("61.5K", "70K").replace("78Z", "79Y")
    plan = import_roster(agency, HEADER + changed_row.replace("30%", "35%") + OWEN)

    assert group_rows_by_outcome(plan) == {"updated": [2, 3]}
    roster = get_roster_by_handle(agency)
    assert roster["owen-hart"]["manager"]["name"] == "Kit Lowe"
    assert roster["ines-roca"]["commission_percent"] == 22
    assert ines.get("/media-kit")["channels"] == [channel | {"follower_count": 70_000}]
    assert ines.get("/legal-details")["tax_id"] == "ES12345679Y"
    assert ines.get("/mandate")["other_rules"] == ["Fees exclude VAT", "Rush fee: 35%"]


def test_a_claimed_talent_keeps_their_commission_tax_id_and_edits(harness):
    agency = create_agency(harness)
    import_roster(agency, HEADER + INES)
    ines = claim_account(harness, "ines@example.com")
    ines.put("/agencies/northlight", {"commission_percent": 18})
    sheet = HEADER + INES.replace("18%", "25%").replace("78Z", "79Y")

    [change] = import_roster(agency, sheet)["updated"]

    assert "stays at 18% until they accept 25%" in " ".join(change["notes"])
    talent = get_roster_by_handle(agency)["ines-roca"]
    assert talent["commission_percent"] == 18
    assert talent["requested_commission"]["commission_percent"] == 25
    assert ines.get("/legal-details")["tax_id"] == "ES12345678Z"
    assert group_rows_by_outcome(import_roster(agency, sheet)) == {"unchanged": [2]}

    ines.put("/agencies/northlight/commission", {})
    ines.put("/media-kit", {"channels": [{"platform": "instagram", "follower_count": 64_000}]})
    [conflict] = import_roster(agency, sheet)["conflicts"]

    assert "Instagram followers is 64,000 on their account and 61,500" in conflict["reason"]
    assert "Commission is 18% on their account and 25%" in conflict["reason"]


def test_the_query_count_does_not_grow_with_the_rate_card(harness):
    query_counts = []
    for name, row_count in (("Small", 6), ("Large", 30)):
        agency = create_agency(harness, name)
        rows = "".join(INES.replace("nes", f"{name}{index}") for index in range(row_count))
        changed_rows = rows.replace("18%", "9%").replace("61.5K", "7K").replace("78Z", "79Y")
        with capture_queries(harness) as queries:
            import_roster(agency, HEADER + rows)
            assert len(import_roster(agency, HEADER + changed_rows)["updated"]) == row_count
        query_counts.append(len(queries))
    assert query_counts[1] <= query_counts[0]


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("TikTok", "$900", {"ask:tiktok_video": 90_000}),
        ("TikTok", "90000", {}),
        ("TikTok", "90K", {}),
        ("TikTok", "tiktok.com/@ana", {"tiktok.account": "https://tiktok.com/@ana"}),
        ("IG Story (3 frames)", "900", {"ask:instagram_story": 90_000}),
        ("YouTube 2 min integration", "900", {"ask:youtube_integration": 90_000}),
        ("Reel (3 videos)", "$900", {}),
        ("Reel (1 day)", "$900", {}),
        ("Reel", "https://example.com/reel", {}),
        ("Reel 30s,Reel 60s", "$900,$1200", {}),
        ("Appearance fee (2 hours)", "$900", {"ask:appearance": 45_000, "minimum_hours": 2}),
        ("Podcast CPM", "$22.50", {"podcast_cpm": "$22.50"}),
        ("Deposit", "500", {}),
        ("IG followers", "61500.0", {"instagram.follower_count": 61_500}),
        ("IG followers", "6.15E+04", {"instagram.follower_count": 61_500}),
        ("Followers", "900", {}),
        (
            "IG followers,YT subs,Engagement",
            "1.2M,41.000,3%",
            {"instagram.follower_count": 1_200_000, "youtube.follower_count": 41_000},
        ),
    ],
)
def test_a_column_is_read_only_if_its_heading_and_cells_agree(headings, cells, expected):
    [entry] = parse_csv(f"Name,Currency,{headings}\nAna,USD,{cells}\n").entries

    assert entry.values == {"name": "Ana", "currency": "USD", **expected}


@pytest.mark.parametrize(
    "cells", ["£700 inc. VAT,,", "£700 + 20% VAT,5%,", "£700 + VAT + travel,,", "£700,,120%"]
)
def test_a_price_with_unclear_tax_or_an_impossible_commission_is_rejected(cells):
    roster = parse_csv(f"Name,Reel,VAT %,Commission %\nAna,{cells}\n")

    assert (len(roster.entries), len(roster.rejected)) == (0, 1)


def test_a_column_that_is_left_out_is_not_inferred():
    assert parse_csv("Name,Reel\nAna,£900\n", mapping={"Reel": None}).unmapped_labels == ["Reel"]


def test_minimums_raise_the_price_and_survive_the_mandate_form():
    rates = [
        {"format": "instagram_reel", "ask": 90_000, "floor": 60_000},
        {"format": "speaking", "ask": 75_000, "floor": 50_000},
    ]
    mandate = Mandate(currency="USD", rates=rates, minimum_fee=80_000, minimum_hours=4)
    talk = build_terms(deliverables=[{"format": "speaking", "quantity": 1}], hours=1)

    assert calculate_price(mandate, Terms(**build_terms())) == Price(90_000, 80_000)
    assert calculate_price(mandate, Terms(**talk)) == Price(300_000, 200_000)
    assert parse_mandate_form(build_mandate_form(mandate)) == mandate
    for name in ("minimum_fee", "minimum_hours"):
        assert not is_stricter(mandate, mandate.model_copy(update={name: None}))


@pytest.mark.skipif(not SHARED_RATE_CARD.exists(), reason="The shared case files are absent.")
def test_the_shared_rate_card_imports_every_row_and_column(harness):
    agency, sheet = create_agency(harness), SHARED_RATE_CARD.read_text(encoding="utf-8")

    plan = import_roster(agency, sheet)

    assert group_rows_by_outcome(plan) == {"created": [2, 3, 4, 5]}
    assert [column["header"] for column in plan["columns"] if not column["field"]] == []
    assert group_rows_by_outcome(import_roster(agency, sheet)) == {"unchanged": [2, 3, 4, 5]}
