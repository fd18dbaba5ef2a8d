"""Sends the Twilio SDK's requests with httpx2. Importing it requires the `twilio` extra."""

import logging
from typing import Any

import httpx2
from twilio.http import HttpClient
from twilio.http.response import Response


class TwilioHttpx2Client(HttpClient):  # type: ignore[misc]
    def __init__(self, timeout: float) -> None:
        super().__init__(logging.getLogger(__name__), is_async=False, timeout=timeout)
        self._client = httpx2.Client()

    def request(
        self,
        method: str,
        uri: str,
        params: dict[str, Any] | None = None,
        data: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        auth: tuple[str, str] | None = None,
        timeout: float | None = None,
        allow_redirects: bool = False,
    ) -> Response:
        response = self._client.request(
            method,
            uri,
            params=params or None,  # An empty mapping would remove the query of a next-page URL.
            data=data,
            headers=headers,
            auth=auth,
            timeout=timeout or self.timeout,
            follow_redirects=allow_redirects,
        )
        return Response(response.status_code, response.text, response.headers)
