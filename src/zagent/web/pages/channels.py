"""The channel settings page: email addresses, mailbox, phone number and quiet hours."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from fastapi import APIRouter, Response
from pydantic import BaseModel

from zagent.actions.channels import digest_settings, preferences
from zagent.actions.channels.preferences import QuietHours
from zagent.actions.channels.sms import phones
from zagent.domain.accounts.handles import build_account_path
from zagent.domain.core.errors import InvalidError, RateLimitedError, UnavailableError
from zagent.web.client import Client, CurrentClient
from zagent.web.forms import FormState, SubmittedForm
from zagent.web.layout import redirect_to, render_page
from zagent.web.url_prefix import get_url_prefix
lazy from zagent.actions.channels.mail import mailbox_connecting, unconfirmed

CHANNELS_PATH = "/account/channels"
router = APIRouter(prefix=CHANNELS_PATH)

_CONNECTED_FLASH = "Connected. Emails in that label become leads."
_HOUR_LABELS = {hour: f"{hour:02}:00" for hour in range(24)}


async def _render_channels_page(
    client: Client, form: FormState, errors_by_section: dict[str, str], status: int = 200
) -> Response:
    settings = client.services.settings
    context = {
        "channels": await client.write(preferences.load_channel_overview),
        "digest": await client.read(digest_settings.find_digest_preferences),
        "aliases": await client.read(unconfirmed.list_user_aliases),
        "can_send_email": bool(settings.smtp_url),
        "oauth_providers": mailbox_connecting.list_provider_titles(settings),
        "can_send_sms": bool(settings.twilio_from),
        "zones": {zone: zone.replace("_", " ") for zone in preferences.list_time_zones()},
        "hours": _HOUR_LABELS,
        "form": form,
        "errors_by_section": errors_by_section,
    }
    return await render_page(client, "mail/channels.html", lambda *_: context, status)


async def _run_form_action(
    client: Client,
    form: FormState,
    section: str,
    action: Callable[[], Awaitable[object]],
    flash: str,
) -> Response:
    """Run `action` and redirect, or re-render the page with the error under `section`."""
    try:
        await action()
    except (InvalidError, RateLimitedError, UnavailableError) as error:
        return await _render_channels_page(client, form, {section: error.detail}, 422)
    return redirect_to(CHANNELS_PATH, flash)


@router.get("")
async def show_channels_page(client: CurrentClient) -> Response:
    return await _render_channels_page(client, FormState(), {})


@router.post("/mail")
async def save_email_settings(client: CurrentClient, form: SubmittedForm) -> Response:
    await client.write(preferences.set_email_preferences, "mail_on" in form, "answer_leads" in form)
    return redirect_to(CHANNELS_PATH, "Your email settings are saved.")


@router.post("/private-address")
async def replace_private_address(client: CurrentClient) -> Response:
    await client.write(preferences.replace_private_address)
    return redirect_to(
        CHANNELS_PATH, "You have a new private address. The old one no longer works."
    )


def _build_details[M: BaseModel](form: FormState, model: type[M]) -> M:
    values = {name: form.get_text(name) for name in model.model_fields}
    return form.build_model(
        model,
        {
            name: value
            for name, value in values.items()
            if value or model.model_fields[name].is_required()
        },
    )


@router.post("/label")
async def connect_mailbox_with_password(client: CurrentClient, form: SubmittedForm) -> Response:
    async def run_action() -> None:
        details = _build_details(form, mailbox_connecting.PasswordDetails)
        await mailbox_connecting.connect_with_password(
            client.services, client.authenticate_actor, details
        )

    return await _run_form_action(client, form, "label", run_action, _CONNECTED_FLASH)


@router.post("/mailbox/authorize")
async def start_mailbox_authorization(client: CurrentClient, form: SubmittedForm) -> Response:
    try:
        details = _build_details(form, mailbox_connecting.OAuthDetails)
        url = await mailbox_connecting.start_authorization(
            client.services, client.authenticate_actor, client.secret or "", details
        )
    except (InvalidError, RateLimitedError) as error:
        return await _render_channels_page(client, form, {"oauth": error.detail}, 422)
    # The Content-Security-Policy's `form-action` would block an HTTP redirect to the provider.
    response = await render_page(client, "mail/authorize.html", lambda *_: {"consent_url": url})
    response.headers["Refresh"] = f"0; url={url}"
    return response


@router.get("/mailbox/callback")
async def complete_mailbox_authorization(
    client: CurrentClient, state: str = "", code: str = ""
) -> Response:
    form = FormState()
    try:
        authorization = await mailbox_connecting.decode_state(
            client.services, client.secret or "", state
        )
        if get_url_prefix(client.request).handle != authorization.handle:
            # The registered redirect URI is fixed, so it cannot select the account.
            path = build_account_path(authorization.handle, mailbox_connecting.CALLBACK_PATH)
            return redirect_to(f"{path}?{urlencode({'state': state, 'code': code})}")
        form = FormState(authorization.details.to_json().items())
        await mailbox_connecting.complete_authorization(
            client.services, client.authenticate_actor, authorization, code
        )
    except (InvalidError, RateLimitedError, UnavailableError) as error:
        return await _render_channels_page(client, form, {"oauth": error.detail}, 422)
    return redirect_to(CHANNELS_PATH, _CONNECTED_FLASH)


@router.post("/label/remove")
async def disconnect_mailbox(client: CurrentClient) -> Response:
    await client.write(mailbox_connecting.disconnect_mailbox)
    return redirect_to(CHANNELS_PATH, "Disconnected. The password or token is deleted.")


@router.post("/phone")
async def add_phone(client: CurrentClient, form: SubmittedForm) -> Response:
    def run_action() -> Awaitable[None]:
        return client.write(phones.add_phone, form.get_text("phone"))

    return await _run_form_action(
        client, form, "phone", run_action, "A code is on its way. Enter it below."
    )


@router.post("/phone/confirm")
async def confirm_phone(client: CurrentClient, form: SubmittedForm) -> Response:
    def run_action() -> Awaitable[None]:
        return client.write(phones.confirm_phone, form.get_text("code"))

    return await _run_form_action(client, form, "code", run_action, "Your number is confirmed.")


@router.post("/phone/remove")
async def remove_phone(client: CurrentClient) -> Response:
    await client.write(phones.remove_phone)
    return redirect_to(CHANNELS_PATH, "Your number is removed.")


@router.post("/quiet-hours")
async def set_quiet_hours(client: CurrentClient, form: SubmittedForm) -> Response:
    async def run_action() -> None:
        hours = form.build_model(
            QuietHours, {name: form.get_text(name) for name in QuietHours.model_fields}
        )
        await client.write(preferences.set_quiet_hours, hours)

    return await _run_form_action(client, form, "quiet", run_action, "Your quiet hours are saved.")


@router.post("/digest")
async def save_digest_settings(client: CurrentClient, form: SubmittedForm) -> Response:
    async def run_action() -> None:
        field_values = {"is_enabled": "is_enabled" in form, "time_zone": form.get_text("time_zone")}
        values = form.build_model(digest_settings.DigestPreferences, field_values)
        await client.write(digest_settings.set_digest_preferences, values)

    return await _run_form_action(
        client, form, "digest", run_action, "Your digest settings are saved."
    )


@router.post("/aliases/remove")
async def remove_alias(client: CurrentClient, form: SubmittedForm) -> Response:
    await client.write(unconfirmed.remove_alias, form.get_text("address"))
    return redirect_to(CHANNELS_PATH, "Email from that address no longer counts as yours.")
