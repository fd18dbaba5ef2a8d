"""Derives the citations of accepted terms from the desk's rounds, without a model."""

from collections.abc import Sequence
from itertools import takewhile

from zagent.domain.desk.verdicts import Round
from zagent.domain.rooms.rooms import Message


def _find_proposal_seq(rounds: Sequence[Round], name: str, value: object) -> int | None:
    """Return the `seq` of the message since which every proposal has had `value` for `name`."""
    matching_rounds = list(
        takewhile(lambda item: getattr(item.proposal, name) == value, reversed(rounds))
    )
    return int(matching_rounds[-1].key) if matching_rounds else None


def cite_accepted_terms(
    rounds: Sequence[Round], messages: Sequence[Message]
) -> dict[str, int] | None:
    """Map each term that the last of `rounds` accepted to a `seq` in the visitor's `messages`.

    A term that the desk added cites the verdict. Return None unless that round is an acceptance
    and the only one for the last message of either party: a later message may change the terms,
    and of several proposals only a model can tell which was agreed.
    """
    party_seqs = [
        message.seq
        for message in messages
        if message.author == "person" or "carries" in message.data
    ]
    verdict_seqs = [message.seq for message in messages if message.kind == "verdict"]
    if not (rounds and party_seqs and verdict_seqs):
        return None
    verdict = rounds[-1].verdict
    last_message_rounds = [item for item in rounds if item.key == str(party_seqs[-1])]
    if verdict.verdict != "accept" or last_message_rounds != [rounds[-1]]:
        return None
    return {
        name: _find_proposal_seq(rounds, name, getattr(verdict.terms, name)) or verdict_seqs[-1]
        for name in verdict.terms.to_json()
    }
