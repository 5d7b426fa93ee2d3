"""A model server on a loopback port, whose replies come from a function."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from pydantic import JsonValue

Request = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    body: JsonValue
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Events:
    """A reply in pieces. Bytes are sent as they are."""

    pieces: Iterable[JsonValue | bytes]


@dataclass(frozen=True)
class ScriptedServer:
    base_url: str
    requests: list[Request]
    """The body of each chat request so far."""
    headers: list[dict[str, str]]


def completion(content: str | None, finish_reason: str = "stop", **fields: JsonValue) -> Reply:
    message: JsonValue = {"role": "assistant", "content": content}
    return Reply(200, {"choices": [{"message": message, "finish_reason": finish_reason}], **fields})


def delta(content: str, finish_reason: str | None = None) -> JsonValue:
    return {"choices": [{"delta": {"content": content}, "finish_reason": finish_reason}]}


def _as_asked(request: Request, answer: str | Reply | Events) -> Reply | Events:
    if not isinstance(answer, str):
        return answer
    if not request.get("stream"):
        return completion(answer)
    return Events([*map(delta, answer.splitlines(keepends=True)), delta("", "stop"), b"data: [DONE]\n\n"])


def _on_the_wire(answer: Reply | Events) -> tuple[int, dict[str, str], Iterable[bytes]]:
    if isinstance(answer, Events):
        pieces = answer.pieces
        chunks = (
            one if isinstance(one, bytes) else f"data: {json.dumps(one)}\n\n".encode() for one in pieces
        )
        return 200, {"Content-Type": "text/event-stream"}, chunks
    content = json.dumps(answer.body).encode()
    usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
    return answer.status, {**usual, **answer.headers}, [content]


@contextmanager
def scripted_server(
    reply: Callable[[Request], str | Reply | Events], pages: Mapping[str, JsonValue | Reply] | None = None
) -> Iterator[ScriptedServer]:
    """Text is sent as a finished answer. `pages` holds the JSON for each path that can be fetched.

    A `ConnectionError` from `reply` drops the connection.
    """
    requests: list[Request] = []
    headers: list[dict[str, str]] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            page = (pages or {}).get(self.path, Reply(404, {"error": "not found"}))
            self._send(page if isinstance(page, Reply) else Reply(200, page))

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request)
            headers.append(dict(self.headers))
            with suppress(ConnectionError):
                self._send(_as_asked(request, reply(request)))

        def log_message(self, format: str, *args: object) -> None:
            """Keep standard error for the pipeline's own messages."""

        def _send(self, answer: Reply | Events) -> None:
            status, fields, chunks = _on_the_wire(answer)
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in fields.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.writelines(chunks)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield ScriptedServer(f"http://127.0.0.1:{server.server_port}/v1", requests, headers)
        finally:
            server.shutdown()
