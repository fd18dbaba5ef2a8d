"""Gemini's generateContent API on loopback. See fake_models for how to use it."""

import re

from tests.support.fake_models import (
    API_KEY,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    FakeProvider,
    ModelRequest,
    extract_text,
    format_sse_event,
    split_into_chunks,
)

SIGNATURE = "c2lnbmVk"
MODEL = "gemini-3-flash-preview"


class FakeGoogle(FakeProvider):
    model = f"google:{MODEL}"

    @property
    def env(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GOOGLE_API_KEY": API_KEY}

    def parse_request(self, path, headers, body):
        route = r"/v1beta/models/[\w.-]+:(generateContent|streamGenerateContent\?alt=sse)"
        assert re.fullmatch(route, path), path
        assert headers["x-goog-api-key"] == API_KEY
        results, pending_call_names = [], []
        for content in body["contents"]:
            assert content["role"] in ("user", "model") and content["parts"]
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    assert pending_call_names or part.get("thoughtSignature"), (
                        "the first call is unsigned"
                    )
                    assert isinstance(call["args"], dict)
                    pending_call_names.append(call["name"])
                elif result := part.get("functionResponse"):
                    pending_call_names.remove(result["name"])
                    results += result["response"].values()
        assert not pending_call_names, "a tool call has no result"
        tools = [
            function["name"]
            for tool in body.get("tools", ())
            for function in tool.get("functionDeclarations", ())
        ]
        mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
        return ModelRequest(
            body=body,
            system=extract_text(body.get("systemInstruction", {}).get("parts")),
            prompt=extract_text(body["contents"][0]["parts"]),
            tools=tools,
            forced_tool=tools[-1] if mode == "ANY" else None,
            tool_results=results,
            stream="stream" in path,
        )

    def build_response(self, request, reply):
        text_parts = [{"text": reply.text}] if reply.text else []
        return self._build_final_chunk(text_parts + self._build_call_parts(reply), reply)

    def build_stream_events(self, request, reply):
        parts = [{"text": word} for word in split_into_chunks(reply.text)] + self._build_call_parts(
            reply
        )
        events = [format_sse_event(self._build_chunk([part])) for part in parts]
        return events, [format_sse_event(self._build_final_chunk([{"text": ""}], reply))]

    def _build_call_parts(self, reply):
        return [
            {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": SIGNATURE}
            for name, arguments in reply.calls
        ]

    def _build_chunk(self, parts, **extra_fields):
        candidate = {"content": {"role": "model", "parts": parts}, **extra_fields}
        return {"candidates": [candidate], "modelVersion": MODEL}

    def _build_final_chunk(self, parts, reply):
        url_metadata = [
            {"retrievedUrl": url, "urlRetrievalStatus": f"URL_RETRIEVAL_STATUS_{status}"}
            for url, status in reply.url_statuses.items()
        ]
        url_context = {"urlContextMetadata": {"urlMetadata": url_metadata}} if url_metadata else {}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        reasons = {None: "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
        return self._build_chunk(
            parts, finishReason=reasons[reply.finish_reason], **url_context
        ) | {"usageMetadata": usage}
