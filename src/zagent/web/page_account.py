"""Binds a page's forms and fetches to the account that it was rendered for.

All tabs share the session cookie, so a sign-in in one tab changes the sender of the others'
requests. Each request therefore states its page's account id, and fails if that differs.
"""

import re

from fastapi import Request
from markupsafe import Markup
from starlette.datastructures import FormData

from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ProblemError

PAGE_ACCOUNT_FIELD = "page_account"
_SCOPE_KEY = "zagent.form_fields"
# Signing in and out do not depend on the current account.
_POST_FORM_PATTERN = re.compile(
    r'<form\b(?=[^>]*\smethod="post")(?![^>]*\saction="/sign-(?:in|out)\b)[^>]*>'
)


class AccountChangedError(ProblemError):
    status = 409

    def __init__(self, account: Account) -> None:
        name = "a guest" if account.role == "guest" else account.name
        super().__init__(
            f"This page was opened in another account, and this browser is now signed in as "
            f"{name}. Nothing was saved. Sign in to the first account in another tab, then try "
            "again here.",
            code="account_changed",
        )


def add_account_to_forms(html: str, account_id: str) -> str:
    """Add a hidden field with `account_id` to each POST form in `html`."""
    field = Markup('<input type="hidden" name="{}" value="{}">').format(
        PAGE_ACCOUNT_FIELD, account_id
    )
    return _POST_FORM_PATTERN.sub(lambda match: f"{match[0]}{field}", html)


def record_form_fields(request: Request, form: FormData) -> None:
    """Store the text fields of `form` for `list_form_fields`.

    `create_client` calls this for a URL-encoded body. A route that parses a multipart body itself
    must call it before it runs an action.
    """
    request.scope[_SCOPE_KEY] = [item for item in form.multi_items() if isinstance(item[1], str)]


def list_form_fields(request: Request) -> list[tuple[str, str]]:
    fields: list[tuple[str, str]] = request.scope.get(_SCOPE_KEY, [])
    return fields


def require_page_account(request: Request, account: Account) -> None:
    """Raise `AccountChangedError` if `request` is from a page that is not of `account`."""
    account_id = dict(list_form_fields(request)).get(PAGE_ACCOUNT_FIELD) or request.headers.get(
        "x-page-account"
    )
    if account_id and account_id != account.id:
        raise AccountChangedError(account)
