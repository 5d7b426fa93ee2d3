"""An answer that comes in pieces, put together into the reply that it would have been in one."""

import json
from dataclasses import dataclass, field

from pydantic import JsonValue

LOOPING = "looping"
"""Our own `finish_reason`, for an answer that we stopped."""

_FIELDS = ("content", "reasoning_content", "reasoning", "refusal")
# A table of like rows can repeat itself for a while, but hardly for this long.
_LOOP_CHARACTERS, _LOOP_TURNS = 800, 3
_LOOK_EVERY = 100


@dataclass
class Stream:
    texts: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_FIELDS, ""))
    finish_reason: JsonValue = None
    usage: JsonValue = None
    error: JsonValue = None
    is_done: bool = False
    _unfinished_line: bytes = b""

    @property
    def characters(self) -> int:
        return sum(map(len, self.texts.values()))

    @property
    def size(self) -> int:
        return self.characters + len(self._unfinished_line)

    @property
    def is_complete(self) -> bool:
        return bool(self.is_done or self.finish_reason or self.error)

    def take(self, chunk: bytes) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
        for name, _, value in (line.partition(b":") for line in lines):
            # Other lines are comments, which keep the connection open. Older llama.cpp sends `error:`.
            if name in (b"data", b"error") and not self.is_done:
                self._event(value.strip(), is_error=name == b"error")

    def as_reply(self) -> str:
        choice = {"message": self.texts, "finish_reason": self.finish_reason}
        body = {"error": self.error} if self.error else {"choices": [choice], "usage": self.usage}
        # Half of a surrogate pair may come in each of two events.
        return (
            json.dumps(body, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )

    def _event(self, data: bytes, *, is_error: bool) -> None:
        self.is_done = data == b"[DONE]"
        if self.is_done or not data:
            return
        try:
            event: JsonValue = json.loads(data)
        except (ValueError, RecursionError):
            event, is_error = data.decode(errors="replace"), True
        choice = next(iter(items(event, "choices")), None)
        self.error = event if is_error else at(event, "error") or at(choice, "error")
        self.usage = at(event, "usage") or self.usage
        self.finish_reason = at(choice, "finish_reason") or self.finish_reason
        self.is_done = bool(self.error)
        for name, before in self.texts.items():
            self.texts[name] += _text(at(choice, "delta", name))
            is_due = len(before) // _LOOK_EVERY != len(self.texts[name]) // _LOOK_EVERY
            if is_due and not self.finish_reason and is_looping(self.texts[name]):
                self.finish_reason, self.is_done = LOOPING, True


def _text(piece: JsonValue) -> str:
    if isinstance(piece, list):
        return "".join(_text(at(part, "text")) for part in piece)
    return piece if isinstance(piece, str) else ""


def is_looping(text: str) -> bool:
    """Whether it ends with one stretch of text, over and over."""
    if len(text) < _LOOP_CHARACTERS:
        return False
    ending, stop = text[-_LOOK_EVERY:], len(text) - 1
    for _ in range(20):
        if (start := text.rfind(ending, 0, stop)) < 0:
            break
        period, stop = len(text) - len(ending) - start, start + len(ending) - 1
        tail = text[-(length := max(period * _LOOP_TURNS, _LOOP_CHARACTERS)) :]
        if len(tail) == length and tail[period:] == tail[:-period]:
            return True
    return False


def at(value: JsonValue, *keys: str) -> JsonValue:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: JsonValue, key: str) -> list[JsonValue]:
    found = at(value, key)
    return found if isinstance(found, list) else []
