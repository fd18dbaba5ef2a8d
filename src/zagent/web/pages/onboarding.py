"""Onboarding pages for a talent, brand or agency: a chat or a form, then a review to confirm."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from zagent.actions.core.authorization import Actor
from zagent.actions.onboarding import confirmation, interviews
from zagent.actions.queries.panes import load_pane_view_model
from zagent.domain.accounts.accounts import Profile
from zagent.domain.core.errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    ProblemError,
    RateLimitedError,
)
from zagent.domain.mandates.mandate import Mandate
from zagent.domain.onboarding.interviews import (
    SIGNUP_ROLES,
    Answers,
    Interview,
    SignupRole,
    apply_estimate,
)
from zagent.domain.onboarding.rate_estimates import CENTS_PER_THOUSAND
from zagent.store.core.transaction import Transaction
from zagent.web import onboarding_form
from zagent.web.api.members import UserName
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page, render_public_page
from zagent.web.pages.welcome import redirect_with_session

router = APIRouter(prefix="/onboarding/{role}")


async def _parse_onboarding_role(role: str) -> SignupRole:
    if matched_role := next((candidate for candidate in SIGNUP_ROLES if candidate == role), None):
        return matched_role
    raise NotFoundError("page")


RoleParameter = Annotated[SignupRole, Depends(_parse_onboarding_role)]


async def _find_client_interview(client: Client, role: SignupRole) -> Interview | None:
    return await client.services.db.read(
        lambda tx: interviews.find_interview(tx, client.find_actor(tx), role)
    )


async def _save_answers_and_redirect(
    client: Client, role: SignupRole, path_suffix: str, answer_fields: dict[str, Any]
) -> Response:
    _, session = await client.services.db.write(
        lambda tx: interviews.save_form_answers(
            tx, client.find_actor(tx), role, client.ip_address, **answer_fields
        )
    )
    return redirect_with_session(client, f"/onboarding/{role}{path_suffix}", session)


async def _render_form_page(
    client: Client,
    role: SignupRole,
    template: str,
    form: FormState | None = None,
    error: ProblemError | None = None,
    estimate_explanation: str | None = None,
) -> Response:
    def load_context(tx: Transaction, actor: Actor | None) -> TemplateContext:
        account = actor.account if actor and actor.account.role != "guest" else None
        interview = interviews.find_interview(tx, actor, role)
        profile_source = interview.answers if interview else account
        name, profile = (
            (profile_source.name, profile_source.profile) if profile_source else ("", Profile())
        )
        answers = interview.answers if interview else None
        return {
            "role": role,
            "form": form or onboarding_form.build_onboarding_form(name, profile, answers),
            "problem": error,
            "estimate_explanation": estimate_explanation,
            "estimable_formats": CENTS_PER_THOUSAND,
            "has_mandate": bool(account and account.mandate_version),
        }

    status = error.status if error else 200
    return await render_public_page(client, f"onboarding/{template}.html", load_context, status)


async def _render_done_page(client: Client, role: SignupRole) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        has_rates = confirmation.load_onboarding_review(tx, actor, role).has_rates
        return {"role": role, "public_url": tx.settings.public_url, "has_rates": has_rates}

    return await render_page(client, "onboarding/done.html", load_context)


@router.get("")
async def show_interview_page(client: CurrentClient, role: RoleParameter) -> Response:
    interview = await _find_client_interview(client, role)
    if interview and interview.confirmed:
        return await _render_done_page(client, role)
    if not client.services.settings.model:
        return await _render_form_page(client, role, "form")
    if interview is None:
        return await _render_form_page(client, role, "start")

    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        review = confirmation.load_onboarding_review(tx, actor, role)
        pane = load_pane_view_model(tx, actor, review.interview.room_id)
        return {"role": role, "review": review, "pane": pane}

    return await render_page(client, "onboarding/interview.html", load_context)


@router.post("")
async def start_interview(
    client: CurrentClient, role: RoleParameter, form: SubmittedForm
) -> Response:
    try:
        form.require_field("name", "Give a name.")
        answers = form.build_model(Answers, {"name": form.get_text("name")})
        return await _save_answers_and_redirect(client, role, "", {"name": answers.name})
    except (InvalidError, RateLimitedError) as error:
        return await _render_form_page(client, role, "start", form, error)


@router.get("/form")
async def show_onboarding_form_page(client: CurrentClient, role: RoleParameter) -> Response:
    if (interview := await _find_client_interview(client, role)) and interview.confirmed:
        return redirect_to(f"/onboarding/{role}")
    return await _render_form_page(client, role, "form")


def _apply_rate_estimate(form: FormState, saved_answers: Answers | None) -> tuple[FormState, str]:
    """Return the form with an estimated rate added, and the explanation of the estimate.

    Nothing is saved, and the profile fields are not validated.
    """
    estimate = onboarding_form.parse_estimate_fields(form)
    rates = onboarding_form.parse_rate_fields(form, saved_answers)
    rates["mandate"] = rates["mandate"] or Mandate(currency=form.get_text("currency"))
    answers, estimate_explanation = apply_estimate(Answers(name="unnamed", **rates), estimate)
    unvalidated_profile = Profile.model_construct(
        bio=form.get_text("bio"),
        site=form.get_text("site"),
        boundaries=tuple(form.list_lines("boundaries")),
    )
    return onboarding_form.build_onboarding_form(
        form.get_text("name"), unvalidated_profile, answers
    ), estimate_explanation


@router.post("/form")
async def submit_onboarding_form(
    client: CurrentClient, role: RoleParameter, form: SubmittedForm
) -> Response:
    interview = await _find_client_interview(client, role)
    saved_answers = interview.answers if interview else None
    try:
        if form.get_text("do") == "add":
            return await _render_form_page(client, role, "form", form)
        if form.get_text("do") == "estimate":
            estimate_form, estimate_explanation = _apply_rate_estimate(form, saved_answers)
            return await _render_form_page(
                client, role, "form", estimate_form, estimate_explanation=estimate_explanation
            )
        form.require_field("name", "Give a name.")
        answer_fields = (
            onboarding_form.parse_rate_fields(form, saved_answers) if role == "talent" else {}
        )
        answer_fields |= {
            "name": form.get_text("name"),
            "profile": onboarding_form.parse_profile_fields(form),
        }
        form.build_model(Answers, answer_fields)
        return await _save_answers_and_redirect(client, role, "/review", answer_fields)
    except (InvalidError, RateLimitedError) as error:
        return await _render_form_page(client, role, "form", form, error)


async def _render_review_page(
    client: Client, role: SignupRole, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        return {
            "role": role,
            "review": confirmation.load_onboarding_review(tx, actor, role),
            "problem": error,
        }

    return await render_page(
        client, "onboarding/review.html", load_context, error.status if error else 200
    )


@router.get("/review")
async def show_review_page(client: CurrentClient, role: RoleParameter) -> Response:
    interview = await _find_client_interview(client, role)
    if interview is None or interview.confirmed:
        return redirect_to(f"/onboarding/{role}")
    return await _render_review_page(client, role)


@router.post("/review")
async def confirm_onboarding(
    client: CurrentClient, role: RoleParameter, form: SubmittedForm
) -> Response:
    should_change_mandate = form.get_text("mandate") == "change"
    stamp, user_name = form.get_text("stamp"), form.get_text("user_name")
    try:
        if user_name:
            user_name = form.build_model(UserName, {"name": user_name}, {"name": "user_name"}).name
        await client.write(
            confirmation.confirm_onboarding, role, stamp, should_change_mandate, user_name
        )
    except (ConflictError, InvalidError) as error:
        return await _render_review_page(client, role, error)
    return redirect_to(f"/onboarding/{role}")
