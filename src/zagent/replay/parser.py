"""The `.zas` grammar: the parser function and usage string of each statement."""

import difflib
import re
from collections.abc import Callable
from pathlib import PurePath

from zagent.replay import beats, deal_steps, steps
from zagent.replay.builder import ScriptBuilder
from zagent.replay.scanner import Scanner
from zagent.replay.script import Script

STATEMENTS: dict[str, tuple[Callable[[ScriptBuilder], None], str]] = {
    "@scenario": (steps.parse_scenario_statement, "@scenario Name"),
    "@talent": (steps.parse_party_statement, '@talent "Name"'),
    "@brand": (steps.parse_party_statement, '@brand "Name"'),
    "@guest": (steps.parse_guest_statement, "@guest"),
    "@seed": (steps.parse_seed_statement, "@seed 1"),
    "@mandate": (steps.parse_mandate_statement, '@mandate {"currency": "USD", "rates": [...]}'),
    "@today": (steps.parse_today_statement, "@today 2027-01-04"),
    "host": (beats.parse_message_statement, "host: /* words */"),
    "visitor": (beats.parse_message_statement, "visitor: /* words */"),
    "@via": (beats.parse_via_statement, "@via email|sms|assistant"),
    "@attach": (beats.parse_attach_statement, '@attach "brief.txt" /* its contents */'),
    "reply": (beats.parse_reply_statement, "reply: /* words */"),
    "wake": (beats.parse_wake_statement, "wake host|visitor: /* words */"),
    "@propose": (
        beats.parse_propose_statement,
        '@propose {"currency": "USD", "fee": 280000} [final] [budget AMOUNT]',
    ),
    "@relay": (beats.parse_relay_statement, "@relay /* words */"),
    "@goal": (beats.parse_goal_statement, "@goal new-offer met|abandoned|blocked|reopened"),
    "@plan": (beats.parse_plan_statement, "@plan /* words */"),
    "@answer": (beats.parse_answer_statement, '@answer accept|decline|counter {"fee": 300000}'),
    "@settle": (beats.parse_settle_statement, '@settle {"ask": 320000, "floor": 290000}'),
    "@rule": (beats.parse_rule_statement, '@rule {"ban_categories": ["alcohol"]}'),
    "@remember": (beats.parse_remember_statement, '@remember campaign.product "fitness app"'),
    "@forget": (beats.parse_forget_statement, "@forget campaign.product"),
    "@summary": (beats.parse_agent_output_statement, '@summary {"what": "A campaign brief"}'),
    "@guard": (
        beats.parse_agent_output_statement,
        '@guard {"repairs": [{"kind": "clear_plan", "side": "host"}]}',
    ),
    "@arvist": (beats.parse_agent_output_statement, '@arvist {"keep": ["campaign.product"]}'),
    "@quiet": (steps.parse_no_argument_statement, "@quiet"),
    "@note": (beats.parse_note_or_flag_statement, "@note /* words */"),
    "@flag": (beats.parse_note_or_flag_statement, "@flag /* words */"),
    "@offer": (beats.parse_extraction_statement, '@offer {"fee": 280000}'),
    "@update": (beats.parse_extraction_statement, '@update {"fee": 300000}'),
    "@form": (
        steps.parse_form_statement,
        '@form {"currency": "USD", "fee": 280000} [final] [budget AMOUNT]',
    ),
    "@deal-mandate": (
        steps.parse_deal_mandate_statement,
        '@deal-mandate {"ask": 320000, "floor": 290000} [send]|none',
    ),
    "@counter": (steps.parse_counter_statement, '@counter host|visitor {"fee": 300000}'),
    "@release": (steps.parse_release_statement, "@release [host|visitor] [/* an edit */]"),
    "@decide": (
        steps.parse_decide_statement,
        '@decide host|visitor accept|decline|counter {"fee": 300000}',
    ),
    "@approve": (steps.parse_approve_statement, "@approve host|visitor [VERSION] [exception]"),
    "@reject": (steps.parse_reject_statement, "@reject host|visitor"),
    "@step": (
        steps.parse_fulfilment_step_statement,
        "@step host|visitor cancel|deliver|complete|... [/* a note */]",
    ),
    "@write-offer": (
        deal_steps.parse_write_offer_statement,
        '@write-offer {"currency": "USD", "fee": 500000} [signed]',
    ),
    "@amend": (deal_steps.parse_amend_statement, '@amend host|visitor {"due_on": "2027-04-14"}'),
    "@live": (deal_steps.parse_live_statement, '@live instagram_reel ["https://example.com/reel"]'),
    "@sales": (
        deal_steps.parse_sales_statement,
        '@sales host|visitor {"starts_on": "2027-02-01", "ends_on": "2027-02-28", '
        '"sales_amount": 1250000}',
    ),
    "@send-invoice": (deal_steps.parse_invoice_statement, "@send-invoice POSITION"),
    "@payment": (deal_steps.parse_invoice_statement, "@payment POSITION AMOUNT"),
    "@write": (steps.parse_write_statement, "@write /* the talent's words to the brand */"),
    "@pause": (steps.parse_no_argument_statement, "@pause"),
    "@resume": (steps.parse_no_argument_statement, "@resume"),
    "@mode": (steps.parse_mode_statement, "@mode auto|review|paused"),
    "@discard": (steps.parse_no_argument_statement, "@discard"),
    "@claim": (steps.parse_no_argument_statement, "@claim"),
    "@wait": (steps.parse_wait_statement, "@wait 90s|30m|2h|3d"),
    "@expect": (steps.parse_expect_statement, "@expect stage BOOKED"),
    "@provider": (steps.parse_provider_statement, "@provider down|up"),
    "@crash": (beats.parse_crash_statement, "@crash [COMMIT]"),
    "@burst": (beats.parse_fault_injection_statement, "@burst"),
    "@duplicate": (beats.parse_fault_injection_statement, "@duplicate"),
    "@disconnect": (beats.parse_fault_injection_statement, "@disconnect"),
}


def parse_script(source: str, file: str = "script.zas") -> Script:
    """Parse `source`, or raise `ScriptError` with the file, line, column and a hint."""
    scanner = Scanner(source, file)
    name = re.sub(r"[^\w.-]+", "-", PurePath(file).stem)[:80] or "script"
    builder = ScriptBuilder(scanner, Script(file, scanner.source, name))
    while scanner.advance_to_statement():
        keyword = scanner.peek_word().lower()
        if keyword not in STATEMENTS:
            suggestions = difflib.get_close_matches(keyword[:40], STATEMENTS, 1)
            hint = "A statement starts with @, host:, visitor:, reply: or wake. # begins a comment."
            invalid_token = (keyword or scanner.source[scanner.offset])[:40]
            raise scanner.build_error(
                f"'{invalid_token}' is not a statement.",
                f"Did you mean: {STATEMENTS[suggestions[0]][1]}" if suggestions else hint,
            )
        scanner.read_word("a statement")
        parse_statement, scanner.usage = STATEMENTS[keyword]
        builder.verb = keyword.removeprefix("@")
        parse_statement(builder)
        scanner.expect_end_of_line()
    if not builder.script.turns and not builder.script.list_steps("form", "write-offer"):
        raise scanner.build_error(
            "Nobody speaks in this script.", "Start with: visitor: /* words */", 0
        )
    beats.assign_extraction_agents(builder.script)
    return builder.script
