"""Keeps a request that processes many thousands of rows from delaying the others."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack

from fastapi import Depends, Response
from pydantic import BaseModel

from zagent.store.core.batches import MAX_SECONDS_WITHOUT_COLLECTION, limit_interpreter_pauses


async def _limit_pauses_during_request() -> AsyncIterator[None]:
    """Defer garbage collection until the request's rows are freed, so that it never scans them."""
    with ExitStack() as stack:
        stack.enter_context(limit_interpreter_pauses())
        timer = asyncio.get_running_loop().call_later(MAX_SECONDS_WITHOUT_COLLECTION, stack.close)
        stack.callback(timer.cancel)
        yield


LARGE_REQUEST = Depends(_limit_pauses_during_request)


async def build_large_response(build_body: Callable[[], BaseModel]) -> Response:
    """Build and serialize a JSON body outside the event loop."""
    content = await asyncio.to_thread(lambda: build_body().model_dump_json(by_alias=True))
    return Response(content, media_type="application/json")
