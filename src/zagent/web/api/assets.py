"""Routes to upload, list and download a room's assets."""

from datetime import datetime
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response, UploadFile

from zagent.actions.assets import storage, uploads
from zagent.domain.assets.assets import AssetStatus, Summary
from zagent.domain.core.values import Side
from zagent.gateways.documents import check_file_size
from zagent.web.api.schemas import ResponseSchema
from zagent.web.client import CurrentClient, UploadRoute

router = APIRouter(tags=["assets"], route_class=UploadRoute)

_BINARY_MEDIA_TYPE = "application/octet-stream"


class AssetOut(ResponseSchema):
    id: str
    room_id: str
    side: Side
    name: str
    status: AssetStatus
    error: str | None
    url: str | None
    size: int
    media_type: str
    downloadable: bool
    summary: Summary | None
    created_at: datetime


class Assets(ResponseSchema):
    assets: list[AssetOut]


def build_download_response(data: bytes, filename: str, media_type: str) -> Response:
    """Return `data` as a sandboxed attachment, so it never renders as a page of this site."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return Response(data, headers=headers, media_type=media_type)


@router.post("/rooms/{room_id}/assets", summary="Upload a file", status_code=201, name="upload")
async def upload_asset(client: CurrentClient, room_id: str, file: UploadFile) -> AssetOut:
    """It reaches nobody until a message names it in `asset_ids`."""
    size = file.size or 0
    check_file_size(file.filename or "", size)
    await client.write(uploads.authorize_upload, room_id, size)
    ingested_upload = await uploads.ingest_upload(
        client.services, file.filename, await file.read(), file.content_type
    )
    return AssetOut.from_record(await client.write(uploads.add_upload, room_id, ingested_upload))


@router.get("/rooms/{room_id}/assets", summary="List a room's files")
async def list_assets(
    client: CurrentClient,
    room_id: str,
    limit: Annotated[int, Query(ge=1, le=200)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Assets:
    return Assets.from_record(
        {"assets": await client.read(storage.list_assets, room_id, limit, offset)}
    )


@router.get("/assets/{asset_id}", summary="Get a file's details")
async def get_asset(client: CurrentClient, asset_id: str) -> AssetOut:
    return AssetOut.from_record(await client.read(storage.get_asset, asset_id))


@router.get(
    "/assets/{asset_id}/file",
    summary="Download a file",
    response_class=Response,
    responses={
        200: {"description": "The file as it was shared.", "content": {_BINARY_MEDIA_TYPE: {}}}
    },
    name="get_file",
)
async def download_asset(client: CurrentClient, asset_id: str) -> Response:
    asset = await client.read(storage.get_asset, asset_id)
    data = await storage.load_asset_bytes(client.services, asset)
    media_type = _BINARY_MEDIA_TYPE if asset.media_type in ("", "text/html") else asset.media_type
    return build_download_response(data, asset.download_name, media_type)
