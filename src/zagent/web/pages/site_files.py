"""Routes for robots.txt and favicon.ico."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, PlainTextResponse

from zagent.web.templating import STATIC_DIRECTORY

router = APIRouter()

_ONE_DAY_CACHE_HEADERS = {"Cache-Control": "max-age=86400"}
_ROBOTS_TXT = """\
User-agent: *
Allow: /$
Allow: /z/
Allow: /agencies/
Allow: /static/
Allow: /favicon.ico
Disallow: /
"""


@router.get("/robots.txt")
async def serve_robots_txt() -> Response:
    return PlainTextResponse(_ROBOTS_TXT, headers=_ONE_DAY_CACHE_HEADERS)


@router.get("/favicon.ico")
async def serve_favicon() -> Response:
    return FileResponse(STATIC_DIRECTORY / "favicon.ico", headers=_ONE_DAY_CACHE_HEADERS)
