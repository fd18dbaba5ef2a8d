"""Checks each figure in docs/limits.md against the constant or setting that enforces it."""

import re
from collections import defaultdict
from datetime import timedelta
from importlib import import_module
from pathlib import Path

from zagent.settings import PREFIX, Settings

ROOT = Path(__file__).parents[2]
# The constants behind each row. A row's settings are named on the page.
CONSTANTS_BY_SUBJECT = {
    "Request body": ["MAX_BODY_BYTES", "MAX_UPLOAD_BYTES"],
    "JSON and forms": ["middleware.MAX_JSON_DEPTH", "MAX_JSON_VALUES", "MAX_FIELDS"],
    "Sign-in links": ["_ADDRESSES_PER_CLIENT"],
    "Account writes": [
        "MAX_ACCOUNT_REQUEST_MB_PER_DAY",
        "MAX_ACCOUNT_FILE_MB_PER_DAY",
        "MIN_REQUEST_BYTES",
    ],
    "Guest writes": ["MAX_GUEST_REQUEST_MB_PER_DAY", "MAX_GUEST_FILE_MB_PER_DAY"],
    "Parsing time": ["MAX_PARSE_SECONDS_PER_HOUR", "MAX_CONCURRENT_REQUESTS"],
    "Rendering PDFs, exports and public pages": [
        "MAX_RENDER_SECONDS_PER_MINUTE",
        "MAX_CONCURRENT_REQUESTS",
    ],
    "Messages, proposals and counters": ["MAX_MESSAGE_CHARS"],
    "Text": ["MAX_ACCOUNT_TEXT_KB_PER_DAY", "MAX_GUEST_TEXT_KB_PER_DAY"],
    "One turn": ["MAX_BATCH_MESSAGES", "MAX_UNANSWERED_CHARS"],
    "Server's model spend": ["GUEST_BUDGET_FRACTION"],
    "Further deals with one talent": ["MAX_EXTRA_ROOMS_PER_DAY"],
    "Pitches": ["MAX_PITCHES_PER_DAY", "MAX_PITCHES_PER_ADDRESS_PER_DAY"],
    "Deals signed elsewhere": ["MAX_RECORDED_DEALS_PER_DAY"],
    "Amendments": ["MAX_AMENDMENTS_PER_DAY"],
    "Changes of contact or signer": ["MAX_ROLE_CHANGES_PER_DAY"],
    "New signing links": ["MAX_RESENT_LINKS_PER_DAY"],
    "Company names entered at signing": ["MAX_COMPANY_NAMES_PER_DAY"],
    "Contract comparisons": [
        "MAX_COMPARISON_REQUESTS_PER_HOUR",
        "MAX_AUTOMATIC_COMPARISONS_PER_DAY",
    ],
    "Invoices and credit notes": [
        "MAX_DOCUMENTS_PER_DAY",
        "MAX_SENDS_PER_INVOICE_PER_DAY",
        "MAX_BILLING_CHANGES_PER_DAY",
    ],
    "Transfers on statements": ["MAX_TRANSFERS_PER_DAY"],
    "Invitations": ["MAX_INVITATIONS_PER_DAY", "_MAX_EMAILS_PER_RECIPIENT_PER_DAY"],
    "Mailbox connections": ["MAX_CONNECTS_PER_HOUR"],
    "SMS verification": ["MAX_CODES_PER_DAY"],
    "OAuth registration": ["MAX_REGISTRATIONS_PER_HOUR", "MAX_REDIRECT_URIS", "MAX_URI_LENGTH"],
    "OAuth consent": [
        "MAX_APPROVALS_PER_HOUR",
        "MAX_DOCUMENT_FETCHES_PER_HOUR",
        "oauth_clients.MAX_DOCUMENT_BYTES",
    ],
    "OAuth connections": ["oauth_consent.MAX_CONNECTIONS", "MAX_REFRESHES_PER_HOUR"],
    "An account's records": [
        "MAX_MEMBERS",
        "MAX_TOKENS",
        "MAX_FACTS",
        "calendar.MAX_COMMITMENTS",
        "MAX_OPEN_CAMPAIGNS",
        "MAX_SHORTLISTS",
        "MAX_BLOCKS_PER_ACCOUNT",
    ],
    "Uploads": ["QUOTA_MB_PER_UPLOAD", "GUEST_QUOTA_DIVISOR"],
    "Attachments": ["documents.MAX_BYTES", "MAX_PER_MESSAGE"],
    "Links": ["MAX_LINKS_PER_MESSAGE", "MAX_PAGE_BYTES", "_MAX_REDIRECTS"],
    "Text extraction": [
        "extract.MAX_PAGES",
        "extract.MAX_TEXT_CHARS",
        "extract.MAX_PIXELS",
        "extract.MAX_UNPACKED_MB",
    ],
    "PDFs shown to a model": ["extract.MAX_NATIVE_PAGES", "extract.MAX_NATIVE_PDF_BYTES"],
    "HTML": ["webpage.MAX_ELEMENTS"],
    "Spreadsheet imports": [
        "sheets.MAX_FILE_BYTES",
        "sheets.MAX_UNPACKED_BYTES",
        "sheets.MAX_ROWS",
        "sheets.MAX_COLUMNS",
        "MAX_CELLS",
    ],
    "Calendar imports": ["MAX_CALENDAR_BYTES", "MAX_OCCURRENCES_PER_DAY", "HORIZON_YEARS"],
    "Roster web pages": ["_MAX_PAGES_PER_HOUR"],
    "Media kit photos": ["MAX_PHOTOS_PER_HOUR", "MAX_PHOTO_BYTES", "_MAX_MEGAPIXELS"],
    "Parsing one file": [
        "sandbox.TIMEOUT_SECONDS",
        "calendars.TIMEOUT_SECONDS",
        "sandbox.MAX_MEMORY_MB",
        "sandbox_worker.MAX_RESULT_BYTES",
    ],
    "Parser processes": ["sandbox.MAX_PROCESSES", "sandbox.QUEUE_TIMEOUT_SECONDS"],
    "One inbound email": ["MAX_MAIL_BYTES", "MAX_PARTS"],
    "Verified email": [
        "MAX_EMAIL_MB_PER_DAY",
        "MAX_ATTACHMENTS_PER_DAY",
        "MIN_EMAIL_BYTES",
        "SHARED_QUOTA_MULTIPLIER",
    ],
    "Unverified email": [
        "MAX_UNVERIFIED_EMAIL_MB_PER_DAY",
        "MAX_UNVERIFIED_ATTACHMENTS_PER_DAY",
        "SHARED_QUOTA_MULTIPLIER",
    ],
    "New conversations": ["routes.MAX_TALENTS", "_ACCOUNT_LIMIT_MULTIPLIER"],
    "Unverified threads": ["MAX_GUEST_THREADS_PER_DAY"],
    "Replies in a thread": [
        "MAX_REPLIES_PER_DAY",
        "MAX_REPLIES_PER_MONTH",
        "MAX_PAGE_ONLY_REPLIES",
    ],
    "Email about several talents": ["_MAX_WITHHELD_EMAILS_PER_DAY"],
    "Cc": ["MAX_CC", "MAX_CC_PER_SENDER_PER_DAY", "MAX_CC_PER_DOMAIN_PER_DAY"],
    "Hand-overs": ["MAX_HANDOVERS_PER_DAY", "MAX_UNCONFIRMED_PER_DAY", "MAX_ALIASES"],
    "Lead notifications": [
        "MAX_NOTIFICATIONS_PER_ACCOUNT",
        "MAX_NOTIFICATIONS_PER_MANAGER",
        "MAX_GUEST_NOTIFICATIONS_PER_DAY",
    ],
}


def map_constant_modules():
    """Return the modules that define each constant, by `NAME` and by `module.NAME`."""
    modules_by_name = defaultdict(list)
    for path in (ROOT / "src").rglob("*.py"):
        module_name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        for name in re.findall(r"(?m)^([A-Z_]+)(?:: \w+)? = ", path.read_text()):
            modules_by_name[name].append(module_name)
            modules_by_name[f"{path.stem}.{name}"].append(module_name)
    return modules_by_name


def list_rows():
    """Return the limit cell of each quota row, with the names of its settings and constants."""
    section = (ROOT / "docs/limits.md").read_text().split("## Retention")[0]
    text_by_subject = dict(re.findall(r"(?m)^\| (?!Subject )(.+?) \| (.+) \|$", section))
    assert CONSTANTS_BY_SUBJECT.keys() - text_by_subject.keys() == set()
    return [
        (text, [*re.findall(rf"{PREFIX}\w+", text), *CONSTANTS_BY_SUBJECT.get(subject, [])])
        for subject, text in text_by_subject.items()
    ]


def is_figure_stated(value, text):
    if isinstance(value, tuple):
        return all(is_figure_stated(item, text) for item in value)
    if isinstance(value, timedelta):
        figures = [value.days, value.total_seconds()]
    else:
        figures = [value, *(value / unit for unit in (2**10, 2**20, 2**30) if value % unit == 0)]
    stated_figures = re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))
    return not set(figures).isdisjoint(map(float, stated_figures))


def test_each_row_states_the_values_of_its_constants():
    modules_by_name, mismatches = map_constant_modules(), []
    for text, names in list_rows():
        assert names, f"The row '{text}' has no entry in CONSTANTS_BY_SUBJECT."
        for name in names:
            if name.startswith(PREFIX):
                values = [Settings.model_fields[name.removeprefix(PREFIX).lower()].default]
            else:
                attribute = name.rpartition(".")[2]
                values = [getattr(import_module(path), attribute) for path in modules_by_name[name]]
            if not any(is_figure_stated(value, text) for value in values):
                mismatches.append((name, values, text))

    assert mismatches == []


def test_each_rate_constant_has_a_row():
    documented_names = {name.rpartition(".")[2] for _, names in list_rows() for name in names}
    rate_names = {
        name
        for name, modules in map_constant_modules().items()
        if re.fullmatch(r"MAX_\w+_PER_(HOUR|DAY)", name) and ".gateways." not in modules[0]
    }

    assert rate_names - documented_names == set()
