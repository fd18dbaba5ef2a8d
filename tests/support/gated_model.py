"""Blocks a stub model in the middle of a call, so that a test can act during a turn."""

import asyncio
import threading
from contextlib import contextmanager

from tests.support import stub_models


class GatedModel:
    """Makes the calls of one role and side stream `FIRST_TEXT`, then wait until `hold` exits."""

    FIRST_TEXT = "One moment."

    def __init__(self, monkeypatch, role="persona", side="visitor"):
        self._started, self._released = threading.Event(), threading.Event()
        complete = stub_models._StubModel.complete

        async def complete_after_release(model, request, on_text=None):
            if (model.role, model.side) == (role, side) and not self._released.is_set():
                if on_text and side == "visitor":
                    on_text(f"{self.FIRST_TEXT} ")
                self._started.set()
                await asyncio.to_thread(self._released.wait, 30)
            return await complete(model, request, on_text)

        monkeypatch.setattr(stub_models._StubModel, "complete", complete_after_release)

    @contextmanager
    def hold(self):
        """Wait until the call has started, and let it finish on exit."""
        assert self._started.wait(10), "The model was not called within 10 seconds."
        try:
            yield
        finally:
            self._released.set()


def set_mode(deal, *modes):
    """Set each of `modes` in order, without waiting for running jobs."""
    for mode in modes:
        response = deal.talent.request("PUT", f"/rooms/{deal.id}/mode", json={"mode": mode})
        response.raise_for_status()
