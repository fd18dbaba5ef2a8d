from dataclasses import dataclass, replace

from hypothesis import given
from hypothesis import strategies as st

from tests.support.harness import MANDATE, START_TIME, build_terms
from zagent.domain.accounts.accounts import Account, Profile
from zagent.domain.assets.assets import Asset
from zagent.domain.commitments import Commitment
from zagent.domain.conversations.views import build_view, estimate_message_chars, truncate_messages
from zagent.domain.deals.drafts import Decision, Dispatch, Draft
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT
from zagent.domain.memory.entries import MemoryEntry
from zagent.domain.rooms.rooms import Message, Pane, Room
from zagent.domain.terms.terms import Terms

ROOM = Room("rm_1", "deal", "host", "visitor", START_TIME)
WORDS = st.text("abc", min_size=1, max_size=6).map("zq{}".format)


def build_message(side, seq, text):
    return Message(ROOM.id, side, seq, "person", "chat", text, {}, START_TIME)


@dataclass
class FakeRecords:
    """Room records in which all private data of a side contains that side's marker word."""

    words: dict
    host_message_count: int = 1
    operator_only_text: str = "for-operators"

    def get_account(self, side):
        role, word = "talent" if side == "host" else "brand", self.words[side]
        return Account(side, side, side, role, Profile(), word, START_TIME)

    def get_pane(self, side):
        seq = self.host_message_count if side == "host" else 1
        return Pane(ROOM.id, side, side, {}, START_TIME, seq, plan=f"plan {self.words[side]}")

    def list_messages(self, side, after):
        seqs = range(after + 1, self.get_pane(side).seq + 1)
        return [build_message(side, seq, self.words[side]) for seq in seqs]

    def list_memory_entries(self, side):
        texts_by_kind = {
            "fact": f"fact {self.words[side]}",
            "note": self.operator_only_text,
            "flag": self.operator_only_text,
        }
        return [
            MemoryEntry(ROOM.id, side, kind, kind, text, "", START_TIME)
            for kind, text in texts_by_kind.items()
        ]

    def list_decisions(self):
        mandate_decision = Decision(
            "dc", ROOM.id, "host", "host", 1, "mandate", self.words["host"], None, START_TIME
        )
        idle_bid_decision = replace(mandate_decision, kind="terms", data={"unasked": True})
        return [mandate_decision, idle_bid_decision][: self.host_message_count]

    def list_drafts(self, side):
        return [
            Draft(
                "df", ROOM.id, side, side, 1, "message", f"draft {self.words[side]}", 1, START_TIME
            )
        ]

    def list_dispatches(self):
        return [
            Dispatch(
                "dp", ROOM.id, "host", "note", f"held {self.words['visitor']}", "held", START_TIME
            )
        ]

    def find_mandate(self):
        return Mandate(**MANDATE, other_rules=[self.words["host"]])

    def list_commitments(self):
        day = START_TIME.date()
        return [Commitment(kind="deal", starts_on=day, ends_on=day, brand=self.words["host"])]

    def list_assets(self, side):
        return [Asset("as", ROOM.id, side, self.words[side], "ready", START_TIME)]

    def get_media_kit(self):
        return EMPTY_MEDIA_KIT

    def find_offer(self):
        return None

    def find_verdict(self):
        reason = self.words["host"]
        return Verdict(
            verdict="decline", terms=Terms(**build_terms()), message="No.", reason=reason
        )


@given(WORDS, WORDS, st.integers(0, 90))
def test_the_visitors_view_does_not_depend_on_the_hosts_secrets(
    secret, other_secret, host_message_count
):
    records = FakeRecords({"host": secret, "visitor": "hello"})
    other_records = FakeRecords({"host": other_secret, "visitor": "hello"}, host_message_count)
    assert build_view(ROOM, records, "visitor", START_TIME) == build_view(
        ROOM, other_records, "visitor", START_TIME
    )


@given(WORDS)
def test_the_host_sees_the_brands_words_and_nothing_else_of_that_side(word):
    view = build_view(ROOM, FakeRecords({"host": "mine", "visitor": word}), "host", START_TIME)
    assert [message.text for message in view.visitor_messages] == [word]
    assert word not in repr(replace(view, visitor_messages=(), assets=()))
    assert view.mandate.other_rules == ("mine",)


@given(st.sampled_from(ROOM.sides))
def test_no_side_sees_notes_flags_or_an_email_address(side):
    view_text = repr(build_view(ROOM, FakeRecords({"host": "a", "visitor": "b"}), side, START_TIME))
    assert "fact " in view_text
    assert FakeRecords.operator_only_text not in view_text
    assert "example.com" not in view_text


@given(st.lists(st.integers(0, 900), max_size=40), st.integers(100, 5000))
def test_a_transcript_keeps_its_newest_lines_within_the_budget(lengths, budget):
    messages = [build_message("host", seq, "x" * length) for seq, length in enumerate(lengths)]
    transcript = truncate_messages(messages, budget)
    assert transcript == messages[len(messages) - len(transcript) :]
    assert transcript[-1:] == messages[-1:]
    assert len(transcript) == 1 or sum(map(estimate_message_chars, transcript)) <= budget
    if sum(map(estimate_message_chars, messages)) <= budget:
        assert transcript == messages
