"""Links in outbound messages. Loopback links are removed, because recipients cannot open them."""

import re
from urllib.parse import urlsplit

from zagent.domain.rooms.rooms import Room

_LOCAL_HOST = r"(?:[\w-]{1,63}\.)?localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1?\]"
_LOCAL_LINK = re.compile(rf"https?://(?:{_LOCAL_HOST})(?![\w-]|\.\w)[^\s”]*", re.I)


def is_local_url(url: str) -> bool:
    parts = urlsplit(url)
    return _LOCAL_LINK.fullmatch(f"{parts.scheme}://{parts.netloc}") is not None


def redact_local_links(text: str) -> str:
    return _LOCAL_LINK.sub("[local link]", text)


def build_room_path(room: Room) -> str:
    return f"/dashboard/conversations/{room.id}{'#offer' if room.offer_id else ''}"
