"""Error responses: RFC 9457 problem objects for API clients, and HTML pages for browsers."""

from http import HTTPStatus
from urllib.parse import quote, urlsplit

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from zagent.actions.queries.linked_accounts import find_linked_account
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.errors import (
    ForbiddenError,
    InvalidError,
    NotFoundError,
    ProblemError,
    format_field_errors,
)
from zagent.domain.core.values import sanitize_text
from zagent.store.core.rows import RowNotFoundError
from zagent.store.core.transaction import Transaction
from zagent.web.client import create_client
from zagent.web.page_account import PAGE_ACCOUNT_FIELD, AccountChangedError, list_form_fields
from zagent.web.templating import render_request_template, render_template
from zagent.web.url_prefix import get_url_prefix

API_PREFIX = "/api/z-agent"
_SIGNED_OUT_MESSAGE = (
    "You are signed out, so nothing was saved. Sign in in another tab, then try again here."
)


def _is_page_request(request: Request) -> bool:
    accepts_html = "text/html" in request.headers.get("accept", "")
    return accepts_html and not request.scope["path"].startswith(API_PREFIX)


def _get_path_and_query(request: Request) -> str:
    return f"{request.scope['path']}?{request.url.query}".removesuffix("?")


def build_error_response(request: Request, problem: ProblemError) -> Response:
    status, detail, headers = problem.status, sanitize_text(problem.detail), {}
    if retry_after := problem.extra.get("retry_after"):
        headers["Retry-After"] = str(retry_after)
    if _is_page_request(request):
        requested_url = get_url_prefix(request).add_to_url(_get_path_and_query(request))
        if status == 401 and request.method == "GET":
            return RedirectResponse(f"/sign-in?next={quote(requested_url)}", 303)
        fields = list_form_fields(request)
        is_session_error = status == 401 or isinstance(problem, AccountChangedError)
        # A file cannot be resubmitted from a hidden field.
        is_upload = request.headers.get("content-type", "").startswith("multipart/")
        if is_session_error and PAGE_ACCOUNT_FIELD in dict(fields) and not is_upload:
            html = render_template(
                "unsaved_form.html",
                message=_SIGNED_OUT_MESSAGE if status == 401 else detail,
                action=requested_url,
                fields=[(sanitize_text(name), sanitize_text(value)) for name, value in fields],
            )
        else:
            back = _find_referrer_path(request)
            html = render_request_template(
                request, "error.html", status=status, message=detail, back=back
            )
        return HTMLResponse(html, status, headers)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = {
        **problem.extra,
        "type": f"urn:zagent:problem:{problem.code}",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "code": problem.code,
    }
    return Response(orjson.dumps(body), status, headers, "application/problem+json")


def _find_referrer_path(request: Request) -> str | None:
    """Return the path and query of the `Referer` header, or None if it is another site's."""
    try:
        referrer = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return None
    is_same_origin = referrer.netloc == request.headers.get(
        "host"
    ) and not referrer.path.startswith("//")
    return f"{referrer.path}?{referrer.query}".removesuffix("?") if is_same_origin else None


def _convert_to_problem(error: Exception) -> ProblemError:
    if isinstance(error, ProblemError):
        return error
    if isinstance(error, RequestValidationError | ValidationError):
        validation_errors = error.errors()
        if validation_errors[0]["type"] == "json_invalid":
            return ProblemError("The body is not valid JSON.", code="malformed_json")
        return InvalidError(format_field_errors(validation_errors))
    if isinstance(error, RowNotFoundError):
        return NotFoundError("record")
    if isinstance(error, HTTPException) and isinstance(error.__cause__, ProblemError):
        return error.__cause__  # FastAPI wraps errors raised while it reads the body.
    if isinstance(error, HTTPException):
        problem = ProblemError(f"{error.detail}.", code=HTTPStatus(error.status_code).name.lower())
        problem.status = error.status_code
        return problem
    problem = ProblemError("The server failed, and the cause is in its log.", code="server_error")
    problem.status = 500
    return problem


async def _find_path_in_other_account(request: Request) -> str | None:
    """Return the requested path in another account of the session's user that can open it."""
    client = await create_client(request)

    def find_path(tx: Transaction) -> str | None:
        actor = client.find_actor(tx)
        account = find_linked_account(tx, actor, request.path_params) if actor else None
        if actor is None or account is None or account.id == actor.account.id:
            return None
        return build_account_path(account.handle, _get_path_and_query(request))

    return await client.services.db.read(find_path)


async def _handle_exception(request: Request, error: Exception) -> Response:
    # A link in an email names a room or an offer, but not the account.
    if (
        isinstance(error, NotFoundError | ForbiddenError)
        and request.method == "GET"
        and request.path_params
        and "authorization" not in request.headers
        and _is_page_request(request)
        and not get_url_prefix(request).handle
        and (path := await _find_path_in_other_account(request))
    ):
        return RedirectResponse(path, 303)
    response = build_error_response(request, _convert_to_problem(error))
    if isinstance(error, HTTPException) and error.headers:
        response.headers.update(error.headers)
    return response


def register_error_handlers(app: FastAPI) -> None:
    for exception_type in (
        ProblemError,
        RequestValidationError,
        ValidationError,
        RowNotFoundError,
        HTTPException,
        Exception,
    ):
        app.add_exception_handler(exception_type, _handle_exception)
