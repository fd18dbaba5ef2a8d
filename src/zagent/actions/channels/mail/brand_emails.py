"""Composes the one email that a brand gets for a batch of its pane's messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zagent.actions.channels.cards import list_open_cards
from zagent.actions.channels.mail.brand_texts import (
    Passage,
    list_passages,
    remove_superseded_notices,
)
from zagent.actions.channels.mail.offer_texts import build_terms_table
from zagent.actions.channels.mail.promotion import format_confirmation_notice
from zagent.actions.channels.mail.shown_cards import list_email_seqs
from zagent.actions.channels.mail.work_acceptance import (
    find_delivered_offer,
    is_acceptable_by_reply,
)
from zagent.actions.core.brand_people import load_brand_people
from zagent.actions.core.notifications import get_party_name
from zagent.actions.deals.rates import find_kit_summary, list_room_rate_rows
from zagent.domain.channels.channels import Thread
from zagent.domain.channels.email_body import Block, EmailBody, Heading, Link, Table
from zagent.domain.channels.salutations import format_greeting, split_salutations
from zagent.domain.deals.drafts import Decision
from zagent.domain.deals.offer import Offer, get_email_stage_line
from zagent.domain.desk.messages import format_first_question, format_priced_package
from zagent.domain.desk.verdicts import Verdict
from zagent.domain.rooms.rooms import Message, Room
from zagent.store.assets import assets
from zagent.store.channels.handovers import list_jointly_handed_room_ids
from zagent.store.channels.leads import find_room_lead
from zagent.store.core.transaction import Transaction
from zagent.store.deals import drafts
from zagent.store.deals.offers import find_current_offer
from zagent.store.desk import list_rounds

_CLOSING = "Best regards,"


@dataclass(frozen=True)
class BrandEmail:
    body: EmailBody
    sender_name: str
    authorship_line: str
    reply_codes: list[int]
    copy_blocks: list[Block]
    """The body for a Cc recipient, who can neither sign from it nor answer with a code."""


def get_agent_name(tx: Transaction, room: Room) -> str:
    talent_name = get_party_name(tx, room, "host")
    return talent_name if room.paused else f"{talent_name}'s agent"


def build_brand_footer(tx: Transaction, room: Room, authorship_line: str) -> list[str | Link]:
    return [
        get_email_stage_line(room.stage, find_current_offer(tx, room)),
        *filter(None, [authorship_line]),
    ]


def format_contact_greeting(tx: Transaction, room: Room) -> str:
    brand_name, contact = get_party_name(tx, room, "visitor"), load_brand_people(tx, room).contact
    name = contact.name if contact else brand_name
    # A contact that was entered without a name has the brand's.
    return format_greeting(None if name == brand_name and " " not in name else name)


def _split_paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph]


@dataclass
class _Composer:
    tx: Transaction
    room: Room
    thread: Thread
    messages: Sequence[Message]
    offer_to_sign: Offer | None

    def __post_init__(self) -> None:
        tx, room, messages = self.tx, self.room, self.messages
        self.talent_name = get_party_name(tx, room, "host")
        self.passages = [
            passage
            for message in remove_superseded_notices(messages)
            for passage in list_passages(message, self.talent_name)
        ]
        self.has_reply = any(passage.source != "code" for passage in self.passages)
        self.has_offer_notice = any("offer" in message.data for message in messages)
        has_verdict = any(message.kind == "verdict" for message in messages)
        rounds = list_rounds(tx, room, limit=1) if has_verdict else []
        self.verdict = rounds[0].verdict if rounds else None
        self.counter = next(
            (
                card
                for card in list_open_cards(tx, room, "visitor")
                if isinstance(card, Decision) and card.terms
            ),
            None,
        )
        self.is_forwarded = not self.has_reply and any(
            message.data.get("sent") for message in messages
        )
        self.is_first_email = not list_email_seqs(self.thread, self.thread.references)

    def compose(self, signing_step: Sequence[Block]) -> BrandEmail | None:
        passages = [*self._list_fallback_passages(), *self.passages, *self._list_file_notices()]
        attachments = [*self._list_rate_blocks(), *self._list_terms_blocks()]
        if not (passages or attachments):
            return None
        author = next((passage.author for passage in passages if passage.author), None)
        sender_name = author or get_agent_name(self.tx, self.room)
        greeting = format_contact_greeting(self.tx, self.room)
        closing, signature = _CLOSING, sender_name
        paragraphs: list[str] = []
        for passage in passages:
            if passage.source == "code":
                paragraphs.append(passage.text)
                continue
            parts = split_salutations(passage.text, (author or self.talent_name).partition(",")[0])
            if parts.greeting or (parts.has_greeting and not paragraphs):
                greeting = parts.greeting
            closing = parts.closing or closing
            if parts.signature and passage.source == "person":
                closing, signature = parts.closing, parts.signature
            paragraphs += _split_paragraphs(parts.body)
        # A reply that ends by asking something has its next step, which belongs after the terms.
        question = [paragraphs.pop()] if self._is_question_last(paragraphs, attachments) else []
        next_step = self._list_next_step_blocks(signing_step)
        authorship_line = self._format_authorship_line(passages, author)
        body = EmailBody(
            greeting=greeting,
            blocks=[*self._list_deal_label(), *dict.fromkeys(paragraphs), *attachments, *question],
            next_step=next_step,
            sign_off=f"{closing}\n{signature}".strip(),
            footer=[
                *filter(None, [format_confirmation_notice(self.tx, self.room, self.thread)]),
                *build_brand_footer(self.tx, self.room, authorship_line),
            ],
        )
        copy_blocks = replace(body, next_step=self._list_signer_note()).list_main_blocks()
        reply_codes = [self.counter.code] if self.counter else []
        return BrandEmail(body, sender_name, authorship_line, reply_codes, copy_blocks)

    def _list_file_notices(self) -> list[Passage]:
        """Report the attachments that were not read. A link is often only part of a signature."""
        return [
            Passage(message.text, "code")
            for message in self.messages
            if (asset_id := message.data.get("failed_asset"))
            and not assets.get_or_raise(self.tx, asset_id).url
        ]

    def _list_deal_label(self) -> list[Block]:
        """Name the talent if the thread also carries other talents' deals."""
        lead = find_room_lead(self.tx, self.room.id)
        joint_room_ids = list_jointly_handed_room_ids(self.tx, self.room.id)
        is_shared = (lead and lead.group_id) or len(joint_room_ids) > 1
        return [Heading(f"About {self.talent_name}")] if is_shared else []

    @staticmethod
    def _is_question_last(paragraphs: Sequence[str], attachments: Sequence[Block]) -> bool:
        return bool(attachments) and len(paragraphs) > 1 and paragraphs[-1].endswith("?")

    def _format_authorship_line(self, passages: Sequence[Passage], author: str | None) -> str:
        if any(passage.source == "persona" for passage in passages):
            return f"Written by {self.talent_name}'s AI agent. {self.talent_name} can read this."
        return "" if author else f"Sent automatically for {self.talent_name}."

    def _list_fallback_passages(self) -> list[Passage]:
        """Return code's own answer, which is used only if nobody wrote one."""
        if self.has_reply:
            return []
        if self.verdict and not self.has_offer_notice:
            return [Passage(self._format_verdict(self.verdict), "code")]
        if self._is_introduction():
            has_rates = (summary := find_kit_summary(self.tx, self.room)) and summary.price_rows
            suffix = " In case it helps, here are our rates." if has_rates else ""
            return [
                Passage(f"Thanks for getting in touch about {self.talent_name}.{suffix}", "code")
            ]
        if self.is_forwarded and not self.passages:
            text = f"Thanks for your email. {self.talent_name} will get back to you personally."
            return [Passage(text, "code")]
        if not self.passages and any("unanswered" in message.data for message in self.messages):
            return [Passage("Thanks for your email. Could you tell us a little more?", "code")]
        return []

    def _format_verdict(self, verdict: Verdict) -> str:
        match verdict.verdict:
            case "accept":
                return "That works for us. Here are the terms:"
            case "counter":
                return "Thanks for the proposal. Here is what we can do:"
            case "ask" if verdict.listed:
                return "Thanks for the details. Here is our price:"
            case "ask":
                return f"Thanks for the details. {format_first_question(verdict)}"
            case "escalate":
                return f"Thanks. This one needs an answer from {self.talent_name} personally."
            case _:
                return verdict.message

    def _is_introduction(self) -> bool:
        """Whether this answers a first email without a model, which cannot tell what was asked."""
        is_new = self.is_first_email and self.room.offer_id is None
        return self.is_forwarded and is_new and self.room.mode == "auto"

    def _list_rate_blocks(self) -> list[Block]:
        requests = [item.data.get("rates", []) for item in self.messages if "rates" in item.data]
        if not (requests or self._is_introduction()):
            return []
        is_quoted = self.verdict and self.verdict.list_quotes()
        summary = find_kit_summary(self.tx, self.room)
        if requests:
            rows = list_room_rate_rows(self.tx, self.room, requests[-1])
        else:
            rows = summary.price_rows if summary else []
        blocks: list[Block] = [Table(rows)] if rows and not is_quoted else []
        # A verdict's base price can come in several emails, and the kit is needed only once.
        is_kit_requested = any(
            item.kind != "verdict" and "rates" in item.data for item in self.messages
        )
        if summary and (is_kit_requested or self.is_first_email):
            blocks += [Table(summary.audience_rows)] if summary.audience_rows else []
            name = self.talent_name
            label = f"{name}'s media kit" if summary.has_kit else f"More about {name}"
            blocks.append(Link(label, summary.url))
        return blocks

    def _list_terms_blocks(self) -> list[Block]:
        """Return the table of the terms that are now in question, if the messages concern any."""
        has_terms_update = any(
            {"terms", "reminder", "asks_to_sign"} & message.data.keys() for message in self.messages
        )
        if self.counter and self.counter.terms:
            return [build_terms_table(self.counter.terms)] if has_terms_update else []
        if self.verdict and not self.has_offer_notice:
            return self._list_quote_blocks(self.verdict)
        if (offer := self.offer_to_sign) and has_terms_update:
            return [build_terms_table((offer.amendment or offer).terms)]
        return []

    @staticmethod
    def _list_quote_blocks(verdict: Verdict) -> list[Block]:
        quote = verdict.terms if verdict.verdict in ("accept", "counter") else verdict.listed
        if quote is None:
            return []
        options = {"A smaller option": verdict.smaller, "A larger option": verdict.bundle}
        return [
            build_terms_table(quote),
            *(
                f"{label}: {format_priced_package(item, quote)}."
                for label, item in options.items()
                if item
            ),
        ]

    def _list_signer_note(self) -> list[Block]:
        if not (self.offer_to_sign and self.has_offer_notice):
            return []
        signer = load_brand_people(self.tx, self.room).signing_link_recipient
        return [f"The link to sign goes to {signer.email}."] if signer and signer.email else []

    def _list_next_step_blocks(self, signing_step: Sequence[Block]) -> list[Block]:
        if self.counter:
            return [
                "If that works for you, reply “Yes” and we'll send the agreement to sign. "
                "Otherwise, tell us what you'd change."
            ]
        if offer := self.offer_to_sign:
            is_countersigned = "host" in (offer.amendment or offer).approved_by
            if is_countersigned and signing_step and self.has_offer_notice:
                return ["It's signed on our side, so yours is the last signature.", *signing_step]
            return [*signing_step] or self._list_signer_note()
        if delivered_offer := find_delivered_offer(self.tx, self.room):
            action = (
                "reply “Accept”"
                if is_acceptable_by_reply(self.tx, delivered_offer)
                else "accept it on the page where you paid, which releases the payment"
            )
            return [
                f"If you're happy with the work, {action}. If anything needs changing, "
                "tell us what."
            ]
        if self._is_introduction():
            # An unverified sender's email is passed on only after their reply.
            note = "just reply to confirm" if self.room.guest else "we'll get back to you"
            return [f"What do you have in mind, and for when? If you've already said, {note}."]
        if self.room.guest:
            return self._list_confirmation_request()
        is_quote = self.verdict and self.verdict.list_quotes()
        return ["Does that work for you?"] if is_quote and not self.has_reply else []

    def _list_confirmation_request(self) -> list[Block]:
        """Ask an unverified sender for the reply that releases what was deferred for it."""
        kinds = {effect.kind for effect in drafts.list_deferred_effects(self.tx, self.room.id)}
        if "offer" in kinds:
            return ["Reply to confirm, and we'll send the agreement to sign."]
        if not kinds or any(passage.text.endswith("?") for passage in self.passages):
            return []
        return [f"Reply to confirm, and we'll take this to {self.talent_name}."]


def compose_brand_email(
    tx: Transaction,
    room: Room,
    thread: Thread,
    messages: Sequence[Message],
    offer_to_sign: Offer | None,
    signing_step: Sequence[Block],
) -> BrandEmail | None:
    """Return the email for `messages`, or None if they contain nothing for the brand to read."""
    return _Composer(tx, room, thread, messages, offer_to_sign).compose(signing_step)
