"""Cases: a call into the target, and what is expected of its result."""

import ast
import json
import keyword
import re
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from hiro_pipeline.records.record import Record, sha256

FROM_OUTSIDE = "from outside"


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))


def _function_path(text: str) -> str:
    module, _, name = text.partition(":")
    if not (_is_dotted_name(module) and _is_dotted_name(name)):
        raise ValueError(f"{text!r} is not of the form module:function")
    return text


def _exception_name(text: str) -> str:
    if not _is_dotted_name(text):
        raise ValueError(f"{text!r} is not the name of an exception")
    return text


def _plainest(number: str) -> float:
    value = float(number)
    return int(value) if value.is_integer() else value


def _within(limit: int, text: object, info: ValidationInfo) -> object:
    """Parsing takes hundreds of times a text's size. What was stored has been parsed before."""
    if info.context == FROM_OUTSIDE and isinstance(text, str) and len(text) > limit:
        raise ValueError(f"it is longer than the limit of {limit:,} characters")
    return text


_Code = Annotated[str, BeforeValidator(partial(_within, 100_000))]
_Short = Annotated[str, BeforeValidator(partial(_within, 10_000))]
FunctionPath = Annotated[_Short, AfterValidator(_function_path)]
ExceptionName = Annotated[_Short, AfterValidator(_exception_name)]


class Expectation(Record):
    equals: JsonValue = None
    approx: JsonValue = None
    tolerance: float | None = Field(default=None, ge=0)
    contains: JsonValue = None
    not_contains: JsonValue = None
    matches: _Short | None = None
    raises: ExceptionName | None = None
    judge: FunctionPath | None = None

    @property
    def stated(self) -> list[str]:
        """The kinds of expectation given. Only `equals` can expect null."""
        return [
            name
            for name in type(self).model_fields
            if name != "tolerance"
            and name in self.model_fields_set
            and (name == "equals" or getattr(self, name) is not None)
        ]

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _can_fail_and_hold(self) -> Self:
        if not self.stated:
            raise ValueError("give one of equals, approx, contains, not_contains, matches, raises or judge")
        if self.raises and {"equals", "approx", "judge"} & set(self.stated):
            raise ValueError("a call that raises has no result for equals, approx or judge")
        if [] in (self.contains, self.not_contains):
            raise ValueError("an empty list expects nothing")
        return self

    @model_serializer(mode="wrap")
    def _only_what_was_given(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if name in self.model_fields_set}


class Call(Record):
    """The inputs of a case: all of it that the candidate's process may see."""

    call: FunctionPath | None = None
    args: tuple[JsonValue, ...] = ()
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)
    setup: _Code = ""
    expression: _Code | None = None

    @model_validator(mode="after")
    def _is_one_runnable_thing(self) -> Self:
        if (self.call is None) == (self.expression is None):
            raise ValueError("give either call or expression")
        if self.expression is not None and (self.args or self.kwargs):
            raise ValueError("args and kwargs go with call, not with expression")
        try:
            ast.parse(self.setup, "setup")
            ast.parse((self.expression or "None").strip(), "expression", mode="eval")
        except SyntaxError as error:
            raise ValueError(f"{error.filename} is not Python: {error.msg}") from None
        return self

    def key(self) -> str:
        """Equal for two cases that make one call, however it is spelt and whatever they expect."""
        arguments = json.dumps([self.args, self.kwargs], sort_keys=True)
        # Not the syntax tree: walking one that is deep overflows the stack.
        code = [
            re.sub(r"\s*([,=()])\s*", r"\1", " ".join(source.split())).replace("'", '"')
            for source in (self.setup, self.expression or "")
        ]
        return sha256(repr([self.call, json.loads(arguments, parse_float=_plainest), code]))

    def as_python(self) -> str:
        """The call as a person would write it, after importing the function."""
        if self.call is None:
            return (self.expression or "").strip()
        arguments = [literal(value) for value in self.args]
        if all(_is_dotted_name(name) and "." not in name for name in self.kwargs):
            arguments += [f"{name}={literal(value)}" for name, value in self.kwargs.items()]
        else:
            arguments.append(f"**{literal(self.kwargs)}")
        return f"{self.call.partition(':')[2]}({', '.join(arguments)})"


class Case(Call):
    id: str = Field(default="", coerce_numbers_to_str=True)
    expect: Expectation
    category: _Short = "general"
    weight: float = Field(default=1, gt=0, allow_inf_nan=False)
    invariant: bool = False
    group: str | None = None
    samples: int | None = Field(default=None, ge=1, le=1000)
    min_pass_rate: float = Field(default=1, gt=0, le=1)

    def inputs(self) -> Call:
        return Call.model_construct(**{name: getattr(self, name) for name in Call.model_fields})


class Suites(Record):
    """None where a suite is not configured, which is not the same as its being empty."""

    public: tuple[Case, ...] | None = None
    held_out: tuple[Case, ...] | None = None


def literal(value: JsonValue) -> str:
    """JSON data as Python source. Unlike repr, it writes infinity and NaN so that they evaluate."""
    match value:
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
        case _:
            return ast.unparse(ast.Constant(value))
