"""The review page as a web application. It checks nobody, so it is only ever served behind the guard.

A form is posted to the view that it is on, and the answer is that view as it then stands, with a notice.
An open tab asks for its view again every few seconds, and is told cheaply when nothing has changed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from hiro_pipeline.inputs.validation import validate
from hiro_pipeline.ledger.files import is_held
from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import HiroError, InputError, NotAllowed, RetryLater, as_outages
from hiro_pipeline.reporting.forms import Form, carry_out
from hiro_pipeline.reporting.html.page import render
from hiro_pipeline.reporting.overview import IdeaQuery, find, item_of, overview_of
from hiro_pipeline.reporting.status import flights_of, status_of

# The branch, the policy and the time change with no event in the ledger.
_REFRESH_SECONDS = 30
_CODES = {InputError: 400, NotAllowed: 409, RetryLater: 503}

Gather = Callable[[Project, Request], dict[str, object]]


@dataclass(frozen=True)
class Notice:
    message: str
    idea_id: str | None = None
    code: int = 200


def review_app(project: Project) -> Starlette:
    """Its paths are whole, and all begin with /hiro."""
    views: dict[str, tuple[str, Gather]] = {
        "/hiro": ("overview", lambda project, _: {"overview": overview_of(project)}),
        "/hiro/ideas": ("ideas", lambda project, request: {"found": find(project, _search_in(request))}),
        "/hiro/ideas/{id}": ("idea", _one_idea),
        "/hiro/new": ("new", lambda *_: {}),
        "/hiro/health": ("health", lambda project, _: {"status": status_of(project)}),
    }

    async def endpoint(view: str, gather: Gather, request: Request) -> Response:
        form = Form.parse(await request.body()) if request.method == "POST" else None
        return await run_in_threadpool(_answer, project, view, gather, request, form)

    routes = [Route(path, partial(endpoint, *view), methods=["GET", "POST"]) for path, view in views.items()]
    return Starlette(routes=routes)


def _answer(served: Project, view: str, gather: Gather, request: Request, form: Form | None) -> Response:
    # A project remembers its secrets and Hiro's own code, which may change while the server runs.
    project, headers = replace(served), {"Cache-Control": "no-store"}
    notice = _act(project, form) if form else None
    try:
        with as_outages():
            headers["ETag"] = version = _version(served)
            if not form and request.headers.get("If-None-Match") == version:
                return Response(status_code=304, headers=headers)
            page = render(
                view, project, live=True, notice=notice, version=version, **gather(project, request)
            )
    except HiroError as fault:
        refusal = _refusal(fault)
        page = render("fault", project, live=True, notice=notice or refusal, version="", fault=refusal)
        return HTMLResponse(page, (notice or refusal).code, {"Cache-Control": "no-store"})
    return HTMLResponse(page, notice.code if notice else 200, headers)


def _act(project: Project, form: Form) -> Notice:
    try:
        with as_outages():
            done = carry_out(project, form)
    except HiroError as fault:
        return _refusal(fault)
    return Notice(done.message, done.idea_id)


def _refusal(fault: HiroError) -> Notice:
    code = next((code for kind, code in _CODES.items() if isinstance(fault, kind)), 500)
    return Notice(f"{str(fault).rstrip('.')}.", code=code)


def _version(project: Project) -> str:
    with project.ledger.reading() as ledger:
        last, _ = ledger.last_link()
    return f'"{last}-{is_held(project.work_lock.path)}-{project.clock() // _REFRESH_SECONDS:.0f}"'


def _one_idea(project: Project, request: Request) -> dict[str, object]:
    return {"item": item_of(project, request.path_params["id"]), "flights": flights_of(project)}


def _search_in(request: Request) -> IdeaQuery:
    given = {name: value for name in IdeaQuery.model_fields if (value := request.query_params.get(name))}
    return validate(IdeaQuery, given, "the address", None)
