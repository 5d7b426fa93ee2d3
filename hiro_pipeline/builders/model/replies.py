"""What servers send back, each in its own dialect, read into one vocabulary."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import httpx
from pydantic import BaseModel, JsonValue, ValidationError

from hiro_pipeline.builders.model.answers import last_answer
from hiro_pipeline.builders.model.streams import LOOPING, at, is_looping

_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|maximum context|max_model_len|too many tokens|is too long",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(r"(?:context (?:length|size) (?:is|of)(?: only)? |context size \(|n_ctx\W+)(\d+)")
_CAP_TOO_LARGE = re.compile(
    r"max_?(completion_|output_?)?tokens.{0,80}(too large|at most|less than|range|exceeds|\d > \d|maximum)",
    re.IGNORECASE,
)
_BILLING = re.compile(r"insufficient_quota|billing_|credit", re.IGNORECASE)
_OPEN, _CLOSE = r"(?:<think(?:ing)?>|\[THINK\])", r"(?:</think(?:ing)?>|\[/THINK\])"
# A tag that an edit merely quotes has code on both sides, or its opening tag on the same line.
_THINKING_CLOSES = re.compile(
    rf"^{_CLOSE}|{_CLOSE}(?=[ \t]*(\r?$|@@@))|^((?!{_OPEN}).)*?{_CLOSE}(?=[A-Z]|```)", re.MULTILINE
)


class ServerFault(Enum):
    OVERFLOW = auto()
    WANTS_NEW_CAP_NAME = auto()
    CAP_TOO_LARGE = auto()
    CANNOT_STREAM = auto()
    BUSY = auto()
    UNPAID = auto()
    UNAUTHORISED = auto()
    NOT_FOUND = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Refused:
    trouble: ServerFault
    message: str
    window: int | None = None
    prompt_tokens: int | None = None
    counts_the_cap: bool = False


@dataclass(frozen=True)
class Completion:
    transcript: str
    """All that the model wrote, thinking included."""
    answer: str
    is_cut_off: bool
    prompt_tokens: int | None
    answer_tokens: int | None
    was_looping: bool = False


class _ReplyPart(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_ReplyPart] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: JsonValue = None

    @property
    def broke_off(self) -> bool:
        return bool(self.error) or self.finish_reason in ("error", "abort")


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    @property
    def answer_tokens(self) -> int | None:
        """Gemini counts thinking only in the total."""
        rest = self.total_tokens - self.prompt_tokens if self.total_tokens and self.prompt_tokens else 0
        return max(rest, self.completion_tokens or 0) or None


class _Body(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: JsonValue = None


def read_reply(status: int, text: str) -> Completion | Refused:
    try:
        body = _Body.model_validate_json(text)
    except ValidationError:
        body = _Body()
    choice, usage = next(iter(body.choices or ()), None), body.usage or _Usage()
    if status == 400 and "output limit was reached" in text:
        # OpenAI's word for an answer that was cut off while the model was still thinking.
        return Completion("", "", is_cut_off=True, prompt_tokens=None, answer_tokens=None)
    if not httpx.codes.is_success(status) or body.error or choice is None or choice.broke_off:
        # OpenRouter has sent its 200 by the time that a provider fails, and gives the status in the body.
        code = at(body.error or (choice and choice.error) or None, "code")
        is_status = httpx.codes.is_success(status) and isinstance(code, int) and 400 <= code < 600
        return _refusal(int(str(code)) if is_status else status, text)
    message = choice.message or _Message()
    content = message.content or message.refusal or ""
    content = content if isinstance(content, str) else "".join(part.text for part in content)
    thinking = message.reasoning_content or message.reasoning or ""
    is_cut_off = choice.finish_reason in ("length", LOOPING)
    return Completion(
        transcript=f"<think>\n{thinking}\n</think>\n{content}" if thinking else content,
        # Thinking that came to its own end, with nothing after it, holds an answer in the wrong field.
        answer=_after_thinking(content) if content.strip() or is_cut_off else last_answer(thinking),
        is_cut_off=is_cut_off,
        prompt_tokens=usage.prompt_tokens,
        answer_tokens=usage.answer_tokens,
        was_looping=is_cut_off and is_looping(content or thinking),
    )


def _after_thinking(text: str) -> str:
    """The opening tag may have been part of the prompt, and the closing one may never come."""
    if closes := _THINKING_CLOSES.search(text):
        return text[closes.end() :]
    opens = re.match(_OPEN, text.lstrip())
    return "".join(re.split(_CLOSE, text, maxsplit=1)[1:]) if opens else text


def _refusal(status: int, text: str) -> Refused:
    message = f"HTTP {status}: {text}"
    # One request that is over the allowance for a minute will be over it in every minute.
    if status == 429 and "Request too large" in text:
        return Refused(ServerFault.OVERFLOW, message, counts_the_cap=True)
    if status == 402 or (status == 429 and _BILLING.search(text)):
        return Refused(ServerFault.UNPAID, message)
    # Not a gateway's time-out or a filter's 403: one prompt can earn those every time.
    if status in (429, 502, 503, 529):
        return Refused(ServerFault.BUSY, message)
    if status == 401:
        return Refused(ServerFault.UNAUTHORISED, message)
    if status in (400, 422) and _CAP_TOO_LARGE.search(text) and not _STATED_WINDOW.search(text):
        return Refused(ServerFault.CAP_TOO_LARGE, message)
    if status == 413 or _OVERFLOW.search(text):
        sent = re.search(r"n_prompt_tokens\W+(\d+)", text)
        window = _STATED_WINDOW.search(text)
        return Refused(ServerFault.OVERFLOW, message, window and int(window[1]), sent and int(sent[1]))
    if status in (400, 422) and re.search(r"\bstream(ing|_options)?\b", text):
        return Refused(ServerFault.CANNOT_STREAM, message)
    if "max_completion_tokens" in text:
        return Refused(ServerFault.WANTS_NEW_CAP_NAME, message)
    return Refused(
        ServerFault.NOT_FOUND if 300 <= status < 400 or status in (404, 405) else ServerFault.OTHER, message
    )
