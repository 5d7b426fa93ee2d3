"""What a caller can see of a value, as text that is the same in any run that behaves alike."""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache, lru_cache, partial
from io import BytesIO, IOBase, StringIO
from itertools import islice
from typing import Any

_ITEMS, _ELEMENTS, _DEPTH, _VIEWS = 30, 2, 2, 70
_ATOMS = frozenset((type(None), bool, int, float, complex, str, bytes))
_BASES = (dict, list, tuple, set, str, int)
_BRACKETS: dict[type, str] = {list: "[{}]", tuple: "({})", set: "{{{}}}", frozenset: "frozenset({{{}}})"}
# Where a thing lies in memory or in the package, and what a private class is called, are not behaviour.
_INCIDENTAL = [
    (re.compile(r"<(?:function|bound method|built-in \w+) (?:[^<>]|<[^<>]*>)*>"), "<function>"),
    (re.compile(r"<(generator|coroutine) object (?:[^<>]|<[^<>]*>)*>"), r"<\1>"),
    (re.compile(r"<(class '|)(?:\w+\.|<locals>\.)+(?=\w+(?:'>| object))"), r"<\1"),
    (re.compile(r"(?<=<)_\w+ (?=object)|(?<=<class ')_\w+| at 0x[0-9a-fA-F]*"), ""),
]

Look = Callable[[str, Callable[[], Any]], Any]
"""Records what the function gives under the expression that gives it, and returns that, or None."""


def steady(text: str) -> str:
    return _without_incidentals(text) if "<" in text or " at 0x" in text else text


@lru_cache(maxsize=4096)
def _without_incidentals(text: str) -> str:
    for pattern, replacement in _INCIDENTAL:
        text = pattern.sub(replacement, text)
    return text


def shown(value: Any, depth: int = 0) -> str:
    """Its `repr`, with sets in order, and without its address."""
    kind = type(value)
    if kind in _ATOMS:
        return repr(value)
    if kind is dict and depth < 6:
        return (
            "{" + ", ".join(f"{shown(k, depth + 1)}: {shown(v, depth + 1)}" for k, v in value.items()) + "}"
        )
    if kind in _BRACKETS and value and depth < 6:
        items = [shown(item, depth + 1) for item in value]
        text = ", ".join(items if kind in (list, tuple) else sorted(items))
        return _BRACKETS[kind].format(text + "," * (kind is tuple and len(items) == 1))
    if hasattr(kind, "__next__") and not isinstance(value, IOBase):
        return "<iterator>"
    return repr(value).replace(f"{id(value):x}", "").replace(str(id(value)), "")


class Visited:
    """The values that have been looked at. They are kept alive, so that no other takes the id of one."""

    def __init__(self) -> None:
        self.values: dict[int, Any] = {}
        self._containers: dict[tuple[type, str], tuple[str, Any]] = {}

    def compare_part(self, whole: Any, root: str, path: str, part: Any, look: Look) -> None:
        """Whether a part that can be changed is the very one that an earlier value has in the same place."""
        if path != root and (type(part) in (list, dict, set) or _is_the_programs(part)):
            earlier, other = self._containers.setdefault((type(whole), path.removeprefix(root)), (path, part))
            if earlier != path:
                look(f"{path} is {earlier}", lambda: part is other)


class Viewer:
    def __init__(self, is_production: Callable[[str], bool]) -> None:
        self._is_production = is_production
        self._own: dict[type, list[str]] = {}

    def own_classes(self, kind: type) -> list[str]:
        """The target's classes among this one and its bases."""
        if kind not in self._own:
            self._own[kind] = [
                base.__name__
                for base in kind.__mro__
                if self._is_production(getattr(sys.modules.get(base.__module__), "__file__", None) or "")
            ]
        return self._own[kind]

    def explore(self, root: str, start: Any, look: Look, visited: Visited) -> dict[str, list[str]]:
        """Look at the value's public parts, nearest first. Returns the target's objects among them."""
        objects, left = {}, _VIEWS
        waiting = deque([(root, start, 0)])
        while waiting and left > 0:
            path, value, depth = waiting.popleft()
            visited.compare_part(start, root, path, value, look)
            if type(value) in _ATOMS or id(value) in visited.values or isinstance(value, (type, Enum)):
                continue
            visited.values[id(value)] = value
            if classes := self.own_classes(type(value)):
                objects[path] = classes
                _as_a_whole(path, value, look)
            # The project may fill in an object of a class that the program defines.
            if classes or _is_the_programs(value):
                for name in _attributes(value) if depth < _DEPTH else ():
                    part = look(f"{path}.{name}", partial(getattr, value, name))
                    waiting.append((f"{path}.{name}", part, depth + 1))
                    left -= 1
            waiting.extend((place, part, depth) for place, part in _contents(path, value, look, depth))
            left -= 1
        return objects


def _is_the_programs(value: Any) -> bool:
    return type(value).__module__ == "__main__"


def _attributes(value: Any) -> list[str]:
    own = (name for name in getattr(value, "__dict__", ()) if not name.startswith("_"))
    return sorted({*own, *_properties(type(value))})  # type: ignore[arg-type]


@cache
def _properties(kind: type) -> list[str]:
    return [
        name for name in dir(kind) if not name.startswith("_") and not callable(getattr(kind, name, None))
    ]


def _as_a_whole(path: str, value: Any, look: Look) -> None:
    kind: Any = type(value)
    for base in _BASES:
        look(f"isinstance({path}, {base.__name__})", partial(issubclass, kind, base))
    if kind.__str__ is not object.__str__:
        look(f"str({path})", lambda: str(value))
    if hasattr(kind, "__len__"):
        look(f"len({path})", lambda: len(value))
    look(f"bool({path})", lambda: bool(value))
    look(f"hash({path}) is not None", lambda: hash(value) is not None)


def _contents(path: str, value: Any, look: Look, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (BytesIO, StringIO)):
        look(f"{path}.getvalue()", value.getvalue)
    elif type(value) in (list, tuple):
        yield from ((f"{path}[{place}]", item) for place, item in enumerate(value[:_ELEMENTS]))
    elif isinstance(value, Mapping):
        for key in look(f"list({path})", lambda: list(islice(value, 1000))) or ():
            if type(key) in (str, int) and type(value) is dict:
                yield f"{path}[{key!r}]", value[key]
    elif (
        depth == 0
        and hasattr(type(value), "__iter__")
        and not isinstance(value, (IOBase, set, frozenset, str, bytes))
    ):
        look(f"list(itertools.islice({path}, {_ITEMS}))", lambda: list(islice(value, _ITEMS)))


def spelt(value: Any, depth: int = 0) -> str:
    """Source that makes plain data again. Anything else is a ValueError."""
    kind = type(value)
    if kind is float and value - value != 0:
        return f"float('{value}')"
    if kind in _ATOMS or kind is range or kind.__module__ == "datetime":
        return repr(value)
    if isinstance(value, date):
        # A library that stops the clock hands out subclasses.
        base: Any = datetime if isinstance(value, datetime) else date
        return repr(base(*base.__reduce__(value)[1]))
    if kind in (Decimal, Fraction):
        return f"{kind.__module__}.{value!r}"
    if (kind is dict or kind in _BRACKETS) and depth < 4 and len(value) <= _ITEMS:
        if kind is dict:
            pairs = (f"{spelt(k, depth + 1)}: {spelt(v, depth + 1)}" for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        items = ", ".join(spelt(item, depth + 1) for item in value)
        return (
            _BRACKETS[kind].format(items + "," * (kind is tuple and len(value) == 1))
            if value
            else repr(value)
        )
    raise ValueError(kind)
