"""Books a deal by chat and by email behind a stub model, and counts what the model is sent.

The rooms are unscripted, so the application skips the calls that it would skip in production.
"""

import tempfile
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import datetime, timedelta

import orjson

from tests.support import mail_driver
from tests.support.harness import AppHarness, PaneDriver, build_terms
from tests.support.mail_servers import SmtpServer
from tests.support.memory import build_facts_reply, count_shared_prefix
from tests.support.stub_models import StubReply

CACHE_TTL = timedelta(minutes=5)
GOAL_MET_CALL = "rule_goal", {"goal": "new-offer", "ruling": "met"}


@dataclass(frozen=True)
class Turn:
    """A user's message, the persona's responses to it, and the facts that it states."""

    side: str
    text: str
    responses: tuple[StubReply, ...]
    facts: dict | None = None


def build_desk_call(terms):
    return StubReply(calls=[("propose_terms", {"terms": terms})])


TURNS = (
    Turn(
        "visitor",
        "Hi, I'm Dana from Nimbus. We make trail running shoes, and we launch the Ridge 2 in "
        "April. What does Mara charge for an Instagram Reel?",
        (
            StubReply(
                "Good to meet you, Dana. Here are Mara's rates. When would the Reel go live?",
                [("share_rates", {"formats": ["instagram_reel"]})],
            ),
        ),
        {"about.product": "trail running shoes"},
    ),
    Turn(
        "visitor",
        "One Reel by 31 March, with no ads and no exclusivity. Could she do it for $2,100?",
        (
            build_desk_call(build_terms(fee=210000)),
            StubReply("Her audience is the one that you are launching to. Does that quote work?"),
        ),
    ),
    Turn(
        "visitor",
        "Maybe. We want it filmed outdoors on a real trail. Can you ask her if that is possible?",
        (
            StubReply(
                "I have asked her, and will tell you as soon as she answers.",
                [("relay", {"text": "Nimbus asks if you can film the Reel on a real trail."})],
            ),
        ),
        {"campaign.setting": "filmed outdoors on a real trail"},
    ),
    Turn(
        "host",
        "Yes, tell them that I film in Sintra most weekends.",
        (
            StubReply(
                "Here is a draft. Anything to add?",
                [("relay", {"text": "Yes, Mara can film it on a trail in Sintra."})],
            ),
        ),
        {"about.filming": "film in Sintra most weekends"},
    ),
    Turn(
        "visitor",
        "Perfect. Then let's go ahead at $2,800.",
        (
            build_desk_call(build_terms()),
            StubReply(
                "I am writing it up. Nothing is booked until you both approve.",
                [GOAL_MET_CALL, ("relay", {"text": "Nimbus agreed $2,800 for one Reel."})],
            ),
        ),
    ),
    Turn("visitor", "Thanks, I will sign it today.", (StubReply("Thank you, Dana."),)),
)


@dataclass(frozen=True)
class Prompt:
    """A request in the order in which providers cache it: tools, instructions, then context."""

    role: str
    sent_at: datetime
    static_part: bytes
    context: bytes

    @property
    def content(self):
        return self.static_part + self.context


class DealModel:
    """Answers every role with a valid response, and records each prompt."""

    def __init__(self, harness):
        self.clock, self.prompts = harness.clock, []
        self.persona_responses, self.facts = deque(), {}
        harness.models.set_default_responder("*", self.respond)

    def respond(self, call):
        self.prompts.append(Prompt(call.role, self.clock.now(), *encode_request(call.request)))
        match call.role:
            case "persona":
                return self.persona_responses.popleft()
            case "wake":
                return StubReply(f"There is news. {call.parse_block('news')[0]['text']}")
            case "memory_writer":
                return build_facts_reply(call, self.facts)
            case "archivist":
                paths = [candidate["path"] for candidate in call.parse_block("candidates")]
                return StubReply(output={"keep": paths})
            case "offer_writer":
                seq = call.parse_block("transcript")[-1]["n"]
                citations = [{"term": name, "message": seq} for name in build_terms()]
                return StubReply(output={"terms": build_terms(), "citations": citations})
            case "agreement_writer":
                return StubReply(output={"sections": call.parse_block("plain_draft")})
        return StubReply()


def encode_request(request):
    """Return the bytes of `request` that all rooms share, and the rest."""
    tools = orjson.dumps(
        [
            {"name": tool.name, "description": tool.description, "schema": tool.schema}
            for tool in filter(None, [*request.tools, request.output])
        ]
    )
    steps = (
        text
        for step in request.steps
        for text in (
            step.response.text,
            *(call.name + call.arguments for call in step.response.calls),
            *step.results,
        )
    )
    context = "".join([request.stable_context, request.fresh_context, *steps])
    return tools + request.instructions.encode(), context.encode()


def count_uncached_bytes(prompts, *, is_static_part_cached):
    """Return each role's bytes after the longest prefix that was sent within `CACHE_TTL`."""
    byte_counts = defaultdict(int)
    for index, prompt in enumerate(prompts):
        cached_contents = [
            prompt.static_part if is_static_part_cached else b"",
            *(
                earlier.content
                for earlier in prompts[:index]
                if prompt.sent_at - earlier.sent_at <= CACHE_TTL
            ),
        ]
        byte_counts[prompt.role] += len(prompt.content) - max(
            count_shared_prefix(content, prompt.content) for content in cached_contents
        )
    return byte_counts


class ChatChannel:
    """The brand answers within the guard's debounce, and the talent after 20 minutes."""

    def __init__(self, harness, _smtp):
        deal = harness.create_deal()
        self.harness, self.host, self.visitor = harness, deal.host, deal.visitor

    def send_message(self, side, text):
        getattr(self, side).send_message(text)

    def wait_for_user(self, side):
        self.harness.advance_time(seconds=40 if side == "visitor" else 1200)


class EmailChannel:
    """The brand writes by email, and each user answers after an hour."""

    def __init__(self, harness, smtp):
        self.harness, self.mail = harness, mail_driver.MailDriver(harness, smtp)

    @property
    def host(self):
        return self.mail.host

    @property
    def visitor(self):
        brand = self.mail.find_user_by_email(mail_driver.BRAND_ADDRESS)
        return PaneDriver(brand, self.host.room_id, "visitor")

    def send_message(self, side, text):
        address = mail_driver.BRAND_ADDRESS if side == "visitor" else mail_driver.TALENT_ADDRESS
        received_emails = self.mail.list_emails_to(address)
        self.mail.send_email(
            mail_driver.build_reply_email(received_emails[-1], text)
            if received_emails
            else mail_driver.build_email(f"Dana Lee <{address}>", mail_driver.PUBLIC_ADDRESS, text)
        )

    def wait_for_user(self, _side):
        self.harness.advance_time(hours=1)


def book_deal(channel_type):
    """Play `TURNS` on a new server, approve the offer on both sides, and return the prompts."""
    with (
        tempfile.TemporaryDirectory() as data_directory,
        SmtpServer() as smtp,
        AppHarness(
            data_directory,
            stub_models=True,
            smtp_url=smtp.url,
            mail_from=mail_driver.FROM_ADDRESS,
            public_url=mail_driver.SITE_URL,
        ) as harness,
    ):
        model, channel = DealModel(harness), channel_type(harness, smtp)
        for turn in TURNS:
            channel.wait_for_user(turn.side)
            model.persona_responses += turn.responses
            model.facts = turn.facts or {}
            channel.send_message(turn.side, turn.text)
            assert not model.persona_responses, f"The persona did not answer {turn.text!r}."
            for draft in channel.host.list_drafts():
                channel.host.send_draft(draft)
        channel.visitor.approve()
        channel.wait_for_user("host")
        status = channel.host.approve()["status"]
        assert status == "ACCEPTED", f"The offer is {status}, not ACCEPTED."
        harness.advance_time(minutes=5)
        return model.prompts
