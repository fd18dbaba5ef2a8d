"""Resolves currency symbols, codes and English names. `$` and `kr` are ambiguous."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from babel import Locale
from babel.core import get_global
from babel.numbers import get_currency_name

from zagent.domain.core.errors import InvalidError
from zagent.domain.core.money import get_currency_codes

# Local symbols. Babel has them only in hundreds of locale files, which are too slow to load.
_LOCAL_SYMBOLS = {
    "AED": "د.إ dhs",
    "AUD": "au$",
    "BDT": "৳ tk",
    "BGN": "лв",
    "CAD": "c$ can$ cdn$",
    "CHF": "fr sfr",
    "CNY": "¥ 元 rmb",
    "CZK": "kč",
    "DKK": "kr dkr",
    "EGP": "le e£",
    "GBP": "quid sterling",
    "HUF": "ft",
    "IDR": "rp",
    "INR": "rs",
    "ISK": "kr",
    "JPY": "円 jp¥",
    "KES": "ksh",
    "KRW": "원",
    "KZT": "₸",
    "LKR": "rs",
    "MMK": "k",
    "MYR": "rm",
    "NGN": "₦",
    "NOK": "kr nkr",
    "NPR": "rs",
    "PEN": "s/",
    "PGK": "k",
    "PKR": "rs",
    "PLN": "zł zl",
    "RUB": "₽ руб",
    "SEK": "kr skr",
    "SGD": "s$ sg$",
    "THB": "฿ บาท",
    "TRY": "₺ tl",
    "TWD": "元",
    "UAH": "₴ грн",
    "USD": "us$ $us",
    "VND": "đ",
    "ZAR": "r",
    "ZMW": "k",
}
_COMMON_CURRENCIES = ("USD", "CAD", "AUD", "GBP", "INR", "JPY", "CNY", "SEK", "NOK", "CHF", "MXN")


def _normalize_symbol(symbol: str) -> str:
    """Casefold `symbol` and remove whitespace and abbreviation periods."""
    return re.sub(r"(?<=\w)\.|\s|^\. ", "", symbol.casefold())


@cache
def _build_symbol_index() -> dict[str, frozenset[str]]:
    active_codes = {
        code
        for history in get_global("territory_currencies").values()
        for code, _, end_date, is_tender in history
        if is_tender and end_date is None
    }
    english_locale = Locale("en")
    codes_by_symbol: dict[str, set[str]] = defaultdict(set)
    for code in active_codes:
        names = [get_currency_name(code, count, english_locale) for count in (1, 2)]
        nouns = [name.split()[-1] for name in names]
        symbols = [code, english_locale.currency_symbols.get(code, code), *names, *nouns]
        if nouns[0] in ("dollar", "peso"):
            symbols += ["$", f"{code}$", f"${code}"]
        if nouns[0] == "dollar":
            symbols += ["buck", "bucks"]
        for symbol in symbols:
            codes_by_symbol[_normalize_symbol(symbol)].add(code)
    for code, local_symbols in _LOCAL_SYMBOLS.items():
        for symbol in local_symbols.split():
            codes_by_symbol[_normalize_symbol(symbol)].add(code)
    return {symbol: frozenset(codes) for symbol, codes in codes_by_symbol.items()}


def lookup_currency_codes(symbol: str) -> frozenset[str]:
    """Return every currency code that `symbol` can denote. The set may be empty."""
    if symbol in get_currency_codes():
        return frozenset([symbol])
    return _build_symbol_index().get(_normalize_symbol(symbol), frozenset())


def resolve_currency(symbols: Iterable[str], currency: str | None) -> str | None:
    """Return the single currency that matches all `symbols` and `currency`.

    Return None if there are neither. Raise an error for unknown, conflicting or ambiguous symbols.
    """
    candidates = frozenset([currency]) if currency else None
    first_symbol, last_symbol = currency, ""
    for symbol in symbols:
        symbol_codes = lookup_currency_codes(symbol)
        if not symbol_codes:
            raise InvalidError(
                f"'{symbol[:40]}' is not a currency. Use a three-letter code such as USD or EUR.",
                code="unknown_currency",
            )
        candidates = symbol_codes if candidates is None else candidates & symbol_codes
        if not candidates:
            raise InvalidError(
                f"'{symbol}' does not match the currency {first_symbol}, and nothing is converted. "
                "Use one currency.",
                code="currency_conflict",
            )
        first_symbol, last_symbol = first_symbol or symbol, symbol
    if candidates and len(candidates) > 1:
        examples = [code for code in _COMMON_CURRENCIES if code in candidates] or sorted(candidates)
        raise InvalidError(
            f"'{last_symbol}' can mean several currencies. "
            f"Say which with its code, such as {' or '.join(examples[:2])}.",
            code="ambiguous_currency",
        )
    return min(candidates) if candidates else None
