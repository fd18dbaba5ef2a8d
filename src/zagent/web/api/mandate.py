"""Routes for the caller's mandate."""

from fastapi import APIRouter

from zagent.actions.mandates import mandates
from zagent.domain.core.values import Value
from zagent.domain.mandates.mandate import Mandate
from zagent.web.api.schemas import Version
from zagent.web.client import CurrentClient

router = APIRouter(tags=["mandate"])


class VersionedMandate(Mandate):
    """A PUT that gives `version` is refused if the mandate has changed since."""

    version: Version | None = None


class Undo(Value):
    version: Version


@router.get("/mandate", summary="Get the mandate", response_model_exclude_none=True)
async def get_mandate(client: CurrentClient) -> VersionedMandate:
    mandate, version = await client.read(mandates.get_mandate)
    return VersionedMandate(**dict(mandate), version=version)


@router.put(
    "/mandate", summary="Replace the mandate", response_model_exclude_none=True, name="put_mandate"
)
async def replace_mandate(client: CurrentClient, body: VersionedMandate) -> VersionedMandate:
    mandate = Mandate(**{name: value for name, value in body if name != "version"})
    version = await client.write(mandates.set_mandate, mandate, body.version)
    return VersionedMandate(**dict(mandate), version=version)


@router.post("/mandate/undo", summary="Undo a mandate change")
async def undo_mandate(client: CurrentClient, body: Undo) -> dict[str, int]:
    return {"version": await client.write(mandates.undo_mandate_change, body.version)}
