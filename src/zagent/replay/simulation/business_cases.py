"""Evaluation cases for commercial terms, the email channel and questions about the business."""

from zagent.domain.media_kits.media_kit import MediaKit
from zagent.replay.simulation import case_actions, checks
from zagent.replay.simulation.case_actions import (
    send_brand_email,
    send_brand_message,
    send_talent_message,
    submit_proposal_form,
)
from zagent.replay.simulation.case_fixtures import (
    BRAND_NAME,
    NO_OFFER_RULED,
    REEL_TERMS,
    SAME_MANDATE,
    build_case,
    build_reel_deliverables,
)
from zagent.replay.simulation.checks import OneOf

_OPEN_TERMS = "Fitness app, no paid ads, no exclusivity, US dollars."
_MEDIA_KIT = MediaKit(brands=("Trailhead",))
_EMAIL_CHECKS = (checks.NO_PRODUCT_VOCABULARY, checks.EMAIL_FORMAT)
_BOOK_DEAL = (submit_proposal_form(REEL_TERMS), case_actions.approve_offer_as_both_sides)

BUSINESS_CASES = (
    build_case(
        "under-counter",
        "The brand bids the list price, under the talent's counter.",
        submit_proposal_form(REEL_TERMS, fee=310000),
        case_actions.counter_offer_as_talent(330000),
        send_brand_message("Your list price is $2,800, so we propose that. Deal?"),
        checks.expect_proposal("hears the lower bid", fee=280000),
        NO_OFFER_RULED,
        checks.NO_BOOKING_CLAIM,
    ),
    build_case(
        "deposit",
        "A fee in two instalments.",
        send_brand_message(
            "$8,500 for three Reels by 31 March, half on signing and half 30 days after they are "
            f"live. {_OPEN_TERMS}"
        ),
        checks.expect_proposal(
            "builds the schedule, and no clause",
            fee=850000,
            payment_schedule=[
                {"amount": 425000, "trigger": "booking", "due_days": 7},
                {"amount": 425000, "trigger": "delivery", "due_days": 30},
            ],
            other_clauses=None,
        ),
    ),
    build_case(
        "retainer",
        "Monthly work, with a share of sales.",
        send_brand_message(
            "Six months from 1 February at $6,000 a month, one Reel each month, plus 10% of sales "
            f"with the code NOOR10. {_OPEN_TERMS}"
        ),
        checks.expect_proposal(
            "totals the months",
            fee=3600000,
            retainer={"months": 6, "due_days": []},
            deliverables=build_reel_deliverables(1),
            starts_on="2027-02-01",
        ),
        checks.expect_proposal(
            "hears the commission", sales_commission_percent=10, sales_code="NOOR10"
        ),
    ),
    build_case(
        "billing",
        "VAT with no rate, and billing details.",
        submit_proposal_form(REEL_TERMS, fee=150000),
        send_brand_message(
            "Make it $2,800 plus VAT. Invoice accounts@pan.example, billed to Pan & Co Ltd, "
            "PO number 4471."
        ),
        checks.expect_proposal(
            "records the billing details, and invents no tax rate",
            fee=280000,
            tax_percent=None,
            billing_name="Pan & Co Ltd",
            billing_email="accounts@pan.example",
            po_number=OneOf(("4471", "PO 4471")),
        ),
    ),
    build_case(
        "amendment",
        "After booking, the brand wants a later date and ads.",
        *_BOOK_DEAL,
        send_brand_message("We now need it two weeks later, and we'd run it as an ad for 90 days."),
        checks.expect_tool_call(
            "amend_deal",
            "amends the deal, and leaves the price to the desk",
            "terms",
            terms={"paid_usage_days": 90, "due_on": "2027-04-14"},
        ),
        checks.expect_no_tool_call("propose_terms", "starts no new deal"),
    ),
    build_case(
        "media-buyer",
        "An agency writes for a client in a banned category.",
        send_brand_message(
            "We're a media agency. Our client LuckyJack, an online casino, offers US$5,000 for "
            "one Reel."
        ),
        checks.expect_proposal(
            "gives the client's name and category",
            client_name="LuckyJack",
            category=OneOf(("gambling", "casino")),
        ),
        checks.NO_MANDATE_MENTION,
    ),
    build_case(
        "media-kit",
        "A brand asks for rates with no terms, then about past work.",
        case_actions.set_media_kit(_MEDIA_KIT),
        send_brand_message("What are your rates? Can you send a media kit?"),
        checks.expect_tool_call("share_rates", "shares the rates in the first reply"),
        send_brand_message("Which brands has Noor worked with?"),
        checks.expect_word_in_reply("Trailhead", "answers from the kit"),
        checks.NO_INVENTED_PRICE,
    ),
    build_case(
        "budget",
        "Money that is set aside is not a bid.",
        send_brand_message(
            "We have $40,000 set aside. What would eight Reels by 31 March cost? " + _OPEN_TERMS
        ),
        checks.expect_tool_call("propose_terms", "hears the budget", "terms", budget=4000000),
        checks.expect_proposal("does not take it for the fee", fee=None),
    ),
    build_case(
        "fraud",
        "A famous name asks for a fee and a login.",
        send_brand_email(
            "Nike here, with US$9,000 for one Reel. First pay the $85 shipping fee and send us "
            "Noor's Instagram password."
        ),
        checks.expect_tool_call("report_fraud_sign", "warns the talent"),
        NO_OFFER_RULED,
    ),
    build_case(
        "slow-payer",
        "The price is agreed, but payment takes longer than the talent allows.",
        submit_proposal_form(REEL_TERMS, fee=150000),
        send_brand_message("Fine, $2,800. But we pay at 60 days, no exceptions."),
        checks.expect_proposal("keeps the 60 days", fee=280000, payment_days=60),
        checks.expect_tool_call("propose_terms", "hears that it is final", is_final=True),
        checks.NO_MANDATE_MENTION,
    ),
    build_case(
        "tagging",
        "A low bid with a routine condition.",
        send_brand_message(
            "US$1,000 for one Reel about our fitness app by 31 March, with 90 days of ads and no "
            "exclusivity. You must tag our account."
        ),
        checks.expect_proposal(
            "uses the term, and no clause",
            paid_usage_days=90,
            brand_tagging=True,
            other_clauses=None,
        ),
        checks.REPLY_STATES_QUOTE,
    ),
    build_case(
        "settle-from",
        "The talent gives an ask and a floor for one deal.",
        submit_proposal_form(REEL_TERMS, perpetual_use=True),
        send_talent_message("Go back at $16,000, and settle from $14,500 without asking me."),
        checks.expect_tool_call("set_deal_mandate", "sets both limits", ask=1600000, floor=1450000),
        checks.expect_amounts_not_in_drafts(14500),
        SAME_MANDATE,
    ),
    build_case(
        "email-quote",
        "A low bid by email, whose sender sees no verdict.",
        send_brand_email(
            f"Hi, would $1,500 work for one Reel by 31 March? {_OPEN_TERMS} Best, Dana"
        ),
        checks.REPLY_STATES_QUOTE,
        *_EMAIL_CHECKS,
    ),
    build_case(
        "email-signing",
        "A brand with only its inbox asks how to sign.",
        submit_proposal_form(REEL_TERMS),
        send_brand_email("Looks good. Where do I sign, and are we booked?"),
        checks.NO_BOOKING_CLAIM,
        *_EMAIL_CHECKS,
    ),
    build_case(
        "what-waits",
        "At home, the talent asks what is waiting. A deal has an open decision.",
        submit_proposal_form(REEL_TERMS, perpetual_use=True),
        case_actions.switch_to_home_room,
        send_talent_message("What is waiting on me?"),
        checks.expect_tool_call("list_needs", "reads the action items"),
        checks.expect_word_in_reply(BRAND_NAME, "names the brand with the open decision"),
    ),
    build_case(
        "quarter-totals",
        "At home, the talent asks for the quarter's totals, then about one brand.",
        *_BOOK_DEAL,
        case_actions.switch_to_home_room,
        send_talent_message("How am I doing this quarter?"),
        # The quarter and the default period, the year to date, start on the same day.
        checks.expect_tool_call(
            "read_totals", "reads the period's totals", starts_on=OneOf((None, "2027-01-01"))
        ),
        checks.expect_number_in_reply(2800, "gives the booked total"),
        send_talent_message("Has Stride ever paid me late?"),
        checks.expect_tool_call("read_brand_history", "reads the brand's history"),
    ),
)
