"""Which values in an environment, or in files that git ignores, are secrets."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from hiro_pipeline.domain.redaction import URL_PASSWORD, Redaction

LARGEST_FILE_BYTES = 2**20
SHORTEST = 8
"""A shorter value may be a common word, and masking it would garble every message."""

_CREDENTIAL = re.compile(
    r"(?i:key|token|secret|pass(word|wd|phrase)?|[_.-]pwd|credential|auth(orization)?|dsn|webhook|cookie|salt)"
    r"[sS]?(?![a-z]|[A-Z]{2})"
)
_NOT_A_CREDENTIAL = re.compile(r"^keys?$|(?i:[_.-](sock|file|path|dir|header|type|name|backend|provider))$")
_SETTING = re.compile(
    r"""(?<![\w.-])([\w.-]{1,80})["']?(?:[ \t]*[=:][ \t]*|(?<=password)[ \t]+)"""
    r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s{\["'](?:(?![ \t]+#)[^\r\n])*))"""
)
_PRIVATE_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")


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
    for setting in _SETTING.finditer(text):
        key, double_quoted, single_quoted, bare = setting.groups("")
        # In code, what is not quoted is an expression.
        value = double_quoted or single_quoted or ("" if name.endswith(".py") else bare.strip())
        yield from _setting(key, value, listed=listed)
    yield from _url_passwords(name, text)
    if is_secret and len(words := text.split()) == 1:
        yield from _setting(name, words[0], credential=True)
    if "PRIVATE KEY-----" in text:
        yield from (Secret(name, line, True) for line in _PRIVATE_KEY_LINE.findall(text))


def _setting(name: str, value: str, *, listed: bool = False, credential: bool = False) -> Iterator[Secret]:
    credential = credential or _names_a_credential(name)
    if (listed or credential) and len(value) >= SHORTEST:
        yield Secret(name, value, credential)
    yield from _url_passwords(name, value)


def _url_passwords(name: str, text: str) -> Iterator[Secret]:
    for _, password in URL_PASSWORD.findall(text):
        yield from (Secret(name, one, True) for one in {password, unquote(password)} if len(one) >= SHORTEST)


def _names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and not _NOT_A_CREDENTIAL.search(name)
