"""Renders a talent's media kit as a PDF."""

import asyncio
from functools import lru_cache

from zagent.actions.accounts.accounts import get_public_talent
from zagent.actions.core.container import Services
from zagent.actions.media_kits.media_kits import load_public_kit
from zagent.domain.core.blocks import Block
from zagent.domain.media_kits.presentation import build_kit_blocks
from zagent.store.core.transaction import Transaction
from zagent.store.media_kits.media_kits import find_photo
lazy from zagent.gateways import pdf

type _PdfInputs = tuple[str, tuple[Block, ...], str, bytes | None]


def _load_pdf_inputs(tx: Transaction, handle: str) -> _PdfInputs:
    talent = get_public_talent(tx, handle)
    public_kit = load_public_kit(tx, talent)
    link = f"{tx.settings.public_url}/z/{talent.handle}"
    subtitle = " · ".join(filter(None, (public_kit.kit.headline, public_kit.kit.location)))
    blocks = build_kit_blocks(public_kit, talent.profile, link, tx.now.date())
    return talent.name, blocks, subtitle or "Media kit", find_photo(tx, talent.id)


@lru_cache(maxsize=64)
def _render_pdf(inputs: _PdfInputs) -> bytes:
    """Cached, because anyone can request it."""
    name, blocks, subtitle, photo = inputs
    return pdf.render_pdf(name, blocks, pdf.Banner(subtitle, photo))


async def render_kit_pdf(services: Services, handle: str) -> bytes:
    return await asyncio.to_thread(_render_pdf, await services.db.read(_load_pdf_inputs, handle))
