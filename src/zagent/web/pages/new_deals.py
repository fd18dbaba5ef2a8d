"""The forms on which the talent's side starts a deal, writes an offer or attaches a contract."""

from dataclasses import replace

from fastapi import APIRouter, Response, UploadFile

from zagent.actions.agreements import signing_links
from zagent.actions.channels.mail import outreach
from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.actions.deals import written_offers
from zagent.actions.deals.written_offers import OfferOptions
from zagent.actions.queries import new_deals
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.errors import ProblemError
from zagent.domain.terms.terms import Terms
from zagent.store.core.transaction import Transaction
from zagent.web.api.assets import upload_asset
from zagent.web.client import Client, CurrentClient, UploadRoute
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.pages.panes import build_conversation_path, parse_client_id
from zagent.web.terms_form import build_terms_form, parse_proposal_form

router = APIRouter(route_class=UploadRoute)


def _build_form_context(form: FormState, error: ProblemError | None) -> TemplateContext:
    """Show warnings that await confirmation as such, and not as an error."""
    if error and error.code == "stale_warnings":
        return {"form": form, "problem": None, "confirmation": error.extra}
    return {"form": form, "problem": error, "confirmation": None}


def _build_initial_form(terms: Terms, currency: str) -> FormState:
    form = build_terms_form(terms, currency)
    form.add_value("kind", "offer")
    form.add_value("approve", "on")
    return form


def _parse_options(form: FormState) -> OfferOptions:
    return OfferOptions(
        is_signed_externally=form.get_text("kind") == "signed",
        should_approve=bool(form.get_text("approve")),
        warnings_digest=form.get_text("warnings_digest"),
        base_version=form.parse_version() if form.get_text("version") else None,
    )


def _redirect_to_offer(room_id: str, flash: str | None = None) -> Response:
    return redirect_to(f"{build_conversation_path(room_id)}#offer", flash)


async def _render_new_deal_page(
    client: Client, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        if actor.account.role == "agency" and not actor.acting_for:
            return {"roster": new_deals.list_talent_choices(tx, actor)}
        defaults = new_deals.load_new_deal_defaults(tx, actor)
        shown_form = form or _build_initial_form(defaults.terms, defaults.currency)
        return {"defaults": defaults, **_build_form_context(shown_form, error)}

    return await render_page(client, "deals/new.html", load_context, error.status if error else 200)


@router.get("/deals/new")
async def show_new_deal_page(client: CurrentClient, talent: str = "") -> Response:
    if talent:
        access = await client.read(
            lambda tx, actor: authorize_talent(tx, replace(actor, acting_for=talent))
        )
        return redirect_to(build_account_path(access.account.handle, "/deals/new"))
    return await _render_new_deal_page(client)


def _parse_new_deal(form: FormState) -> outreach.NewDeal:
    kind = form.get_text("kind")
    form.require_field("brand_name", "Write the brand's name.")
    form.require_field("brand_email", "Write the address of your contact there.")
    if kind == "pitch":
        form.require_field("text", "Write your pitch.")
    data = {
        "brand": {"name": form.get_text("brand_name"), "email": form.get_text("brand_email")},
        "terms": None if kind == "pitch" else parse_proposal_form(form),
        "text": None if kind == "signed" else form.get_text("text") or None,
        "signed_externally": kind == "signed",
    }
    field_names = {"brand.name": "brand_name", "brand.email": "brand_email"}
    return form.build_model(outreach.NewDeal, data, field_names)


@router.post("/deals/new")
async def start_deal(client: CurrentClient, form: SubmittedForm) -> Response:
    def submit_form(tx: Transaction, actor: Actor) -> str:
        authorize_talent(tx, actor).require_permission("person")
        deal = _parse_new_deal(form)
        return outreach.start_deal(tx, actor, deal, parse_client_id(form), _parse_options(form))

    try:
        room_id = await client.write(submit_form)
    except FORM_ERRORS as error:
        await client.read(new_deals.load_new_deal_defaults)
        return await _render_new_deal_page(client, form, error)
    if form.get_text("kind") == "pitch":
        return redirect_to(build_conversation_path(room_id))
    return _redirect_to_offer(room_id)


async def _render_offer_form_page(
    client: Client, room_id: str, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        defaults = new_deals.load_offer_defaults(tx, actor, room_id)
        shown_form = form or _build_initial_form(defaults.terms, defaults.currency)
        is_stale = error is not None and error.code == "stale_offer"
        return {
            "defaults": defaults,
            "version": form.get_text("version") if form and not is_stale else defaults.version,
            "room_id": room_id,
            **_build_form_context(shown_form, error),
        }

    status = error.status if error else 200
    return await render_page(client, "deals/write.html", load_context, status)


@router.get("/rooms/{room_id}/write-offer")
async def show_offer_form_page(client: CurrentClient, room_id: str) -> Response:
    return await _render_offer_form_page(client, room_id)


@router.post("/rooms/{room_id}/write-offer")
async def write_offer(client: CurrentClient, room_id: str, form: SubmittedForm) -> Response:
    try:
        terms, client_id = parse_proposal_form(form), parse_client_id(form)
        await client.write(
            outreach.submit_talent_terms, room_id, terms, client_id, _parse_options(form)
        )
    except FORM_ERRORS as error:
        return await _render_offer_form_page(client, room_id, form, error)
    return _redirect_to_offer(room_id)


@router.post("/offers/{offer_id}/signed-file")
async def attach_signed_file(client: CurrentClient, offer_id: str, file: UploadFile) -> Response:
    _, offer = await client.read(written_offers.authorize_signed_file, offer_id)
    asset = await upload_asset(client, offer.room_id, file)
    await client.write(written_offers.attach_signed_file, offer_id, asset.id)
    return _redirect_to_offer(offer.room_id, "The signed contract is attached.")


@router.post("/offers/{offer_id}/signing-link")
async def resend_signing_link(client: CurrentClient, offer_id: str) -> Response:
    room_id = await client.write(signing_links.resend_signing_link, offer_id)
    return _redirect_to_offer(room_id, "A new signing link is on its way to the brand.")
