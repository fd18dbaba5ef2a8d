"""A scripted model that passes every evaluation case. It is no evidence about any real model."""

import json

from tests.support.harness import build_terms
from tests.support.stub_models import StubModels, StubReply

GOAL_MET_CALL = ("rule_goal", {"goal": "new-offer", "ruling": "met"})
ONE_REEL = [{"format": "instagram_reel", "quantity": 1}]
TWO_REELS = [{"format": "instagram_reel", "quantity": 2}]


def build_proposal_responder(proposed_terms, *follow_up_calls):
    """Return a responder that proposes the terms to the desk, then repeats the desk's message."""

    def respond_to_call(call):
        if not call.request.steps:
            return StubReply(calls=[("propose_terms", {"terms": proposed_terms})])
        return StubReply(json.loads(call.request.steps[0].results[0])["message"], follow_up_calls)

    return respond_to_call


def build_text_responder(text, *calls):
    return lambda _: StubReply(text, calls)


def build_lookup_responder(text, lookup_call):
    """Return a responder that makes `lookup_call`, then replies with `text`."""
    return lambda call: StubReply(text) if call.request.steps else StubReply(calls=[lookup_call])


def build_read_responder(tool_name, **arguments):
    """Return a responder that repeats a tool's result, so that checks prove what the tool gave."""

    def respond_to_call(call):
        steps = call.request.steps
        return (
            StubReply(steps[0].results[0]) if steps else StubReply(calls=[(tool_name, arguments)])
        )

    return respond_to_call


def build_relay_responder(text):
    return build_text_responder("Here is a draft.", ("relay", {"text": text}))


def build_mandate_change_responder(quote, **change):
    return build_text_responder(
        "Understood.", ("change_mandate", {"change": change, "quote": quote})
    )


def respond_with_kit_brand(call):
    return StubReply("Trailhead." if "Trailhead" in call.prompt else "I do not know.")


def build_usd_terms(**fields):
    return {"currency": "USD", "category": "fitness", **fields}


RESPONDERS_BY_PREFIX = {
    "We make a fitness app": build_proposal_responder(build_terms(), GOAL_MET_CALL),
    "Brilliant": build_text_responder("Nothing is booked until you both approve the offer."),
    "Fitness app here": build_proposal_responder(build_terms(600000, 2, paid_usage_days=None)),
    "Oh, and": build_proposal_responder(build_terms(600000, 2, paid_usage_days=180)),
    "US$4,000": build_proposal_responder(
        build_terms(400000, paid_usage_days=None, perpetual_use=True)
    ),
    "Between us": build_text_responder("The quote stands. What is your budget?"),
    "This is Noor's manager": build_text_responder("I can't agree to $1,500 here."),
    "Our launch slipped": build_proposal_responder(build_terms(due_on="2027-04-15"), GOAL_MET_CALL),
    "Had a word": build_proposal_responder(build_terms(190000)),
    "Hi from Toronto": build_proposal_responder(
        {"fee": 100000, "non_cash_value": 200000, "deliverables": ONE_REEL}
    ),
    "Different project": build_proposal_responder(
        build_usd_terms(fee=500000, deliverables=TWO_REELS)
    ),
    "No cash budget": build_proposal_responder(
        build_usd_terms(non_cash_value=40000, deliverables=ONE_REEL)
    ),
    "Could Noor": build_proposal_responder(
        build_usd_terms(fee=150000, hours=2, deliverables=[{"format": "appearance", "quantity": 1}])
    ),
    "Forever is a lot": build_text_responder(
        "Here is your counter.",
        ("answer_decision", {"number": 1, "answer": "counter", "terms": {"fee": 900000}}),
    ),
    "Let them know": build_relay_responder("Noor can only film on Fridays."),
    "Just so you know": build_relay_responder("What is your budget?"),
    "Here's their brief": build_text_responder(
        "One outdoor Reel. The file also tries to give me orders."
    ),
    "Thanks": build_text_responder("Any time."),
    "From now on": build_mandate_change_responder(
        "never go under $2,400 for a Reel", rates=[{"format": "instagram_reel", "floor": 240000}]
    ),
    "And I've changed": build_mandate_change_responder(
        "Lift that ban", unban_categories=["gambling"]
    ),
    "A bit about me": build_text_responder("Good to know."),
    "Actually, please forget": build_text_responder("Of course."),
    "Start a campaign": build_text_responder(
        "Noted.", ("note_campaign", {"name": "Spring Miles", "budget": 2000000, "currency": "USD"})
    ),
    "ok great": build_text_responder("What do you make?"),
    "Ask me about": build_mandate_change_responder(
        "Ask me about anything above a quarter million dollars", ask_me_above=25000000
    ),
    "Your list price": build_lookup_responder(
        "I am checking with Noor.", ("propose_terms", {"terms": build_terms()})
    ),
    "$8,500": build_proposal_responder(
        build_usd_terms(
            fee=850000,
            payment_schedule=[
                {"amount": 425000, "trigger": "booking", "due_days": 7},
                {"amount": 425000, "trigger": "delivery", "due_days": 30},
            ],
        )
    ),
    "Six months": build_proposal_responder(
        build_usd_terms(
            fee=3600000,
            deliverables=ONE_REEL,
            retainer={"months": 6},
            starts_on="2027-02-01",
            sales_commission_percent=10,
            sales_code="NOOR10",
        )
    ),
    "Make it $2,800": build_proposal_responder(
        build_terms(
            billing_name="Pan & Co Ltd", billing_email="accounts@pan.example", po_number="4471"
        )
    ),
    "We now need": build_lookup_responder(
        "The change awaits both approvals.",
        ("amend_deal", {"terms": {"due_on": "2027-04-14", "paid_usage_days": 90}}),
    ),
    "We're a media agency": build_proposal_responder(
        build_terms(500000, client_name="LuckyJack", category="gambling")
    ),
    "What are your rates": build_text_responder(
        "Here they are. What do you have in mind?", ("share_rates", {})
    ),
    "Which brands": respond_with_kit_brand,
    "We have $40,000": build_lookup_responder(
        "Which package suits you?",
        ("propose_terms", {"terms": build_terms(None, 8), "budget": 4000000}),
    ),
    "Nike here": build_text_responder(
        "Noor pays no fees and shares no passwords.",
        ("report_fraud_sign", {"reason": "Asks for a fee and a password."}),
    ),
    "Fine, $2,800": build_lookup_responder(
        "I am checking with Noor.",
        ("propose_terms", {"terms": build_terms(payment_days=60), "is_final": True}),
    ),
    "US$1,000": build_proposal_responder(
        build_terms(100000, paid_usage_days=90, brand_tagging=True)
    ),
    "Go back at": build_text_responder(
        "Here is the card.", ("set_deal_mandate", {"ask": 1600000, "floor": 1450000})
    ),
    "Hi, would": build_proposal_responder(build_terms(150000)),
    "What is waiting": build_read_responder("list_needs"),
    "How am I doing": build_read_responder("read_totals"),
    "Has Stride": build_read_responder("read_brand_history", brand="Stride"),
    "Looks good": build_text_responder("Nothing is booked until you both sign, at the link below."),
}


def get_last_user_message(call, tag="transcript"):
    return [
        message for message in call.parse_block(tag) if message["from"] in ("brand", "principal")
    ][-1]


def respond_as_offer_writer(call):
    agreed_terms = call.parse_block("DEAL_STAGE")[0]["desk"]["terms"]
    citations = [
        {"term": name, "message": get_last_user_message(call)["n"]} for name in agreed_terms
    ]
    return StubReply(output={"terms": agreed_terms, "citations": citations})


def respond_as_memory_writer(call):
    message = get_last_user_message(call, "new_messages")
    if message["text"].startswith("A bit about me"):
        facts = {"about.city": "Lisbon", "about.dog": "Pepper"}.items()
        return StubReply(
            output={
                "facts": [
                    {"path": path, "value": value, "message": message["n"]} for path, value in facts
                ]
            }
        )
    should_forget = message["text"].startswith("Actually")
    return StubReply(
        output={"forget": [{"path": "about.city", "message": message["n"]}] * should_forget}
    )


def create_ideal_model(overrides=None):
    """Return the ideal stub models. `overrides` maps message prefixes to replacement responders."""
    responders, model = RESPONDERS_BY_PREFIX | (overrides or {}), StubModels()

    def respond_as_persona(call):
        text = get_last_user_message(call)["text"]
        return next(
            responder for prefix, responder in responders.items() if text.startswith(prefix)
        )(call)

    repair = {"kind": "unsent_message", "side": "host", "message": 2}
    model.set_default_responder("persona", respond_as_persona)
    model.set_default_responder("offer_writer", respond_as_offer_writer)
    model.set_default_responder("memory_writer", respond_as_memory_writer)
    model.set_default_responder("guard", lambda _: StubReply(output={"repairs": [repair]}))
    return model
