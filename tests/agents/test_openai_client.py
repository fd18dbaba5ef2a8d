import json

import httpx2
import pytest
from openai import AsyncOpenAI, not_given, omit

from zagent.agents.openai_client import OrjsonOpenAI

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("base_url", ["http://test/v1", "http://test/a%2Fb/"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", ["é", omit])  # A nested `omit` is not JSON, so the SDK encodes it.
async def test_requests_equal_those_of_the_sdk(base_url, stream, name):
    requests = []

    def record_request(request):
        headers = {key: value for key, value in request.headers.items() if "stainless" not in key}
        del headers["user-agent"]
        requests.append((request.url, headers, json.loads(request.content)))
        return httpx2.Response(200, json={})

    messages = [{"role": "user", "content": "Hi", "name": name}]
    arguments = {
        "model": "fake",
        "stream": stream,
        "store": False,
        "temperature": omit,
        "timeout": not_given,
        "extra_headers": {"X-Title": "zagent"},
        "extra_body": {"thinking": True},
    }
    for client_class in (AsyncOpenAI, OrjsonOpenAI):
        http_client = httpx2.AsyncClient(transport=httpx2.MockTransport(record_request))
        async with client_class(
            api_key="key", organization="org", base_url=base_url, http_client=http_client
        ) as client:
            await client.chat.completions.create(messages=messages, **arguments)
            await client.responses.create(input=messages, **arguments)

    assert requests[:2] == requests[2:]
