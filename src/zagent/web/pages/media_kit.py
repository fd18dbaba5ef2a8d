"""The editor of a talent's media kit."""

from fastapi import APIRouter, Response, UploadFile

from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.actions.media_kits import media_kits, photos
from zagent.actions.media_kits.media_kits import MEDIA_KIT_PATH
from zagent.domain.core.errors import ProblemError, TooLargeError
from zagent.domain.media_kits.media_kit import MAX_PACKAGE_ITEMS
from zagent.domain.media_kits.platforms import PLATFORMS
from zagent.store.core.transaction import Transaction
from zagent.web.client import Client, CurrentClient, UploadRoute
from zagent.web.forms import FORM_ERRORS, FormState, SubmittedForm
from zagent.web.layout import TemplateContext, redirect_to, render_page
from zagent.web.media_kit_form import build_kit_form, list_row_indexes, parse_kit_form

router = APIRouter(prefix=MEDIA_KIT_PATH, route_class=UploadRoute)


async def _render_editor(
    client: Client, form: FormState | None = None, error: ProblemError | None = None
) -> Response:
    def load_context(tx: Transaction, actor: Actor) -> TemplateContext:
        public_kit = media_kits.load_public_kit(tx, authorize_talent(tx, actor).account)
        fingerprint = public_kit.kit.calculate_fingerprint()
        # Only a user who has been told of a concurrent change may overwrite it.
        if form and error and error.code != media_kits.STALE_KIT_CODE:
            fingerprint = form.get_text("fingerprint")
        return {
            "public_kit": public_kit,
            "fingerprint": fingerprint,
            "platform_choices": {name: platform.label for name, platform in PLATFORMS.items()},
            "list_row_indexes": list_row_indexes,
            "max_item_count": MAX_PACKAGE_ITEMS,
            "max_photo_mb": photos.MAX_PHOTO_BYTES >> 20,
            "public_url": tx.settings.public_url,
            "form": form or build_kit_form(public_kit.kit),
            "problem": error,
        }

    status = error.status if error else 200
    return await render_page(client, "media_kits/editor.html", load_context, status)


@router.get("")
async def show_media_kit_editor(client: CurrentClient) -> Response:
    return await _render_editor(client)


@router.post("")
async def save_media_kit(client: CurrentClient, form: SubmittedForm) -> Response:
    try:
        kit = parse_kit_form(form)
        await client.write(media_kits.set_media_kit, kit, form.get_text("fingerprint"))
    except FORM_ERRORS as error:
        return await _render_editor(client, form, error)
    return redirect_to(MEDIA_KIT_PATH, "Saved.")


@router.post("/photo")
async def submit_photo(client: CurrentClient, file: UploadFile) -> Response:
    data = await file.read(photos.MAX_PHOTO_BYTES + 1)
    try:
        await photos.upload_photo(client.services, client.authenticate_actor, data)
    except (*FORM_ERRORS, TooLargeError) as error:
        return await _render_editor(client, error=error)
    return redirect_to(MEDIA_KIT_PATH, "Photo saved.")


@router.post("/photo/remove")
async def submit_photo_removal(client: CurrentClient) -> Response:
    await client.write(photos.remove_photo)
    return redirect_to(MEDIA_KIT_PATH, "Photo removed.")
