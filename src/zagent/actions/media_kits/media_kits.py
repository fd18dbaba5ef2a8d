"""Reading and changing a talent's media kit."""

from collections.abc import Mapping

from zagent.actions.core.authorization import Actor, authorize_talent
from zagent.domain.accounts.accounts import Account
from zagent.domain.core.errors import ConflictError
from zagent.domain.media_kits.media_kit import EMPTY_MEDIA_KIT, MediaKit, date_audience_figures
from zagent.domain.media_kits.presentation import PublicKit, build_public_kit
from zagent.store.accounts import accounts
from zagent.store.core.transaction import Transaction
from zagent.store.mandates import find_current_mandate
from zagent.store.media_kits import media_kits

MEDIA_KIT_PATH = "/dashboard/media-kit"
STALE_KIT_CODE = "stale_media_kit"


def load_public_kit(tx: Transaction, talent: Account) -> PublicKit:
    return build_public_kit(
        media_kits.load_media_kit(tx, talent.id),
        find_current_mandate(tx, talent),
        media_kits.find_photo_digest(tx, talent.id),
    )


def get_media_kit(tx: Transaction, actor: Actor) -> MediaKit:
    return media_kits.load_media_kit(tx, authorize_talent(tx, actor).account.id)


def set_media_kit(tx: Transaction, actor: Actor, kit: MediaKit, fingerprint: str = "") -> MediaKit:
    """Replace the kit. `fingerprint`, if given, must be that of the stored kit."""
    access = authorize_talent(tx, actor, "changed the media kit")
    access.require_permission("person")
    talent_id = accounts.get_or_raise(tx, access.account.id, lock=True).id
    if fingerprint not in ("", media_kits.load_media_kit(tx, talent_id).calculate_fingerprint()):
        raise ConflictError(
            "The media kit was changed after you opened this page. Save again to replace that "
            "change, or reload to see it.",
            code=STALE_KIT_CODE,
        )
    return store_media_kits(tx, {talent_id: kit})[talent_id]


def store_media_kits(tx: Transaction, kits: Mapping[str, MediaKit]) -> dict[str, MediaKit]:
    """Date the audience figures of `kits`, keyed by talent id, and store them in one batch.

    The caller authorizes the change.
    """
    stored_kits = media_kits.map_media_kits(tx, kits)
    dated_kits = {
        talent_id: date_audience_figures(
            kit, stored_kits.get(talent_id, EMPTY_MEDIA_KIT), tx.now.date()
        )
        for talent_id, kit in kits.items()
    }
    media_kits.save_media_kits(tx, dated_kits)
    return dated_kits
