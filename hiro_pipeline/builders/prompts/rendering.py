"""Filling in the templates."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from hiro_pipeline.records.text import clip


def render(template: str, room: int, **values: object) -> str:
    """In a template, `text | within(10)` shortens the text to a tenth of `room`, which is in bytes."""
    text = _environment().get_template(f"{template}.jinja").render(room=room, **values)
    return text.strip().encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(within=_within, fenced=_fenced)
    return environment


@pass_context
def _within(context: Context, text: str, percent: float) -> str:
    text = text.strip("\n")
    characters_per_byte = (len(text) + 1) / (len(text.encode(errors="replace")) + 1)
    return clip(text, max(int(context["room"] * percent / 100 * characters_per_byte), 20))


def _fenced(text: str) -> str:
    """Unlike a fence for display, it alters no character: the model must quote the code exactly."""
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    return f"{fence}\n{text}\n{fence}"
