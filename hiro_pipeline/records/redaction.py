"""The one redaction: which values are secrets, and replacing them by their names in any text or record."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from pydantic import BaseModel

from hiro_pipeline.records.text import folded

R = TypeVar("R", bound=BaseModel)

URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@?#'\"]{0,200}):(?!\d+[?#])([^\s/'\"]{1,200})(?=@[\w\[])")
_URL_TOKEN = re.compile(r"(?<=://)[\w-]{20,200}(?=@[\w\[])")
_SHORTEST_END, _TELLING_END = 6, 12
_ELLIPSES = ("...", "…", " …")
_PROSE = re.compile(r"title|body|notes?|reason|detail|summary|prompt|answer|output|cause|text|\w+_excerpt")
"""The fields that hold free text. The others are names, digests and data, on which decisions rest."""
_DATA = ("policy", "replay", "peers", "public")


LARGEST_FILE_BYTES = 2**20
SHORTEST = 8
"""A shorter value may be a common word, and masking it would garble every message."""

_CREDENTIAL = re.compile(
    r"(?i:key|token|secret|pass(word|wd|phrase)|(?<![a-z])pass|[_.-]pwd|credential|auth(orization)?|dsn"
    r"|webhook|cookie|salt)"
    r"[sS]?(?![a-z]|[A-Z]{2})"
)
_NOT_A_CREDENTIAL = re.compile(
    r"^keys?$|(?i:[_.-](sock|file|path|dir|header|type|name|backend|provider|mode))$"
)
# One pattern for variables, INI, TOML, YAML, JSON, XML, Python and .netrc, since a name may not tell which.
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]{1,80})["']?(?:(?:: ?str)?[ \t]*[=:][ \t]*|(?<=password)[ \t]+|>(?=[^<\n]*</))"""
    r"""(?="((?:[^"\\\n]|\\.){0,2000})"|'([^'\n]{0,2000})'"""
    r"""|([^\s{\["'<](?:(?![ \t]+#|</|, +[\w-]+:|}\s*$)[^\r\n]){0,2000}))""",
    re.MULTILINE,
)
_LIST_ITEM = re.compile(r"""^[ \t]*- +["']?([^\s"':]+)["']?\s*$""", re.MULTILINE)
_PRIVATE_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")


@dataclass(frozen=True)
class Redaction:
    names: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By each value, the name that stands in for it."""

    def mask(self, text: str) -> str:
        """Also where a value is escaped, or was cut short at either end."""
        spans, backwards, size = [], text[::-1], len(text)
        for form, name in self._forms.items():
            spans += [(start, end, name) for start, end in _beginnings(form, text)]
            spans += [(size - end, size - start, name) for start, end in _beginnings(form[::-1], backwards)]
        parts, done = [], 0
        for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], f"[{name}]"]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def found_in(self, text: str) -> set[str]:
        """The values that it holds whole, however they are escaped, spaced or capitalised."""
        plain = folded(text)
        return {value for value in self.names if any(folded(form) in plain for form in _spellings(value))}

    def prose(self, text: str) -> str:
        """For text that is kept or shown. Code is spared this: a URL in it may be a test's own data."""
        return URL_PASSWORD.sub(_without_password, self.mask(text))

    def record(self, record: R) -> R:
        """With all its free text masked, however deep it lies."""
        fields = {name: self._within(value, name) for name, value in record if name not in _DATA}
        changed = {name: value for name, value in fields.items() if value != getattr(record, name)}
        return record.model_copy(update=changed) if changed else record

    def shown(self, record: R) -> R:
        """For a display, where its data is masked too. It may have been stored before a secret was known."""
        if not self.names:
            return record
        return type(record).model_validate(self._everywhere(record.model_dump()))

    def _everywhere(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._everywhere(item) for name, item in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(map(self._everywhere, value))
        return self.mask(value) if type(value) is str else value

    def _within(self, value: Any, name: str) -> Any:
        if isinstance(value, BaseModel):
            return self.record(value)
        if isinstance(value, tuple):
            return tuple(self._within(item, name) for item in value)
        return self.prose(value) if type(value) is str and _PROSE.fullmatch(name) else value

    @cached_property
    def _forms(self) -> dict[str, str]:
        return {form: name for value, name in self.names.items() for form in _spellings(value)}


def _spellings(value: str) -> set[str]:
    raw = value.encode(errors="replace")
    return {value, repr(value)[1:-1], repr(raw)[2:-1], json.dumps(value)[1:-1], quote(raw, safe="")}


def _beginnings(value: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the value stands whole, or as much of its beginning as chance would not give."""
    # An address or a path begins and ends like many others.
    telling = len(value) if value.count("/") > 1 else min(len(value), _TELLING_END)
    start = -1
    while (start := text.find(value[:_SHORTEST_END], start + 1)) >= 0:
        end = start + len(commonprefix([value, text[start : start + len(value)]]))  # noqa: RUF071
        if end - start >= telling or text.startswith(_ELLIPSES, end):
            yield start, end


def _without_password(found: re.Match[str]) -> str:
    return found[0] if found[2].startswith("[") and found[2].endswith("]") else f"{found[1]}:[password]"


@dataclass(frozen=True)
class Secret:
    name: str
    value: str
    is_credential: bool
    """If not, it is masked all the same, but a patch may hold it."""


@dataclass(frozen=True)
class Secrets(Redaction):
    credentials: Redaction = field(default_factory=Redaction)
    """Those that no patch may hold."""

    @classmethod
    def of(cls, secrets: Collection[Secret]) -> "Secrets":
        credentials = Redaction({secret.value: secret.name for secret in secrets if secret.is_credential})
        return cls({secret.value: secret.name for secret in secrets}, credentials)


def in_environment(
    environment: Mapping[str, str], passed: Collection[str], key: str | None
) -> Iterator[Secret]:
    for name, value in environment.items():
        yield from _setting(name, value.strip(), listed=name in passed, credential=name == key)


def in_file(name: str, text: str) -> Iterator[Secret]:
    """Every value in a file of variables or of secrets. Elsewhere, those whose names say so."""
    is_secret = _names_a_credential(name) and not name.endswith(".py")
    listed = is_secret or "env" in name.split(".") or name == ".envrc"
    done = 0
    for setting in _SETTING.finditer(text):
        # What looks like a setting inside another's value, such as the port of a URL, is none.
        if setting.start() < done:
            continue
        done = max(map(setting.end, (2, 3, 4)))
        key, double_quoted, single_quoted, bare = setting.groups("")
        # In code, what is not quoted is an expression.
        value = double_quoted or single_quoted or ("" if name.endswith(".py") else bare.strip())
        yield from _setting(key, value, listed=listed)
    yield from _url_passwords(name, text)
    if is_secret:
        for value in words if len(words := text.split()) == 1 else _LIST_ITEM.findall(text):
            yield from _setting(name, value, credential=True)
    if "PRIVATE KEY-----" in text:
        yield from (Secret(name, line, True) for line in _PRIVATE_KEY_LINE.findall(text))


def _setting(name: str, value: str, *, listed: bool = False, credential: bool = False) -> Iterator[Secret]:
    credential = credential or _names_a_credential(name)
    if (listed or credential) and len(value) >= SHORTEST:
        # A plain word, such as the password `postgres`, may well belong in a patch.
        yield Secret(name, value, credential and not (value.isalpha() and value.islower()))
    yield from _url_passwords(name, value)


def _url_passwords(name: str, text: str) -> Iterator[Secret]:
    for password in (*(password for _, password in URL_PASSWORD.findall(text)), *_URL_TOKEN.findall(text)):
        yield from (Secret(name, one, True) for one in {password, unquote(password)} if len(one) >= SHORTEST)


def _names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and not _NOT_A_CREDENTIAL.search(name)
