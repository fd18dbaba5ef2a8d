"""`--from-room`: exports a real room as a script that must end in the same offer."""

from collections.abc import Iterator

from zagent.domain.core.errors import InvalidError
from zagent.replay.export.anonymizer import BRAND_PLACEHOLDER, TALENT_PLACEHOLDER, Anonymizer
from zagent.replay.export.formatting import ArgumentFormatter, StatementBlock
from zagent.replay.export.history import RoomHistory
from zagent.replay.export.turns import TurnExporter
from zagent.replay.export.user_actions import export_user_actions
from zagent.replay.parser import parse_script
from zagent.replay.process import ReplayProcess
from zagent.replay.result import ReplayResult
from zagent.replay.runner import ReplayOptions, run_script
from zagent.replay.script import Script

_PARTY_TERMS = ("client_name", "billing_name", "billing_address")
_MAX_SEED_ATTEMPTS = 40
_HEADER_COMMENT = """\
# Exported from a real room. It holds the talent's mandate and private pane.
# Names and addresses that zagent knows or can recognise are replaced: read it before sharing it."""


def _format_final_expectations(history: RoomHistory, formatter: ArgumentFormatter) -> list[str]:
    offer = next(
        (candidate for candidate in history.offers if candidate.id == history.room.offer_id), None
    )
    lines = [f"@expect stage {history.room.stage}"]
    if offer:
        lines += [
            f"@expect version {offer.version}",
            f"@expect offer {formatter.format_json(offer.terms)}",
        ]
    return lines


def _iter_statements(history: RoomHistory, formatter: ArgumentFormatter) -> Iterator[str]:
    turn_exporter = TurnExporter(history, formatter)
    blocks = [
        *turn_exporter.export_turns(),
        *export_user_actions(history, formatter, turn_exporter),
    ]
    if not blocks:
        raise InvalidError("Nothing has been said or proposed in this room yet.")
    start_time = min(block.timestamp for block in blocks)
    end_time = max(block.timestamp for block in blocks)
    mandate_blocks = [
        StatementBlock(timestamp, [f"@mandate {formatter.format_json(mandate)}"])
        for timestamp, mandate in history.mandates
    ]
    blocks += [block for block in mandate_blocks if start_time < block.timestamp <= end_time]
    if history.room.guest or any(block.lines == ["@claim"] for block in blocks):
        yield "@guest"
    day = history.get_date(start_time)
    yield f"@today {day}"
    yield from [block.lines[0] for block in mandate_blocks if block.timestamp <= start_time][-1:]
    for block in sorted(blocks, key=lambda block: block.timestamp):
        yield ""
        if history.get_date(block.timestamp) > day:
            yield f"@today {(day := history.get_date(block.timestamp))}"
        yield from block.lines
    yield ""
    yield from _format_final_expectations(history, formatter)


async def export_room(
    process: ReplayProcess, history: RoomHistory, name: str
) -> tuple[Script, ReplayResult]:
    """Return the script and its replay result. A failed replay means it differs from the room."""
    other_names = [record.data["name"] for record in history.messages if "by" in record.data]
    other_names += [brand for _, mandate in history.mandates for brand in mandate.banned_brands]
    all_terms = [record.proposal for record in history.rounds]
    all_terms += [version.terms for version in history.versions]
    for terms in all_terms:
        other_names += filter(None, (getattr(terms, name) for name in _PARTY_TERMS))
    texts = [record.text for record in history.messages if record.author != "system"]
    texts += [record.text for record in history.dispatches]
    anonymizer = Anonymizer(history.talent, history.brand, other_names, texts)
    body = "\n".join(_iter_statements(history, ArgumentFormatter(anonymizer)))
    # The desk's quotes were keyed on the talent's secret, which must not be exported. If the brand
    # accepted a quote, the script needs a seed whose quote is no higher; about half of all seeds
    # qualify.
    has_counter_quote = any(record.verdict.verdict == "counter" for record in history.rounds)
    for seed in range(_MAX_SEED_ATTEMPTS if has_counter_quote else 1):
        header = (
            f'{_HEADER_COMMENT}\n@scenario {name}\n@talent "{TALENT_PLACEHOLDER}"\n'
            f'@brand "{BRAND_PLACEHOLDER}"\n@seed {seed}'
        )
        script = parse_script(f"{header}\n{body}\n", f"{name}.zas")
        if (result := await run_script(process, script, ReplayOptions())).ok:
            break
    return script, result
