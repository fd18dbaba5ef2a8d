"""Routes for links in emails, and the Twilio webhooks.

Email scanners follow links, so no GET route changes state.
"""

from fastapi import APIRouter, Request, Response

from zagent.actions.channels import subscriptions
from zagent.actions.channels.links import build_room_path
from zagent.actions.channels.mail import page_links
from zagent.actions.channels.sms.receiving import WEBHOOK_PATH, handle_sms_webhook
from zagent.actions.channels.sms.statuses import STATUS_WEBHOOK_PATH, handle_status_webhook
from zagent.actions.core.authorization import Actor
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_public_page

router = APIRouter()


@router.get("/unsubscribe/{token}")
async def show_subscription_page(client: CurrentClient, token: str) -> Response:
    def load_context(tx: Transaction, _: Actor | None) -> TemplateContext:
        return {"muted": subscriptions.get_subscription(tx, token).muted}

    return await render_public_page(client, "mail/unsubscribe.html", load_context)


@router.post("/unsubscribe/{token}")
async def update_subscription(client: CurrentClient, token: str, form: SubmittedForm) -> Response:
    """Unsubscribe or resubscribe. This also serves one-click requests, so it must not redirect."""
    await client.services.db.write(subscriptions.set_subscribed, token, "again" in form)
    return await show_subscription_page(client, token)


async def _render_room_entry_page(client: Client, token: str, is_link_sent: bool) -> Response:
    """Render the page that requests a sign-in link, or redirect to the room if none is needed."""
    page_link = await client.services.db.read(page_links.resolve_thread_link, token)
    actor = await client.services.db.read(client.find_actor)
    is_signed_in = actor and actor.user and actor.user.email == page_link.address
    if is_signed_in if page_link.participant else not page_link.room.guest:
        return redirect_to(build_room_path(page_link.room))
    return await render_public_page(
        client,
        "mail/room_entry.html",
        lambda *_: {"link_target": page_link, "is_link_sent": is_link_sent},
    )


@router.get("/mail/open/{token}")
async def show_room_entry_page(client: CurrentClient, token: str) -> Response:
    return await _render_room_entry_page(client, token, is_link_sent=False)


@router.post("/mail/open/{token}")
async def request_room_sign_in_link(client: CurrentClient, token: str) -> Response:
    await client.services.db.write(page_links.request_room_sign_in, token, client.ip_address)
    return await _render_room_entry_page(client, token, is_link_sent=True)


@router.get("/mail/{mail_id}/original")
async def download_original_email(client: CurrentClient, mail_id: str) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="original.eml"'}
    return Response(
        await client.read(page_links.download_original_email, mail_id),
        200,
        headers,
        "message/rfc822",
    )


async def _read_twilio_request(request: Request) -> tuple[dict[str, str], str | None]:
    """Return the posted fields and their signature."""
    # `SubmittedForm` strips whitespace, but the signature covers the raw field values.
    async with request.form() as form:
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
    return fields, request.headers.get("x-twilio-signature")


@router.post(STATUS_WEBHOOK_PATH)
async def receive_twilio_status(request: Request) -> Response:
    await handle_status_webhook(request.app.state.services, *await _read_twilio_request(request))
    return Response(status_code=204)


@router.post(WEBHOOK_PATH)
async def receive_twilio_webhook(request: Request) -> Response:
    fields, signature = await _read_twilio_request(request)
    await handle_sms_webhook(request.app.state.services, request.url.query, fields, signature)
    return Response("<Response/>", media_type="text/xml")
