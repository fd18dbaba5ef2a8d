"""A minimal test call that checks whether a model responds and can call tools."""

from zagent.agents.caller import ModelCaller
from zagent.agents.calls import ModelError, Request
from zagent.domain.core.errors import UnavailableError
from zagent.domain.core.values import Value


class _Greeting(Value):
    """Greet the caller."""

    greeting: str = ""


async def probe_model(caller: ModelCaller) -> None:
    """Raise `UnavailableError` unless the model can call a tool. Closes the caller's client."""
    try:
        answer = await caller.complete_structured(
            Request("Answer through the tool.", "", "Hi."), _Greeting
        )
    except ModelError as error:
        raise UnavailableError(str(error)) from None
    finally:
        if close := getattr(caller.model, "aclose", None):
            await close()
    if answer is None:
        name = caller.model.name
        raise UnavailableError(f"{name} answers, but could not call a tool, which zagent needs.")
