"""The Personalize page: the home room's chat, account memory and the public profile."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Response

from zagent.actions.accounts.accounts import publish_profile
from zagent.actions.core.authorization import Actor, authorize_account
from zagent.actions.memory import management
from zagent.actions.queries.panes import load_pane_view_model
from zagent.actions.rooms.rooms import get_or_create_home_room
from zagent.domain.accounts.accounts import Profile
from zagent.domain.core.errors import NotFoundError, ProblemError
from zagent.domain.memory.entries import format_memory_value, format_path_label, is_deal_path
from zagent.store.core.transaction import Transaction
from zagent.web.api.accounts import Published
from zagent.web.api.memory import PageNumber, Publication
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page

PERSONALIZE_PATH = "/dashboard/personalize"
router = APIRouter(prefix=PERSONALIZE_PATH, include_in_schema=False)


async def _render_personalize_page(
    client: Client,
    page_number: int = 1,
    form: FormState | None = None,
    error: ProblemError | None = None,
) -> Response:
    room_id = (
        await client.read(management.find_home_room_id)
        or (await client.write(get_or_create_home_room)).id
    )

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        memory_page = management.list_memory(tx, actor, page_number)
        return {
            "pane": load_pane_view_model(tx, actor, room_id),
            "account": authorize_account(tx, actor).account,
            "account_facts": [
                fact
                for fact in memory_page.facts
                if fact.scope == "account" and not is_deal_path(fact.path)
            ],
            "deal_facts": [fact for fact in memory_page.facts if is_deal_path(fact.path)],
            "room_facts": [fact for fact in memory_page.facts if fact.scope == "room"],
            "paging": {"number": page_number, "has_more": memory_page.has_more},
            "form": form or FormState(),
            "problem": error,
            "format_path_label": format_path_label,
            "format_memory_value": format_memory_value,
        }

    return await render_page(
        client, "personalize.html", load_context, error.status if error else 200
    )


async def _run_form_action(
    client: Client, form: FormState, action: Callable[[], Awaitable[object]]
) -> Response:
    """Run `action` and redirect, or re-render the page with the submitted values and error.

    The `form` field identifies which of the page's forms was submitted.
    """
    page_number = max(1, min(form.parse_integer("page") or 1, 100_000))
    try:
        await action()
    except (*FORM_ERRORS, NotFoundError) as error:
        return await _render_personalize_page(client, page_number, form, error)
    return redirect_to(
        f"{PERSONALIZE_PATH}{f'?page={page_number}' if page_number > 1 else ''}#memory"
    )


@router.get("")
async def show_personalize_page(client: CurrentClient, page: PageNumber = 1) -> Response:
    return await _render_personalize_page(client, page)


@router.post("/profile")
async def save_profile(client: CurrentClient, form: SubmittedForm) -> Response:
    async def run_action() -> None:
        form.require_field("name", "Write the name that others should see.")
        field_values = {"bio": form.get_text("bio"), "site": form.get_text("site")}
        profile = form.build_model(
            Profile, {**field_values, "boundaries": form.list_lines("boundaries")}
        )
        profile_update = form.build_model(
            Published, {"name": form.get_text("name"), "profile": profile}
        )
        await client.write(publish_profile, profile_update.name, profile_update.profile)

    return await _run_form_action(client, form, run_action)


@router.post("/correct")
async def update_fact(client: CurrentClient, form: SubmittedForm) -> Response:
    path, value = form.get_text("path"), form.get_text("value")
    return await _run_form_action(
        client, form, lambda: client.write(management.correct_fact, path, value)
    )


@router.post("/add")
async def add_fact(client: CurrentClient, form: SubmittedForm) -> Response:
    topic, value, is_rule = form.get_text("topic"), form.get_text("value"), "rule" in form
    return await _run_form_action(
        client, form, lambda: client.write(management.add_fact, topic, value, is_rule)
    )


@router.post("/forget")
async def delete_fact(client: CurrentClient, form: SubmittedForm) -> Response:
    return await _run_form_action(
        client, form, lambda: client.write(management.delete_fact, form.get_text("path"))
    )


@router.post("/publish")
async def publish_fact(client: CurrentClient, form: SubmittedForm) -> Response:
    async def run_action() -> None:
        published_text = None
        if "withdraw" not in form:
            form.require_field("text", "Write what others may be told.")
            published_text = form.build_model(Publication, {"text": form.get_text("text")}).text
        await client.write(management.publish_fact, form.get_text("path"), published_text)

    return await _run_form_action(client, form, run_action)
