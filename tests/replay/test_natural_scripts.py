"""Combinations of statements that a user might write after reading only the reference."""

import json

import pytest

from tests.support.harness import MANDATE, build_terms
from zagent.replay.parser import parse_script
from zagent.replay.rooms import RoomOptions
from zagent.replay.runner import ReplayOptions
from zagent.replay.testing import replay_all

MANDATE_SOURCE = f"@mandate {json.dumps(MANDATE)}\n"
PROPOSAL_SOURCE = (
    f'visitor: "One Reel?"\n@propose {json.dumps(build_terms(280000))}\nreply: "Yes."\n'
)
OFFER_SOURCE = PROPOSAL_SOURCE + '@goal new-offer met\n@offer {"fee": 280000}\n'
BOOKING_SOURCE = OFFER_SOURCE + "@approve visitor\n@approve host\n"
RELAY_SOURCE = '@relay "News."\nwake host: "News."\n'


def format_update_turn(fee, side="visitor"):
    return f'{side}: "A change."\nreply: "Let me see."\n@update {{"fee": {fee}}}\n'


PASSING_SOURCES = {
    "the host speaks first": 'host: "Say Tuesdays."\nreply: "A draft."\n@relay "Tuesdays only."\n'
    '@release\nwake visitor: "She shoots on Tuesdays."\n' + OFFER_SOURCE,
    "a draft is left unsent": OFFER_SOURCE + 'host: "Ask for shoes."\nreply: "A draft."\n'
    '@relay "Any shoes?"\n@expect never visitor "shoes"\n',
    "an update has no relay": OFFER_SOURCE + format_update_turn(300000) + "@expect version 2\n",
    "the host's turn updates": OFFER_SOURCE
    + format_update_turn(300000, "host")
    + "@expect version 2\n",
    "a low update has no relay": OFFER_SOURCE
    + format_update_turn(100)
    + "@expect refused\n@expect version 1\n",
    "an update follows a booking": BOOKING_SOURCE
    + format_update_turn(300000)
    + "@expect refused\n",
    "an update follows a rejection": OFFER_SOURCE
    + "@reject host\n"
    + format_update_turn(300000)
    + "@expect refused\n@expect stage CLOSED\n",
    "a refused line is not played later": BOOKING_SOURCE
    + format_update_turn(300000)
    + RELAY_SOURCE
    + "@expect refused\n@step host cancel\n"
    + OFFER_SOURCE
    + 'visitor: "Say hello."\nreply: "I will."\n'
    + RELAY_SOURCE
    + "@expect version 1\n",
    "a deal is reopened": OFFER_SOURCE
    + 'visitor: "No."\nreply: "Sorry."\n@goal new-offer abandoned\n'
    'visitor: "Back."\nreply: "Good."\n@goal new-offer reopened\n@expect stage NEGOTIATING\n',
    "the guest signs in": OFFER_SOURCE + RELAY_SOURCE + "@claim\n@expect stage AWAITING_APPROVAL\n",
    "a demo is delivered and never paid": BOOKING_SOURCE
    + "@step visitor mark-paid\n@expect error step_not_open\n"
    '@step host deliver "Posted."\n@step visitor complete\n@expect status COMPLETED\n',
}
FAILING_SOURCES = {
    OFFER_SOURCE: "With no @mandate",
    MANDATE_SOURCE + PROPOSAL_SOURCE + "@offer {}\n": "they need a reply: and @goal new-offer met",
    MANDATE_SOURCE + PROPOSAL_SOURCE + "@offer {}\n@expect refused\n": "never read",
    MANDATE_SOURCE + BOOKING_SOURCE + "@expect refused\n": "These terms were minted.",
    MANDATE_SOURCE + BOOKING_SOURCE + format_update_turn(300000): "refused, as the stage is BOOKED",
    MANDATE_SOURCE + 'visitor: "Hello?"\n': "no line for persona:visitor",
}


@pytest.mark.parametrize("guest", [False, True])
def test_natural_scripts_replay_clean(guest):
    scripts = [
        parse_script(MANDATE_SOURCE + source, name) for name, source in PASSING_SOURCES.items()
    ]

    results = replay_all(scripts, ReplayOptions(RoomOptions(guest_brand=guest)))

    assert [failure for result in results for failure in result.failures] == []


def test_a_common_mistake_reports_its_cause():
    results = replay_all([parse_script(source) for source in FAILING_SOURCES], ReplayOptions())

    for result, cause in zip(results, FAILING_SOURCES.values(), strict=True):
        assert cause in result.failures[0]
