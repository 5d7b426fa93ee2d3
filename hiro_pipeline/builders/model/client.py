"""Asking a model, and telling a bad answer, which costs a try, from an outage, which costs nothing."""

import re
import time
from collections.abc import Callable
from functools import cached_property

from pydantic import JsonValue

from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.builders.model.answers import closed_blocks, repeats_a_block
from hiro_pipeline.builders.model.replies import Completion, Refused, ServerFault, read_reply
from hiro_pipeline.builders.model.server import Server
from hiro_pipeline.builders.model.window import SMALLEST_WINDOW, Window
from hiro_pipeline.records.building import Exchange
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.text import clip, one_line
from hiro_pipeline.records.verdicts import Obstacle

GREETING = "Say OK."
_ASSUMED_WINDOW = 8192
_LONGEST_WAIT_SECONDS = 60
_WAITS = 2
_SMALL_MODEL = 3e9
_LEAST_CAP = 1024
_PROGRESS_SECONDS = 20
_STREAMING: dict[str, JsonValue] = {"stream": True, "stream_options": {"include_usage": True}}
_OUTAGES = {
    ServerFault.BUSY: ("is busy or not ready", ""),
    ServerFault.UNPAID: ("wants payment", "waiting will not clear this, so check the account"),
    ServerFault.UNAUTHORISED: ("refuses the key", "check builder.api_key_env"),
    ServerFault.NOT_FOUND: ("has no such model or path", "check builder.model and builder.base_url"),
}


class Client:
    def __init__(self, policy: BuilderPolicy) -> None:
        self._policy = policy
        self._server = Server(policy)
        self._cap_name, self._largest_cap, self._streaming = "max_tokens", policy.answer_tokens, _STREAMING
        self.say: Callable[[str], None] | None = None
        self.exchanges: list[Exchange] = []

    @cached_property
    def reported_window(self) -> int | None:
        size = self._server.context_size()
        if size is None and self._server.may_tell_later():
            self.greet()
            return self._server.context_size()
        return size

    @cached_property
    def window(self) -> Window:
        known = list(filter(None, (self.reported_window, self._policy.context_tokens)))
        tokens = min(known, default=_ASSUMED_WINDOW)
        self._ensure_room(tokens)
        return Window(tokens, is_assumed=not known)

    @cached_property
    def is_small(self) -> bool:
        """Too small to keep to a format. Read it after `window`, which has the server load the model."""
        return 0 < (self._server.parameters() or 0) < _SMALL_MODEL

    def greet(self) -> None:
        """Make the smallest request there is. If that fails too, no prompt is to blame."""
        reply = self._send(GREETING, cap=16)
        if reply is None:
            raise self._server.outage(f"gives no answer within {self._policy.timeout_seconds:g} s")
        if isinstance(reply, Refused):
            raise self._server.outage(f"fails every request: {reply.message}", "check the builder settings")

    def ask(self, prompt: str, *, wants_one_block: bool = False) -> str:
        """The answer, without the thinking. The exchange is kept whatever comes of it."""
        prompt = self._server.redact(prompt)
        cap = self.window.cap_after(prompt, self._largest_cap)
        started = time.monotonic()
        reply = self._send(prompt, cap)
        self.exchanges.append(self._exchange(prompt, reply, time.monotonic() - started))
        if isinstance(reply, Completion):
            return self._usable(prompt, cap, reply, wants_one_block=wants_one_block)
        if reply and reply.trouble is ServerFault.OVERFLOW:
            self._ensure_room(reply.window)
            self.window.learn_overflow(prompt, reply.window, reply.prompt_tokens)
            raise Unusable(Obstacle.CONTEXT_OVERFLOW, "The prompt did not fit the model's context.")
        self.greet()
        if reply is None:
            # The server works, and reads a shorter prompt sooner.
            self.window.shrink()
            raise Unusable(Obstacle.BUILDER_TIMEOUT, f"No answer came in {self._policy.timeout_seconds:g} s.")
        raise Unusable(Obstacle.BUILDER_FAILED, f"The server refused: {clip(one_line(reply.message), 300)}")

    def _ensure_room(self, tokens: int | None) -> None:
        if tokens and tokens < SMALLEST_WINDOW:
            raise self._server.outage(
                f"has a context of {tokens} tokens", f"give it {SMALLEST_WINDOW} or more"
            )

    def _usable(self, prompt: str, cap: int, reply: Completion, *, wants_one_block: bool) -> str:
        if reply.prompt_tokens and self.window.was_truncated(prompt, reply.prompt_tokens):
            # Ollama says nothing, and keeps about half of its window.
            self.window.learn_overflow(prompt, max(2 * reply.prompt_tokens, SMALLEST_WINDOW), None)
            raise Unusable(Obstacle.CONTEXT_OVERFLOW, f"The server read only {reply.prompt_tokens} tokens.")
        if reply.prompt_tokens:
            self.window.learn_count(prompt, reply.prompt_tokens)
        if not reply.is_cut_off:
            return reply.answer
        has_said_all = wants_one_block or reply.was_looping or repeats_a_block(reply.answer)
        if has_said_all and (answer := closed_blocks(reply.answer)):
            return answer
        if reply.was_looping:
            raise Unusable(Obstacle.CUT_OFF, "The answer went round in a loop, and was stopped.")
        # Where the window did not set the cap, a shorter prompt would not raise it.
        if cap < self._largest_cap:
            self.window.leave_more_for_the_answer()
        raise Unusable(Obstacle.CUT_OFF, "The answer was cut off. Think less, and make a small edit.")

    def _send(self, prompt: str, cap: int) -> Completion | Refused | None:
        # One message, because some chat templates refuse a system role.
        messages: JsonValue = [{"role": "user", "content": prompt}]
        waits = 0
        while True:
            body = {"model": self._policy.model, "messages": messages, **self._streaming}
            body |= {self._cap_name: min(cap, self._largest_cap), **self._policy.body}
            response = self._server.complete(body, self._policy.timeout_seconds, self._progress())
            if response is None:
                return None
            reply, wait = read_reply(response.status, response.text), response.retry_after
            if isinstance(reply, Completion):
                return reply
            is_brief = wait is not None and wait <= _LONGEST_WAIT_SECONDS and waits < _WAITS
            if reply.trouble is ServerFault.BUSY and is_brief:
                waits += 1
                time.sleep(wait or 0)
            elif reply.trouble in _OUTAGES:
                cause, remedy = _OUTAGES[reply.trouble]
                raise self._server.outage(f"{cause}: {reply.message}", remedy)
            elif not self._adapt(reply, min(cap, self._largest_cap)):
                return reply

    def _adapt(self, reply: Refused, cap: int) -> bool:
        """Change the form of the request as the server asks. Each change is made only so often."""
        if reply.trouble is ServerFault.WANTS_NEW_CAP_NAME and self._cap_name == "max_tokens":
            self._cap_name = "max_completion_tokens"
        elif reply.trouble is ServerFault.CANNOT_STREAM and self._streaming:
            only_the_options = "stream_options" in reply.message and "stream_options" in self._streaming
            self._streaming = {"stream": True} if only_the_options else {}
        elif reply.trouble is ServerFault.CAP_TOO_LARGE and cap > _LEAST_CAP:
            numbers = map(int, re.findall(r"(?<![\w-])\d{4,7}(?![\w-])", reply.message))
            self._largest_cap = max((one for one in numbers if _LEAST_CAP <= one < cap), default=cap // 2)
        elif reply.counts_the_cap and cap > _ASSUMED_WINDOW:
            self._largest_cap = cap // 2
        else:
            return False
        return True

    def _progress(self) -> Callable[[int], None]:
        started = told = time.monotonic()

        def watch(characters: int) -> None:
            nonlocal told
            if self.say and characters and time.monotonic() - told >= _PROGRESS_SECONDS:
                told = time.monotonic()
                self.say(f"  the model has written {characters:,} characters in {told - started:.0f} s")

        return watch

    def _exchange(self, prompt: str, reply: Completion | Refused | None, seconds: float) -> Exchange:
        if not isinstance(reply, Completion):
            return Exchange(prompt=prompt, answer=clip(reply.message, 2000) if reply else "", seconds=seconds)
        return Exchange(
            prompt=prompt,
            answer=reply.transcript,
            prompt_tokens=reply.prompt_tokens or self.window.estimate(prompt),
            answer_tokens=reply.answer_tokens or self.window.estimate(reply.transcript),
            seconds=seconds,
        )
