"""`resolve_model`, the single entry point for obtaining a live or scripted model."""

import logging
import os
from collections.abc import Callable
from typing import Literal

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import Model
from zagent.agents.scripted import ScriptedModel
from zagent.domain.core.values import Side
from zagent.domain.rooms.tape import MISSING_ENTRY_PREFIX, REQUIRED_TAPE_ROLES, Tape, TapePosition
from zagent.settings import Settings
lazy from zagent.agents.live import LiveModel

Tier = Literal["main", "deep", "light"]
StubModelFactory = Callable[[str, Side], Model]
"""Returns a model for a role and side instead of a live client, in tests and benchmarks."""

TIER_BY_ROLE: dict[str, Tier] = {
    "persona": "main",
    "wake": "main",
    "offer_writer": "main",
    "offer_updater": "main",
    "agreement_writer": "main",
    "contract_checker": "main",
    "script_author": "main",
    "simulated_brand": "main",
    "memory_writer": "deep",
    "guard": "deep",
    "archivist": "deep",
    "asset_summariser": "light",
    "asset_reader": "light",
    "profile_importer": "light",
}
_DEEP_TIMEOUT_FACTOR = 3
_SUGGESTED_MODELS = {
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-4-6",
    "GOOGLE_API_KEY": "google:gemini-3-flash-preview",
    "GEMINI_API_KEY": "google:gemini-3-flash-preview",
    "OPENAI_API_KEY": "openai:gpt-5.2",
    "VERCEL_AI_GATEWAY_API_KEY": "vercel:google/gemini-3-flash",
}

log = logging.getLogger(__name__)


def format_model_hint(settings: Settings) -> str | None:
    """Return a startup hint for the operator if no model is configured."""
    if settings.model:
        return None
    hint = "No model is set, so forms and the desk carry each deal."
    for key, model in _SUGGESTED_MODELS.items():
        if os.getenv(key):
            return f"{hint} {key} is set: to use it, add Z_AGENT_MODEL={model}"
    return f"{hint} For chat, set Z_AGENT_MODEL and its provider's key."


class ModelRegistry:
    def __init__(self, settings: Settings, stub_factory: StubModelFactory | None = None) -> None:
        self._settings = settings
        self._stub_factory = stub_factory
        self._live_models: dict[tuple[str, float], Model] = {}

    def get_model_name(self, role: str) -> str | None:
        settings = self._settings
        name_by_tier = {"deep": settings.model_deep, "light": settings.model_light}
        return name_by_tier.get(TIER_BY_ROLE[role]) or settings.model

    def warm_up(self) -> None:
        """Create the configured clients, so that bad settings fail at startup and no turn waits."""
        for role in TIER_BY_ROLE:
            self.resolve_model(role)

    def resolve_model(
        self,
        role: str,
        side: Side = "host",
        script: tuple[Tape, TapePosition] | None = None,
        model_override: str | None = None,
    ) -> ModelCaller | None:
        """Return a caller for `role`, or None if it has no model."""
        if script and (scripted_caller := self._create_scripted_caller(role, side, *script)):
            return scripted_caller
        name = model_override or self.get_model_name(role)
        if name and script:
            log.warning("past the end of the tape", extra={"agent": role, "model": name})
        if not name:
            return None
        if self._stub_factory:
            return ModelCaller(role, self._stub_factory(role, side))
        return ModelCaller(role, self._get_live_model(name, TIER_BY_ROLE[role]))

    def create_trial_caller(self, role: str, name: str, timeout_seconds: float) -> ModelCaller:
        """Return a caller for `name` with no fallback to mask errors. Close its model after use."""
        if self._stub_factory:
            return ModelCaller(role, self._stub_factory(role, "host"))

        return ModelCaller(
            role, LiveModel(name, timeout_seconds=timeout_seconds, setting_name="The model")
        )

    async def close(self) -> None:
        for model in self._live_models.values():
            if close := getattr(model, "aclose", None):
                await close()

    def _create_scripted_caller(
        self, role: str, side: Side, tape: Tape, position: TapePosition
    ) -> ModelCaller | None:
        """Return a caller that plays the tape, or None if a live model should take over."""
        agent = f"{role}:{side}"
        entries = position.list_due_entries(tape, agent)
        error_message = (
            "The provider is down, as the script says." if position.provider_down else None
        )
        if not entries and role in REQUIRED_TAPE_ROLES:
            if position.past_the_end == "live":
                return None
            turn = tape.turns[position.turn] if 0 <= position.turn < len(tape.turns) else None
            location = f"the turn at line {turn.line}" if turn else "a turn past the script's end"
            error_message = f"{MISSING_ENTRY_PREFIX} {agent} in {location}."
        model = ScriptedModel(agent, entries, position.messages.get(side, 0), error_message)
        return ModelCaller(role, model, (agent, len(entries)) if entries else None)

    def _get_live_model(self, name: str, tier: Tier) -> Model:
        settings = self._settings
        timeout_seconds = settings.model_deadline_s * (
            _DEEP_TIMEOUT_FACTOR if tier == "deep" else 1
        )
        if (name, timeout_seconds) not in self._live_models:
            model = LiveModel(
                name, fallback=settings.model_fallback, timeout_seconds=timeout_seconds
            )
            self._live_models[name, timeout_seconds] = model
        return self._live_models[name, timeout_seconds]
