"""Looking into a server's JSON, which may have any shape."""

from pydantic import JsonValue


def at(value: JsonValue, *keys: str) -> JsonValue:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: JsonValue, key: str) -> list[JsonValue]:
    found = at(value, key)
    return found if isinstance(found, list) else []
