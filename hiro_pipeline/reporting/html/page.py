"""Filling the templates. A page holds its own style and script, and loads nothing else."""

import base64
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache, partial
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from hiro_pipeline.gates.registry import gate_named
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.ideas import Severity
from hiro_pipeline.records.layout import Layout
from hiro_pipeline.records.text import clip, count, duration, printable
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline.records.wording import capitalised, plain, spaced
from hiro_pipeline.reporting.html.diffs import files_in
from hiro_pipeline.reporting.overview import IdeaQuery, Section

_DAYS_PLOTTED = 14


def render(view: str, project: Project, *, live: bool, **shown: object) -> bytes:
    """A page that is not live has no forms, and links only to its own parts."""
    layout = None
    with suppress(InputError):
        layout = Layout(project.policy())
    script = _file("times.js") + _file("live.js" if live else "report.js")
    html = (
        _environment()
        .get_template(f"{view}.jinja")
        .render(
            **shown,
            view=view,
            live=live,
            name=project.root.name,
            now=datetime.fromtimestamp(project.clock(), UTC),
            layout=layout,
            style=Markup(_file("page.css")),
            script=Markup(script),
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    return html.encode(errors="replace")


@cache
def _file(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (capitalised, clip, duration, files_in, last_days, plain, spaced, with_code)
    environment.filters.update({helper.__name__: helper for helper in helpers})
    environment.filters.update(as_json=partial(json.dumps, ensure_ascii=False), counted=count)
    environment.globals.update(gate_named=gate_named, address_of=address_of, searching=searching)
    environment.globals.update(Category=Category, Section=Section, Severity=Severity, State=State)
    return environment


def _visible(value: object) -> object:
    """A character that turns text around, or hides it, could make a diff read as another."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def with_code(sentence: str) -> Markup:
    """Sentences put commands between backticks."""
    parts = printable(sentence).split("`")
    if len(parts) % 2 == 0:
        return Markup("`").join(parts)
    return Markup().join(
        Markup("<code>{}</code>").format(one) if at % 2 else one for at, one in enumerate(parts)
    )


@pass_context
def address_of(context: Context, idea_id: str) -> str:
    return f"/hiro/ideas/{idea_id}" if context["live"] else f"#idea-{idea_id}"


def searching(search: IdeaQuery | None = None, **changes: object) -> str:
    fields = (search.model_dump(exclude_defaults=True) if search else {}) | {"page": None} | changes
    return f"/hiro/ideas?{urlencode({name: value for name, value in fields.items() if value})}".rstrip("?")


def last_days(per_day: Mapping[str, int], today: date) -> dict[date, int]:
    days = (today - timedelta(days=back) for back in reversed(range(_DAYS_PLOTTED)))
    return {day: per_day.get(day.isoformat(), 0) for day in days}
