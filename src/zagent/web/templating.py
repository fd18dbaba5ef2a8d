"""The shared Jinja environment. Each macro in templates/ui/ is available as `ui.<name>`."""

import hashlib
import re
import secrets
from calendar import Calendar
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from babel.core import get_global
from babel.numbers import get_territory_currencies
from fastapi import Request
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.runtime import Macro
from markupsafe import Markup

from zagent.actions.queries.messages import split_message_terms
from zagent.actions.rooms.cards import DRAFT_REVIEW_PROMPT
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.money import format_money, to_major_units
from zagent.domain.deals.confirmations import UNSENT_COUNTER_WARNING
from zagent.domain.deals.drafts import describe_settle_from
from zagent.domain.deals.offer import diff_offer_versions, find_version_to_sign
from zagent.domain.media_kits.platforms import get_platform
from zagent.domain.media_kits.presentation import format_compact_count
from zagent.domain.terms.categories import CATEGORIES, format_category_label
from zagent.domain.terms.formats import FORMATS
from zagent.domain.terms.terms import (
    describe_deliverables,
    diff_terms,
    format_long_date,
    get_term_label,
    list_term_rows,
    summarize_terms,
)
from zagent.web.charts import render_bar_chart, render_line_chart
from zagent.web.url_prefix import add_prefix_to_links, get_url_prefix

STATIC_DIRECTORY = Path(__file__).parent / "static"
TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"

_DEFAULT_LAYOUT_CONTEXT = {
    "viewer": None,
    "nav": (),
    "flash": None,
    "banner": None,
    "acting_for": None,
    "own_accounts": (),
    "url_prefix": "",
}
_COMMON_CURRENCIES = ("USD", "EUR", "GBP", "CAD", "AUD")
_BOOLEAN_ATTRIBUTES = {
    "autofocus",
    "disabled",
    "hidden",
    "multiple",
    "open",
    "readonly",
    "required",
}


def render_template(name: str, /, **context: object) -> str:
    return get_jinja_environment().get_template(name).render({**_DEFAULT_LAYOUT_CONTEXT, **context})


def render_request_template(request: Request, name: str, /, **context: object) -> str:
    """Render template `name` with links that keep the URL prefix of `request`."""
    html = render_template(name, url_prefix=get_url_prefix(request), **context)
    return add_prefix_to_links(request, html)


@cache
def build_static_url(path: str) -> str:
    """Return the file's URL with a content digest, so browsers can cache it indefinitely."""
    digest = hashlib.sha256((STATIC_DIRECTORY / path).read_bytes()).hexdigest()
    return f"/static/{path}?v={digest[:10]}"


def format_major_units(amount: int | None, currency: str) -> str:
    """Format minor units as the value of a form field, such as `2800` or `12.50`."""
    text = "" if amount is None else f"{to_major_units(amount, currency):f}"
    # Pad three decimal places to four: on submission, `1.125` dinars could be parsed as 1125.
    return f"{text}0" if len(text.partition(".")[2]) in (1, 3) else text


def list_currency_choices(selected_currency: str) -> list[str]:
    """Return the common currencies, then all others in use, and always `selected_currency`."""
    return list(
        dict.fromkeys(
            filter(None, (*_COMMON_CURRENCIES, *_list_active_currencies(), selected_currency))
        )
    )


@cache
def _list_active_currencies() -> list[str]:
    territories = get_global("territory_currencies")
    return sorted(
        {code for territory in territories for code in get_territory_currencies(territory)}
    )


def format_date(value: date | str) -> str:
    return format_long_date(datetime.fromisoformat(value) if isinstance(value, str) else value)


def render_timestamp(value: datetime | str) -> Markup:
    """Render a UTC `<time>` element, which common.js converts to the browser's time zone."""
    timestamp = datetime.fromisoformat(value) if isinstance(value, str) else value
    timestamp = timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    return Markup('<time datetime="{}" data-local>{}</time>').format(
        timestamp.isoformat(timespec="seconds"), f"{timestamp.day} {timestamp:%b %Y, %H:%M} UTC"
    )


def render_page_links(text: str) -> Markup:
    """Escape `text`, and replace each URL of a dashboard, offer or invoice page with a link.

    The link keeps only the path, so text that a model repeats cannot lead to another site.
    """
    parts = re.split(r"https?://[\w.:-]+(/(?:dashboard|offers|invoices)/[\w/-]+)", text)
    return Markup("").join(
        Markup('<a href="{}">Open</a>').format(part) if index % 2 else part
        for index, part in enumerate(parts)
    )


def compute_digest(value: object) -> str:
    """Return a short hash of `repr(value)`, for change detection."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def format_initials(name: str | None) -> str:
    letters = [word[0] for word in (name or "").split() if word[0].isalnum()]
    return "".join(letters[:1] + letters[1:][-1:]).upper() or "?"


def render_attributes(values: Mapping[str, object]) -> Markup:
    """Render HTML attributes. True renders only the name; None and False are omitted."""
    # Browsers treat disabled="0" as disabled, so boolean attributes are coerced to bool.
    values = {
        name: bool(value) if name in _BOOLEAN_ATTRIBUTES else value
        for name, value in values.items()
    }
    return Markup().join(
        Markup(" {}" if value is True else ' {}="{}"').format(name.replace("_", "-"), value)
        for name, value in values.items()
        if value is not None and value is not False
    )


@cache
def get_jinja_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    ui = SimpleNamespace()
    environment.filters.update(
        money=format_money,
        major_units=format_major_units,
        format_date=format_date,
        format_timestamp=render_timestamp,
        initials=format_initials,
        compact_count=format_compact_count,
        page_links=render_page_links,
    )
    environment.filters.update(digest=compute_digest, category=format_category_label)
    environment.globals.update(
        ui=ui,
        build_account_path=build_account_path,
        render_attributes=render_attributes,
        static_url=build_static_url,
        list_month_weeks=Calendar().monthdatescalendar,
        render_bar_chart=render_bar_chart,
        render_line_chart=render_line_chart,
        list_term_rows=list_term_rows,
        get_platform=get_platform,
        get_term_label=get_term_label,
        summarize_terms=summarize_terms,
        split_message_terms=split_message_terms,
        diff_terms=diff_terms,
        diff_offer_versions=diff_offer_versions,
        find_version_to_sign=find_version_to_sign,
        describe_settle_from=describe_settle_from,
        UNSENT_COUNTER_WARNING=UNSENT_COUNTER_WARNING,
        describe_deliverables=describe_deliverables,
        list_currency_choices=list_currency_choices,
        generate_client_id=secrets.token_urlsafe,
        DRAFT_REVIEW_PROMPT=DRAFT_REVIEW_PROMPT,
        format_category_label=format_category_label,
        FORMATS=FORMATS,
        CATEGORIES=CATEGORIES,
        FORMAT_CHOICES={
            name: spec.label[0].upper() + spec.label[1:] for name, spec in FORMATS.items()
        },
        CATEGORY_CHOICES={name: format_category_label(name).capitalize() for name in CATEGORIES},
    )
    for path in sorted((TEMPLATE_DIRECTORY / "ui").glob("*.html")):
        module_exports = vars(environment.get_template(f"ui/{path.name}").module)
        vars(ui).update(
            {name: value for name, value in module_exports.items() if isinstance(value, Macro)}
        )
    return environment
