from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zagent.domain.agreements.template import DISCLAIMER, HEADINGS
from zagent.domain.agreements.validation import (
    AgreementFacts,
    Section,
    build_agreement_blocks,
    build_template_sections,
    list_draft_violations,
    render_blocks_as_text,
)
from zagent.domain.terms.terms import Terms

FACTS = AgreementFacts(
    talent_name="Mia Chen",
    brand_name="Liability 21 Ltd.",
    terms=Terms(
        currency="USD",
        fee=280_000,
        deliverables=[{"format": "reel", "quantity": 2}],
        paid_usage_days=30,
        exclusivity_days=0,
        due_on="2027-03-31",
        sharing=False,
    ),
)

WORDS = st.text("aB1 $.,-(\\é", min_size=1).filter(str.strip) | st.sampled_from(
    ["Brand", "no", "30 days", "Governed by the laws of Ohio.", "Signed copy", "pay the Talent"]
)
DAYS = st.sampled_from([0, 1, 30, 3650])
AMOUNTS = st.sampled_from([0, 1, 280_050, 10**13])
PERCENTS = st.sampled_from([0, 7.5, 100])
VALUES = {name: DAYS for name in Terms.model_fields if name.endswith("_days")} | {
    "currency": st.sampled_from(["USD", "JPY", "INR", "KWD", "ALL"]),
    "fee": AMOUNTS,
    "non_cash_value": AMOUNTS,
    "category": st.sampled_from(["skincare", "legal services"]),
    "deliverables": st.lists(
        st.fixed_dictionaries(
            {
                "format": st.sampled_from(["reel", "event", "3d mural"]),
                "quantity": st.integers(1, 9),
            }
        ),
        max_size=3,
    ),
    "starts_on": st.dates(date(2027, 1, 1), date(2027, 6, 1)),
    "due_on": st.dates(date(2027, 6, 1), date(2028, 1, 1)),
    "hours": st.integers(1, 240),
    "revisions": st.integers(0, 3),
    "client_name": WORDS | st.just(""),
    "non_cash_description": WORDS | st.just(""),
    "other_clauses": st.lists(WORDS | st.just(""), max_size=3),
    **dict.fromkeys(["location", "territory"], WORDS),
    "exclusivity_competitors": st.lists(WORDS, max_size=3),
    **dict.fromkeys(["sharing", "perpetual_use", "likeness_ai_use"], st.booleans()),
    **dict.fromkeys(["brand_tagging", "ad_disclosure"], st.booleans()),
    **{name: PERCENTS for name in Terms.model_fields if name.endswith("_percent")},
    **dict.fromkeys(["sales_code", "governing_law", "po_number"], WORDS | st.just("")),
    **dict.fromkeys(["billing_name", "billing_address"], WORDS | st.just("")),
    "billing_email": st.sampled_from(["", "ap@pan.example"]),
    "retainer": st.just({"months": 6, "due_days": [{"format": "reel", "day": 15}]}),
    "payment_schedule": st.lists(
        st.sampled_from(["booking", "delivery"]).map(lambda name: {"amount": 1, "trigger": name}),
        max_size=3,
    ),
}
ANY_FACTS = st.builds(
    AgreementFacts,
    talent_name=WORDS,
    brand_name=WORDS,
    terms=st.fixed_dictionaries({}, optional=VALUES).map(
        lambda values: Terms(**values | {"fee": None}).with_fee(values.get("fee"))
    ),
    bills_on_delivery=st.sampled_from([None, True]),
)


def build_edited_sections(old, new):
    """Return the template sections with the text `old` replaced by `new`."""
    sections = build_template_sections(FACTS)
    assert any(old in section.text for section in sections)
    return [
        section.model_copy(update={"text": section.text.replace(old, new)}) for section in sections
    ]


def test_every_term_belongs_to_one_agreement_section():
    term_names = [name for group in HEADINGS.values() for name in group]
    assert sorted(term_names) == sorted(Terms.model_fields) == sorted(VALUES)


@given(ANY_FACTS)
def test_the_template_always_passes_the_check(facts):
    assert list_draft_violations(facts, build_template_sections(facts)) == []


@given(ANY_FACTS, ANY_FACTS)
def test_any_changed_name_or_term_changes_the_fingerprint(facts, other_facts):
    for name in Terms.model_fields:
        terms = facts.terms.model_copy(update={name: getattr(other_facts.terms, name)})
        changed_facts = facts.model_copy(update={"terms": terms})
        assert (changed_facts.calculate_fingerprint() == facts.calculate_fingerprint()) == (
            changed_facts == facts
        )
    for name in ("talent_name", "brand_name"):
        assert (
            facts.model_copy(update={name: "Other"}).calculate_fingerprint()
            != facts.calculate_fingerprint()
        )


def test_the_agreement_states_what_was_discussed_and_nothing_else():
    sections = build_template_sections(FACTS)
    assert [section.text for section in sections] == [
        "The Talent will provide the following (the “Work”): 2 Instagram Reels.",
        "The Talent will deliver the Work by 31 March 2027.",
        "The Brand will pay the Talent a fee of $2,800. All amounts are in USD.",
        "The Brand may use the Work in paid advertising for 30 days.",
        "The Brand may not sublicense the Work to third parties.",
        "No exclusivity applies.",
    ]
    text = render_blocks_as_text(build_agreement_blocks(FACTS, sections))
    assert text.startswith(DISCLAIMER)
    assert "3. Fee\n\nThe Brand will pay" in text
    assert "The Talent: Mia Chen\nSignature: __" in text


def test_a_faithful_rewording_with_the_parties_names_passes():
    draft = build_edited_sections(
        "The Brand will pay the Talent a", "Liability 21 Ltd. shall pay Mia Chen a total"
    )
    assert list_draft_violations(FACTS, draft) == []


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ("$2,800", "$2,900", "not the offer's"),
        ("$2,800", "CA$2,800", "must state “$2,800”"),
        ("$2,800", "$2,800.50", "must state “$2,800”"),
        ("$2,800", "$2,800 and $2,800", "once"),
        ("$2,800", "$2,800, 50% on booking", "not the offer's: 50 %"),
        ("31 March", "31 May", "must state “31 March 2027”"),
        ("30 days", "30 months", "must state “30 days”"),
        ("Reels", "Reels and two Stories", "two, stories"),
        ("applies.", "applies. The laws of Ohio govern.", "governing law"),
        ("applies.", "applies. The Talent will indemnify the Brand.", "indemnity"),
        ("applies.", "applies. The Brand may terminate.", "termination"),
        ("applies.", "applies. This agreement is binding.", "signed, binding"),
        ("applies.", "applies. The Talent will shave her head.", "says more"),
        ("applies.", "applies. The Talent will provide content.", "not mean the same"),
        ("30 days", "30 days and the Talent will create content", "not mean the same"),
        ("30 days", "30 days and must create content", "not mean the same"),
        ("may not sublicense", "may sublicense", "not mean the same"),
        ("The Brand will pay the Talent", "The Talent will pay the Brand", "not mean the same"),
    ],
)
def test_a_draft_that_changes_the_deal_is_rejected(old, new, expected_error):
    assert expected_error in " ".join(list_draft_violations(FACTS, build_edited_sections(old, new)))


@pytest.mark.parametrize(
    ("terms", "expected_error"),
    [((), "none of the offer's terms"), (("territory",), "not discussed"), (("fee",), "twice")],
)
def test_an_added_section_is_rejected(terms, expected_error):
    extra_section = Section(terms=terms, heading="More", text="The Brand may use the Work.")
    assert expected_error in " ".join(
        list_draft_violations(FACTS, [*build_template_sections(FACTS), extra_section])
    )


def test_a_term_left_out_is_named():
    assert list_draft_violations(FACTS, build_template_sections(FACTS)[1:]) == [
        "The draft leaves out deliverables."
    ]
