"""Confirming or discarding an email that waits in the queue."""

from fastapi import APIRouter, Response

from zagent.web.client import CurrentClient
from zagent.web.forms import SubmittedForm
from zagent.web.layout import redirect_to
lazy from zagent.actions.channels.mail import host_receiving, unconfirmed

router = APIRouter(prefix="/dashboard/emails")


@router.post("/{email_id}/confirm")
async def confirm_email(client: CurrentClient, email_id: str, form: SubmittedForm) -> Response:
    room_id = await host_receiving.confirm_email(
        client.services,
        client.authenticate_actor,
        email_id,
        form.get_text("talent") or None,
        should_add_alias="alias" in form,
    )
    path = f"/dashboard/conversations/{room_id}" if room_id else "/dashboard"
    return redirect_to(path, "The email is accepted as yours.")


@router.post("/{email_id}/discard")
async def discard_email(client: CurrentClient, email_id: str) -> Response:
    await client.write(unconfirmed.discard_unconfirmed_email, email_id)
    return redirect_to("/dashboard", "The email is deleted.")
