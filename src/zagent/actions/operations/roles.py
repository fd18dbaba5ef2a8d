"""Each role's tier, default model and prompts."""

from dataclasses import dataclass

from zagent.actions.core.authorization import Actor, require_operator
from zagent.agents.catalogue import CATALOGUE, RoleDescription
from zagent.agents.models import TIER_BY_ROLE, ModelRegistry, Tier


@dataclass(frozen=True)
class RoleViewModel:
    name: str
    entry: RoleDescription
    tier: Tier
    model: str | None


def list_roles(actor: Actor, models: ModelRegistry) -> list[RoleViewModel]:
    require_operator(actor)
    return [
        RoleViewModel(role, entry, TIER_BY_ROLE[role], models.get_model_name(role))
        for role, entry in CATALOGUE.items()
    ]
