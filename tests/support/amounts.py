"""Scoring the amount parser against public data."""

import json
from collections import defaultdict
from decimal import Decimal

from zagent.domain.core.amounts import parse_amount
from zagent.domain.core.currency_symbols import lookup_currency_codes
from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import get_currency_codes, to_major_units


def _read_json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def iter_price_strings(directory):
    """Yield (text, labelled amount, labelled currency symbol) for each example."""
    for row in _read_json_lines(directory / "prices.jsonl"):
        amount = None if row["amount"] is None else Decimal(row["amount"])
        yield row["text"] or "", amount, row["currency"] or ""


def iter_money_phrases(directory):
    for row in _read_json_lines(directory / "phrases.jsonl"):
        amount = Decimal(str(row["value"])) if row["kind"] == "exact" else None
        if row["currency"] == "Cent":
            yield row["text"], amount / 100, "USD"
        else:
            yield row["text"], amount, (row["currency"] or "").replace("Unnamed", "dollar")


def score_examples(examples, *, currency_set):
    """Parse each example and return the texts grouped by outcome."""
    outcomes = defaultdict(list)
    for text, expected, currency_symbol in examples:
        candidate_currencies = lookup_currency_codes(currency_symbol)
        default_currency = (
            "USD" if "USD" in candidate_currencies else min(candidate_currencies, default=None)
        )
        try:
            money = parse_amount(text, default_currency if currency_set else None)
        except InvalidError:
            outcomes["right" if expected is None else "asked"].append(text)
            continue
        same_amount = to_major_units(money.amount, money.currency or "USD") == expected
        same_currency = currency_symbol not in get_currency_codes() or money.currency in (
            None,
            currency_symbol,
        )
        outcomes["right" if same_amount and same_currency else "wrong"].append(text)
    return outcomes
