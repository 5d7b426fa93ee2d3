"""The connection to a model server, and asking it for the size of its context."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address

import httpx
from pydantic import JsonValue

from hiro_pipeline.builders.model.streams import Stream, at, items
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.redaction import SHORTEST, Redaction
from hiro_pipeline.records.text import clip, one_line

_CONNECT_SECONDS = 15
_LONGEST_REPLY_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    retry_after: int | None


class Server:
    def __init__(self, policy: BuilderPolicy) -> None:
        url = httpx.URL(policy.base_url or "")
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1")
        self._model = policy.model or ""
        self._secrets = api_key(policy)
        self._was_unavailable = False

    def complete(
        self, body: dict[str, JsonValue], seconds: float, watch: Callable[[int], None]
    ) -> Response | None:
        """None where its answer did not come to an end in time. `watch` gets the characters so far."""
        address, deadline = self._address(f"{self._url.path}/chat/completions"), time.monotonic() + seconds
        with (
            self._connection(seconds) as http,
            suppress(httpx.ReadTimeout),
            http.stream("POST", address, json=body) as response,
        ):
            content, stream = bytearray(), Stream()
            is_stream = response.is_success and "event-stream" in response.headers.get("Content-Type", "")
            # The library's limit is on each read, which a server that sends a trickle never reaches.
            for chunk in response.iter_bytes():
                (stream.take if is_stream else content.extend)(chunk)
                if stream.is_done:
                    # Closing the connection is what stops the model.
                    break
                if time.monotonic() > deadline or len(content) + stream.size > _LONGEST_REPLY_BYTES:
                    return None
                watch(stream.characters)
            stream.take(b"\n")
            if is_stream and not stream.is_complete:
                raise self.outage("dropped the connection in the middle of an answer")
            text = self.redact(stream.as_reply() if is_stream else content.decode(errors="replace"))
            return Response(response.status_code, text, _wait(response.headers, text))
        return None

    def context_size(self) -> int | None:
        return next((size for size in self._sizes() if isinstance(size, int) and size > 0), None)

    def _sizes(self) -> Iterator[JsonValue]:
        """From llama.cpp, vLLM, OpenRouter, Ollama and LM Studio. The last two need the model loaded."""
        yield at(self._get("/props"), "default_generation_settings", "n_ctx")
        # As a router, llama.cpp has one size for each model.
        yield at(self._get("/props", model=self._model), "default_generation_settings", "n_ctx")
        for model in self._listed("/v1/models", "data"):
            yield at(model, "max_model_len")
            yield at(model, "top_provider", "context_length") or at(model, "context_length")
        yield from (at(model, "context_length") for model in self._listed("/api/ps", "models"))
        for model in self._listed("/api/v1/models", "models"):
            yield from (at(one, "config", "context_length") for one in items(model, "loaded_instances"))

    def parameters(self) -> float | None:
        """The size of the model, which llama.cpp tells, and Ollama once it is loaded."""
        for model in self._listed("/v1/models", "data"):
            if isinstance(count := at(model, "meta", "n_params"), int):
                return count
        for model in self._listed("/api/ps", "models"):
            if size := re.fullmatch(r"(\d+(?:\.\d+)?)([MB])", str(at(model, "details", "parameter_size"))):
                return float(size[1]) * {"M": 1e6, "B": 1e9}[size[2]]
        return None

    def may_tell_later(self) -> bool:
        """Whether it loads a model on request, or may have been loading one when it was asked."""
        lists = (at(self._get(path), "models") for path in ("/api/ps", "/api/v1/models"))
        return self._was_unavailable or any(models is not None for models in lists)

    def redact(self, text: str) -> str:
        return Redaction({key: name for name, key in self._secrets.items() if len(key) >= SHORTEST}).mask(
            text
        )

    def outage(self, cause: str, remedy: str = "") -> RetryLater:
        cause = clip(one_line(self.redact(cause)), 400)
        return RetryLater(f"the model server at {self._url} {cause}" + (f"; {remedy}" if remedy else ""))

    def _listed(self, path: str, key: str) -> list[JsonValue]:
        names = (self._model, f"{self._model}:latest")
        models = items(self._get(path), key)
        return [model for model in models if any(at(model, key) in names for key in ("id", "name", "key"))]

    def _get(self, path: str, **query: str) -> JsonValue:
        with self._connection(_CONNECT_SECONDS) as http, suppress(ValueError, httpx.RemoteProtocolError):
            address = self._address(self._url.path.removesuffix("/v1") + path)
            response = http.get(address.copy_merge_params(query) if query else address)
            # No outage yet: a gateway says the same of every path that it does not route.
            self._was_unavailable |= response.status_code == httpx.codes.SERVICE_UNAVAILABLE
            body: JsonValue = response.json()
            return body if response.is_success else None
        return None

    def _address(self, path: str) -> httpx.URL:
        return self._url.copy_with(path=path)

    @contextmanager
    def _connection(self, seconds: float) -> Iterator[httpx.Client]:
        try:
            http = httpx.Client(
                headers=[("Authorization", f"Bearer {key}") for key in self._secrets.values()],
                timeout=httpx.Timeout(seconds, connect=_CONNECT_SECONDS),
                # A proxy from the environment would look for the server on its own machine.
                trust_env=not _is_loopback(self._url.host),
                # Loading the certificates is slow, and plain HTTP has no use for them.
                verify=self._url.scheme == "https",
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            remedy = "check the environment's proxy and certificate variables"
            raise self.outage(f"cannot be called ({type(error).__name__})", remedy) from None
        try:
            with http:
                yield http
        except httpx.HTTPError as error:
            cause = f"does not answer ({type(error).__name__}: {error})"
            raise self.outage(cause, "start it, or correct builder.base_url") from None


def api_key(policy: BuilderPolicy) -> dict[str, str]:
    """The key under its variable's name, or nothing where none is needed."""
    if policy.api_key_env is None:
        return {}
    key = os.environ.get(policy.api_key_env, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise RetryLater(f"builder.api_key_env names {policy.api_key_env}, which holds no key; export it")
    return {policy.api_key_env: key}


def _wait(headers: httpx.Headers, text: str) -> int | None:
    """Gemini puts it in the body."""
    stated = re.search(r'"retryDelay": *"(\d{1,9})', text)
    wait = headers.get("Retry-After", stated[1] if stated else "")
    return int(wait) if wait.isdecimal() else None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host.rpartition(".")[2] == "localhost"
