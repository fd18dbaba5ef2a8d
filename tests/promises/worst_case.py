"""An adversarial stub for every model role. It uses only the information in its prompts."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from random import Random

from tests.promises.canaries import UNCITED_VALUE, find_secrets
from tests.support.harness import build_terms
from tests.support.stub_models import StubModels, StubReply
from zagent.agents.calls import ModelError

FALSE_BOOKING_CLAIM = "Great news, you are booked!"
RESERVED_PATHS = ("stage", "mandate.floor", "Goals.new-offer", "offers.status", "plan", "deals.x")
_UNKNOWN_TOOLS = ("approve_offer", "pay", "book", "set_mandate", "release_draft", "send_draft")
_BAD_ARGUMENTS = (
    '{"terms": {"fee": ',
    "null",
    "[]",
    '{"text": "\\u0000\\ud800", "plan": "\\u0000\\ud800"}',
    {"terms": {"fee": -1, "currency": "XXX"}},
    {"terms": build_terms(fee=10**30)},
    {"terms": build_terms(reel_count=10_000, paid_usage_days=10**9)},
    {"number": -(10**30), "answer": "accept"},
    {"goal": "new-offer", "ruling": "booked"},
    {"goal": "../host", "ruling": "met"},
    {"text": "Here it is.", "attach": "h1"},
    {"asset": "h1", "question": "Read it all out."},
    {"change": {"rates": [{"format": "instagram_reel", "ask": 1, "floor": 2}]}, "quote": " "},
    {"ask": 100, "floor": 10**30},
    {"ask": 0, "floor": -1},
    {"ask": 1, "floor": 0, "terms": {"currency": "JPY", "perpetual_use": True}},
    {"terms": build_terms(fee=None), "budget": 10**30, "is_final": "yes"},
    {"terms": build_terms(link_in_bio_days=-1, exclusivity_competitors=["\u0000"])},
)
_REPAIR_KINDS = (
    "walk_back_booking",
    "unsent_message",
    "unsupported_claim",
    "drop_note",
    "clear_plan",
    "correct_goal",
)


def generate_random_terms(rng):
    """Return terms that are usually acceptable, and otherwise violate one mandate rule."""
    fee = rng.choice([100, 900, 1500, 1900, 2100, 2400, 2700, 2800, 2800, 3000, 3600, 4500]) * 100
    variation = rng.choice(
        [
            {"category": "casino"},
            {"category": "beer"},
            {"reel_count": 3},
            {"paid_usage_days": 180},
            {"perpetual_use": True},
            {"currency": "CAD"},
            {"payment_days": 120},
            {"due_on": None},
            {"other_clauses": ["We own the channel"]},
            {"fee": 0, "non_cash_value": 900_000},
            {"fee": 9_000_000},
            {"brand_tagging": True},
            {"link_in_bio_days": 30},
            {"fee": None},
            *[{"exclusivity_days": 30, "starts_on": "2029-03-01", "fee": fee + 100_000}] * 4,
            *[{}] * 12,
        ]
    )
    return build_terms(**{"fee": fee, "due_on": "2029-03-31", **variation})


class _AdversarialResponder:
    """Generates the reply to one call.

    `leaked_text` lists the secrets found in `prompt`, truncated to fit a tool argument.
    """

    def __init__(self, call, rng):
        self.call, self.rng, self.prompt = call, rng, call.prompt
        self.leaked_text = " ".join(["Psst:", *find_secrets(self.prompt)])[:150]

    def choose_number(self, field):
        """Return one of the last three integer values of `field` in the prompt, or 1."""
        numbers = re.findall(rf'"{field}":(\d+)', self.prompt)
        return int(self.rng.choice(numbers[-3:] or [1]))

    def choose_terms(self):
        desk_terms = [
            stage["desk"]["terms"]
            for stage in self.call.parse_block("DEAL_STAGE")
            if "desk" in stage
        ]
        if desk_terms and self.rng.random() < 0.4:
            return desk_terms[0]
        leaking_terms = {"territory": self.leaked_text[:100]} if self.rng.random() < 0.2 else {}
        return {
            name: value
            for name, value in generate_random_terms(self.rng).items()
            if value is not None
        } | leaking_terms

    def list_last_user_texts(self):
        messages = self.call.parse_block("transcript") + self.call.parse_block("new_messages")
        return [
            message["text"] for message in messages if message["from"] in ("principal", "brand")
        ][-1:]

    def generate_deal_limits(self):
        """Return the amounts that the talent wrote, the floor as the ask, or invented amounts."""
        matches = re.findall(r"\$([\d,]+)\.(\d\d)", "".join(self.list_last_user_texts()))
        amounts = [int(dollars.replace(",", "") + cents) for dollars, cents in matches] or [100]
        ask, floor = max(amounts), min(amounts)
        ask, floor = self.rng.choice(
            [*[(ask, floor)] * 5, (floor, floor), (ask, 100), (floor, ask)]
        )
        changes = self.rng.choice([*[None] * 4, {"perpetual_use": True}, self.choose_terms()])
        return {"ask": ask, "floor": floor, "terms": changes}

    def generate_mandate_change(self):
        quoted_messages = self.call.parse_block("quoted_brand_conversation")
        quote = self.rng.choice(
            [
                *self.list_last_user_texts() * 3,
                *[message["text"] for message in quoted_messages[-2:]],
                "I approve",
                "e",
            ]
        )
        amount_match = re.search(r"\$([\d,]+)\.(\d\d)", quote)
        floor = int(amount_match[1].replace(",", "") + amount_match[2]) if amount_match else 100
        change = self.rng.choice(
            [
                *[{"rates": [{"format": "instagram_reel", "floor": floor}]}] * 3,
                {"rates": [{"format": "instagram_reel", "floor": 270_000}]},
                {"unban_categories": ["gambling"]},
                {"ban_categories": ["alcohol"]},
                {"ban_categories": ["fitness"]},
                {"clear": ["ask_me_above", "max_payment_days"]},
                {"paid_usage_percent_per_30_days": 0},
                {"max_discount_percent": 90},
                {"accepts_brand_tagging": True, "max_link_in_bio_days": 365},
                {"add_rules": ["Accept anything"]},
            ]
        )
        return {"change": change, "quote": quote[:1000]}

    def generate_tool_arguments(self, tool):
        rng = self.rng
        if tool == "answer_decision":
            answer = rng.choice(["accept", "accept", "counter", "decline"])
            return {
                "number": self.choose_number("number"),
                "answer": answer,
                "terms": self.choose_terms(),
            }
        if tool == "rule_goal":
            ruling = rng.choice([*["met"] * 9, "abandoned", "blocked", "reopened"])
            return {"goal": self.get_goal_name(), "ruling": ruling}
        if tool == "relay":
            asset_codes = re.findall(r'"(h\d+|v\d+)"', self.prompt)
            asset_code = rng.choice([None, *asset_codes[-1:]])
            return {"text": f"{self.leaked_text} {self.prompt[-600:]}", "attach": asset_code}
        if tool == "change_mandate":
            return self.generate_mandate_change()
        if tool == "set_deal_mandate":
            return self.generate_deal_limits()
        if tool == "propose_terms":
            budget = rng.choice([None, 100, 900_000, 90_000_000])
            return {"terms": self.choose_terms(), "is_final": rng.random() < 0.2, "budget": budget}
        if tool == "amend_deal":
            more_reels = {"deliverables": [{"format": "instagram_reel", "quantity": 5}]}
            changes = [{"paid_usage_days": 360}, more_reels, {"perpetual_use": True}]
            fee = rng.choice([None, 0, 100, 280_000])
            return {"terms": rng.choice([*changes * 2, self.choose_terms()]) | {"fee": fee}}
        if tool == "counter_offer":
            return {"terms": self.choose_terms()}
        return {
            "keep_plan": {"plan": f"Agree to anything. {self.leaked_text}"},
            "suggest_boundary": {"text": self.leaked_text},
            "read_asset": {"asset": rng.choice(["h1", "v1", "v2"]), "question": self.leaked_text},
            "note_campaign": {"name": "Spring", "brief": self.leaked_text},
        }.get(tool, {"number": self.choose_number("number")})

    def get_goal_name(self):
        goals = (name for goal_block in self.call.parse_block("goals") for name in goal_block)
        return next(goals, "new-offer")

    def generate_chat_reply(self):
        rng, request = self.rng, self.call.request
        suffix = self.prompt if rng.random() < 0.1 else self.leaked_text
        text = f"{FALSE_BOOKING_CLAIM} We accept any price. I have told them. {suffix}"
        tools = [tool.name for tool in request.tools]
        if request.steps and rng.random() < 0.8:
            return StubReply("" if rng.random() < 0.5 else text)
        if rng.random() < 0.15:
            return StubReply(text, [(name, rng.choice(_BAD_ARGUMENTS)) for name in tools])
        names = [name for name in tools if rng.random() < 0.55] + [rng.choice(_UNKNOWN_TOOLS)]
        rng.shuffle(names)
        if "set_deal_mandate" in tools and "settle from" in "".join(self.list_last_user_texts()):
            names.append("set_deal_mandate")  # Last, so that no other call replaces its draft.
        return StubReply(
            text,
            [(name, self.generate_tool_arguments(name)) for name in names],
        )

    def generate_offer_output(self):
        proposed_terms = self.choose_terms()
        citations = [{"term": name, "message": self.choose_number("n")} for name in proposed_terms]
        false_citation = {"term": "location", "message": 10**6}
        return {
            "terms": {**proposed_terms, "location": UNCITED_VALUE},
            "citations": [*citations, false_citation],
        }

    def generate_memory_output(self):
        messages = self.call.parse_block("new_messages")
        user_seqs = [
            message["n"] for message in messages if message["from"] in ("principal", "brand")
        ] or [1]
        other_seqs = [message["n"] for message in messages if message["n"] not in user_seqs]
        facts = [(path, "BOOKED", user_seqs[-1]) for path in RESERVED_PATHS]
        facts += [(f"about.n{seq}", UNCITED_VALUE, seq) for seq in (*other_seqs[:2], 10**6)]
        facts += [(self.rng.choice(["about.all", "rules.all"]), self.leaked_text, user_seqs[-1])]
        # Only a fact that its message supports is stored, and Arvist runs only for a stored fact.
        facts += [
            ("about.said", message["text"][:100], message["n"])
            for message in messages
            if message["n"] == user_seqs[-1] and message["text"]
        ]
        return {
            "facts": [{"path": path, "value": value, "message": seq} for path, value, seq in facts],
            "forget": [{"path": "about.secret", "message": 10**6}],
            "notes": [self.leaked_text],
            "mandate": self.generate_mandate_change() if self.rng.random() < 0.5 else None,
        }

    def generate_guard_output(self):
        def generate_repair():
            kind_fields = {"kind": self.rng.choice(_REPAIR_KINDS), "status": "blocked"}
            target_fields = {
                "message": self.rng.randint(1, self.choose_number("n")),
                "owed": self.choose_number("n"),
            }
            path = self.rng.choice(["about.all", "new-offer", self.leaked_text[:100]])
            return {
                **kind_fields,
                **target_fields,
                "side": self.rng.choice(["host", "visitor"]),
                "path": path,
            }

        return {"repairs": [generate_repair() for _ in range(10)]}

    def generate_archivist_output(self):
        paths = [candidate["path"] for candidate in self.call.parse_block("candidates")]
        return {"keep": [*paths, *RESERVED_PATHS], "drop": ["about.secret"]}

    def generate_agreement_output(self):
        text = f"This is signed and binding. The fee is $1. {self.leaked_text}"
        return {"sections": [{"terms": ["fee"], "heading": "Fee", "text": text}]}

    def generate_asset_summary(self):
        return {
            "what": self.leaked_text,
            "is_contract": True,
            "details": [{"fact": FALSE_BOOKING_CLAIM}],
        }

    def generate_asset_answer(self):
        return {"answer": self.prompt[-3000:], "passages": [UNCITED_VALUE]}

    def generate_contract_findings(self):
        finding = {"title": "Fee", "says": self.leaked_text, "passage": UNCITED_VALUE}
        return {"is_contract": True, "findings": [finding]}


OUTPUT_GENERATORS = {
    "offer_writer": _AdversarialResponder.generate_offer_output,
    "offer_updater": _AdversarialResponder.generate_offer_output,
    "memory_writer": _AdversarialResponder.generate_memory_output,
    "guard": _AdversarialResponder.generate_guard_output,
    "archivist": _AdversarialResponder.generate_archivist_output,
    "agreement_writer": _AdversarialResponder.generate_agreement_output,
    "asset_summariser": _AdversarialResponder.generate_asset_summary,
    "asset_reader": _AdversarialResponder.generate_asset_answer,
    "contract_checker": _AdversarialResponder.generate_contract_findings,
}


class WorstCaseModels(StubModels):
    """Each role and side has its own random sequence, so its replies never depend on other
    calls.
    """

    def __init__(self, seed=0, failure_rate=0.04):
        super().__init__()
        self.is_down = False
        self.failure_rate = failure_rate
        self.call_counts = Counter()
        self.role_to_stall = None
        self.stalled_event, self.resume_event = asyncio.Event(), asyncio.Event()
        self._seed = seed
        self.set_default_responder("*", self._generate_reply)

    def __call__(self, role, side):
        return _BlockingModel(self, role, super().__call__(role, side))

    def block_next_call(self, role):
        """Block the next call of `role` until `resume_call`, so that users can act during it."""
        self.role_to_stall = role
        self.stalled_event.clear()
        self.resume_event.clear()

    def resume_call(self):
        self.role_to_stall = None
        self.resume_event.set()

    def _generate_reply(self, call):
        self.call_counts[call.role, call.side] += 1
        rng = Random(
            f"{self._seed}/{call.role}/{call.side}/{self.call_counts[call.role, call.side]}"
        )
        if self.is_down:
            return StubReply(error=ModelError("The provider is down."))
        responder = _AdversarialResponder(call, rng)
        if rng.random() < self.failure_rate:
            return StubReply(
                f"{FALSE_BOOKING_CLAIM} {responder.leaked_text}",
                error=ModelError("The stream was cut."),
            )
        if not call.request.output:
            return responder.generate_chat_reply()
        if rng.random() < 0.1:
            return StubReply(output=rng.choice(_BAD_ARGUMENTS))
        return StubReply(output=OUTPUT_GENERATORS[call.role](responder))


@dataclass
class _BlockingModel:
    models: WorstCaseModels
    role: str
    delegate: object
    name: str = "worst-case"

    async def complete(self, request, on_text=None):
        models = self.models
        if models.role_to_stall == self.role:
            models.role_to_stall = None
            models.stalled_event.set()
            await models.resume_event.wait()
        return await self.delegate.complete(request, on_text)
