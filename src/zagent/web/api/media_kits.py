"""Routes for a talent's media kit."""

from fastapi import APIRouter, Response, UploadFile

from zagent.actions.media_kits import media_kits, photos
from zagent.domain.media_kits.media_kit import MediaKit
from zagent.web.client import CurrentClient, UploadRoute

router = APIRouter(tags=["media kits"], route_class=UploadRoute)


@router.get("/media-kit", summary="Get the media kit")
async def get_media_kit(client: CurrentClient) -> MediaKit:
    return await client.read(media_kits.get_media_kit)


@router.put("/media-kit", summary="Replace the media kit")
async def set_media_kit(client: CurrentClient, body: MediaKit) -> MediaKit:
    return await client.write(media_kits.set_media_kit, body)


@router.get("/media-kit/photo", summary="Download the photo", response_class=Response)
async def get_photo(client: CurrentClient) -> Response:
    return Response(await client.read(photos.get_own_photo), media_type="image/jpeg")


@router.post("/media-kit/photo", summary="Upload the photo", status_code=204)
async def upload_photo(client: CurrentClient, file: UploadFile) -> None:
    data = await file.read(photos.MAX_PHOTO_BYTES + 1)
    await photos.upload_photo(client.services, client.authenticate_actor, data)


@router.delete("/media-kit/photo", summary="Remove the photo", status_code=204)
async def remove_photo(client: CurrentClient) -> None:
    await client.write(photos.remove_photo)
