"""The overview as one HTML page that needs no other file and no network."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import partial
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hiro_pipeline.gates.registry import gate_named
from hiro_pipeline.records.text import clip, count, printable
from hiro_pipeline.reporting.overview import Overview

_DAYS_PLOTTED = 14


_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
_SAID_BY_THE_FILE_ROW = ("index ", "--- ", "+++ ")


def render_page(overview: Overview) -> str:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    return (
        _environment()
        .get_template("page.jinja")
        .render(
            **vars(overview),
            name=Path(overview.status.target).name,
            days=_last_days(overview.status.funnel.promotions_per_day, overview.made_at.date()),
            style=Markup(style),
            script=Markup(script),
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    as_json = partial(json.dumps, ensure_ascii=False)
    environment.filters.update(as_json=as_json, clip=clip, counted=count, diff_rows=diff_rows, words=_words)
    environment.globals.update(gate_named=gate_named)
    return environment


def _visible(value: object) -> object:
    """A character that turns text around, or hides it, could make a diff read as another."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _words(name: str) -> str:
    return name.replace("_", " ")


def _last_days(per_day: Mapping[str, int], today: date) -> dict[date, int]:
    days = (today - timedelta(days=back) for back in reversed(range(_DAYS_PLOTTED)))
    return {day: per_day.get(day.isoformat(), 0) for day in days}


def diff_rows(diff: str) -> Iterator[tuple[str, str]]:
    """Each row's kind and text. Inside a hunk, a line that starts with `---` is a removal like any other."""
    in_header = False
    for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            in_header = True
            yield "file", _path_in(line)
        elif line.startswith("@@") or not in_header:
            in_header = False
            yield _KINDS.get(line[:1], "kept"), line
        elif not line.startswith(_SAID_BY_THE_FILE_ROW):
            yield "hunk", line


def _path_in(heading: str) -> str:
    """Frozen diffs hold no renames, so the heading names one path twice."""
    twice = heading.removeprefix("diff --git ")
    return twice[: len(twice) // 2].replace("a/", "", 1)
