"""Turning what pydantic refuses into one sentence for the person who wrote it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from hiro_pipeline.inputs.files import fault
from hiro_pipeline.records.cases import FROM_OUTSIDE
from hiro_pipeline.records.text import clip

_OTHER_NAMES = {
    **dict.fromkeys(("summary", "subject", "short_desc"), "title"),
    "description": "body",
    "issue_key": "id",
    "bug_status": "status",
    "bug_severity": "severity",
}
_LONGEST = 200


Model = TypeVar("Model", bound=BaseModel)
Location = tuple[int | str, ...]

_WORDING = {
    "missing": "is required",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
    "string_too_long": "is longer than the limit of {max_length:,} characters",
    "too_long": "has more than the limit of {max_length:,} entries",
    "string_type": "must be text in quotes",
    "tuple_type": "must be a list in square brackets, even for one entry",
    "dict_type": "must hold keys and values",
    "model_type": "must hold keys and values",
    "bool_type": "must be true or false, without quotes",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number, without quotes",
    "float_type": "must be a number, without quotes",
    "enum": "must be {expected}, not {given}",
    "literal_error": "must be {expected}, not {given}",
    "value_error": "is not valid: {error}",
}


def usual_names(written: Sequence[str]) -> list[str]:
    """`Patch file` and `patchFile` are `patch_file`, and `Summary` is `title` unless there is a title too."""
    names = ["number" if name.strip() == "#" else _in_snake_case(name[:_LONGEST]) for name in written]
    present = set(names)
    return [name if _OTHER_NAMES.get(name) in present else _OTHER_NAMES.get(name, name) for name in names]


def _in_snake_case(name: str) -> str:
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", apart.lower()))


def validate(model: type[Model], fields: object, name: str, line: int | None) -> Model:
    try:
        return model.model_validate(fields, context=FROM_OUTSIDE)
    except ValidationError as error:
        raise fault(name, line, explain(model, first_cause(error))) from None
    except (RecursionError, MemoryError, OverflowError):
        # These are how Python's own parsers give up.
        raise fault(name, line, "holds Python or a regular expression too complex to be read") from None


def first_cause(error: ValidationError) -> ErrorDetails:
    """A misspelt key is also a missing one, and the spelling is the cause."""
    return min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")


def explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    """Only a word from a fixed set is quoted back: any other value could be a secret."""
    location = problem["loc"]
    subject = dotted(location) or f"the {model.__name__.lower()}"
    if problem["type"] == "extra_forbidden":
        return f"unknown key {subject}; {_advice(model, location)}"
    if wording := _WORDING.get(problem["type"]):
        given = clip(repr(problem["input"]), 60)
        return f"{subject} {wording.format(given=given, **problem.get('ctx', {}))}"
    return f"{subject} {problem['msg'].removeprefix('Input ').replace('should', 'must')}"


def nearest(word: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    return next(iter(get_close_matches(word[:100].lower(), list(names), n=1, cutoff=likeness)), None)


def _advice(model: type[BaseModel], location: Location) -> str:
    *section, key = (part for part in location if isinstance(part, str))
    known = list(_key_paths(model))
    siblings = [path[-1] for path in known if list(path[:-1]) == section]
    elsewhere = [dotted(path) for path in known if path[-1] == key.lower()]
    if not nearest(key, siblings, 0.8) and elsewhere:
        return f"did you mean {' or '.join(elsewhere)}?"
    if name := nearest(key, siblings):
        return f"did you mean {dotted((*location[:-1], name))}?"
    return f"the valid keys are {', '.join(siblings)}"


def _key_paths(annotation: object) -> Iterator[tuple[str, ...]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (name,)
            yield from ((name, *rest) for rest in _key_paths(field.annotation))
    for argument in get_args(annotation):
        yield from _key_paths(argument)


def dotted(location: Location) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{clip(part, 60)}" for part in location)
    return "".join(parts).removeprefix(".")
