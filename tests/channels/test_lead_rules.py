"""The lexical rules for signs of fraud and for dividing an email among talents."""

import pytest

from zagent.domain.channels.fraud_signs import list_fraud_signs
from zagent.domain.channels.talent_mentions import (
    TalentName,
    find_named_talents,
    list_prices,
    split_by_talent,
)
from zagent.domain.channels.verification import EmailVerification

TALENTS = [TalentName("m", "Mara Vale", "mara-vale"), TalentName("n", "Noor Aziz", "noor")]


@pytest.mark.parametrize(
    ("name", "address", "text", "expected_codes"),
    [
        ("Nike", "deals@gmail.com", "We pay $9,000.", ["free_mail"]),
        ("Bo", "bo@yahoo.co.uk", "I'm Bo from Acme Water.", ["free_mail"]),
        ("Bo Li", "bo@gmail.com", "One Instagram Reel for my bakery?", []),
        ("Nike", "bo@n1ke.com", "", ["lookalike_domain"]),
        ("Bo", "bo@nike.com.offers.io", "A Nike campaign", ["lookalike_domain"]),
        ("Bo", "bo@nirnbus.com", "I am writing on behalf of Nimbus.", ["lookalike_domain"]),
        ("Nike", "bo@promo.biz", "", ["unrelated_domain"]),
        ("Nike", "bo@mail.nike.co.uk", "We cover shipping, and send a discount code.", []),
        ("Bo", "bo@buyers.com", "I'm with Buyers. Our client is Nike. https://a.test/b", []),
        (
            "Bo",
            "b@a.com",
            "Pay a shipping\nfee. Send your login.",
            ["asks_for_fee", "asks_for_login"],
        ),
        ("Bo", "b@a.com", "Reply with the 6-digit code.", ["asks_for_code"]),
    ],
)
def test_serious_signs(name, address, text, expected_codes):
    signs = list_fraud_signs(name, address, address, text, EmailVerification())
    assert [sign["code"] for sign in signs if sign["is_serious"]] == expected_codes


def test_headers_and_links_are_checked():
    verification = EmailVerification("invalid_signature")
    signs = list_fraud_signs("Bo", "b@a.com", "b@b.com", "http://a.com@c.com/x", verification)
    assert [(sign["code"], sign["is_serious"]) for sign in signs] == [
        ("other_reply_to", True),
        ("failed_authentication", True),
        ("other_link_domains", False),
    ]
    assert "c.com" in signs[2]["text"]


def test_prices_are_told_from_other_numbers():
    text = "$3,000.00 or 3k or 3.000 € or 3000, three thousand"
    assert list_prices(text) == [*["3000"] * 4, "three thousand"]
    signature = "March 2027, 365 days, 400k followers, +1 (415) 555-0100, 500 Market St, CA 94105"
    assert list_prices(signature) == []


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("Are mara vale and @noor free?", ["m", "n"]),
        ("Is Mara free? Write to noor@a.test", []),
        ("Mara Vale at $3,000 and Noor at $2,000", None),
        ("Is Sam Lee free, or Mara Vale?", None),
    ],
)
def test_talents_are_named_in_full_or_by_handle(text, expected_ids):
    roster = [*TALENTS, TalentName("a", "Sam Lee", "sam-a"), TalentName("b", "Sam Lee", "sam-b")]
    named_ids = find_named_talents(text, roster)
    assert (named_ids and sorted(named_ids)) == expected_ids


@pytest.mark.parametrize(
    ("text", "expected_parts"),
    [
        ("That works.", {"m": "That works."}),
        ("Can you do $2,500?", {"m": "Can you do $2,500?"}),
        ("March for both.", {"m": "March for both.", "n": "March for both."}),
        ("$2,500 for Mara and $4,000 for Noor.", {"m": "$2,500 for Mara", "n": "$4,000 for Noor."}),
        (
            "Noor:\nOne Reel\n4000\n\nThat works.",
            {"m": "That works.", "n": "Noor:\nOne Reel\n4000"},
        ),
        ("Hi,\nIs Noor free?", {"n": "Hi,\nIs Noor free?"}),
        ("Mara and Noor for $6,000.", None),
        ("$6,000 for both.", None),
        ("$2,500 and $4,000 for Mara and Noor.", None),
        ("Can Noor match 2.8k?", None),
        ("Is $5,100 firm?", None),
        ("Mara gets $2,500. Her colleague gets $4,000.", None),
        ("For both, see https://docs.google.com/d/1", None),
    ],
)
def test_a_reply_is_divided_or_withheld(text, expected_parts):
    split_text = split_by_talent(text, TALENTS, {"m": {"2800"}, "n": {"5100"}}, "m")
    assert (None if split_text.has_withheld_text else split_text.parts) == expected_parts
