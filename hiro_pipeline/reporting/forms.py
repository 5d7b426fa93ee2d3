"""The review page's buttons: which of them an idea has, and what each does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qs

from hiro_pipeline.inputs.files import checked_patch
from hiro_pipeline.inputs.idea_files import submission_from
from hiro_pipeline.inputs.json_records import json_records
from hiro_pipeline.intake.submit import submit, why_unappliable
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.idea_state import OPEN, IdeaState
from hiro_pipeline.lifecycle.machine import MOVES
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.text import clip, name_some
from hiro_pipeline.steps import actions

_ABOUT = ("title", "body", "kind", "severity")
_EVENTS: dict[str, type[ev.Event]] = {
    "approve": ev.Approved,
    "retry": ev.Retried,
    "reject": ev.IdeaEnded,
    "rollback": ev.RevertOrdered,
    "amend": ev.PatchAmended,
    "edit": ev.Amended,
    "prioritize": ev.Prioritized,
    "quarantine": ev.Quarantined,
    "reclassify": ev.Reclassified,
}


def actions_for(idea: IdeaState) -> tuple[str, ...]:
    """Those that the state machine allows, less those that would do nothing."""
    if idea.owed.landing or ev.Duty.REVERT in idea.owed.duties:
        return ()
    is_of_use = {
        "approve": not idea.approved,
        "prioritize": idea.state in OPEN or idea.awaits_new_builder,
        "quarantine": bool(idea.progress.candidate),
    }
    return tuple(
        name for name, event in _EVENTS.items() if (idea.state, event) in MOVES and is_of_use.get(name, True)
    )


@dataclass(frozen=True)
class Form:
    fields: Mapping[str, list[str]]

    @classmethod
    def parse(cls, body: bytes) -> "Form":
        return cls(parse_qs(body.decode(errors="replace"), keep_blank_values=True))

    def __getitem__(self, name: str) -> str:
        """A browser sends each line end as CRLF."""
        return self.fields.get(name, [""])[-1].replace("\r\n", "\n")


@dataclass(frozen=True)
class Done:
    message: str
    idea_id: str | None = None
    """The idea to link to."""


def carry_out(project: Project, form: Form) -> Done:
    if (handler := _HANDLERS.get(form["action"])) is None:
        raise InputError(f"there is no action {clip(form['action'], 40)!r}")
    return handler(project, form)


def _approve(project: Project, form: Form) -> Done:
    """Each `seen` is an idea's id and the candidate that its card showed."""
    seen = dict(one.partition(" ")[::2] for one in form.fields.get("seen", []))
    if not seen or not all(seen.values()):
        raise InputError("select the fixes to approve")
    actions.approve(project, list(seen), seen=seen)
    return Done(f"Approved {name_some(seen)}. Hiro lands {'it' if len(seen) == 1 else 'them'} next.")


def _with_words(action: Callable[[Project, str, str], None], told: str) -> Callable[[Project, Form], Done]:
    def handle(project: Project, form: Form) -> Done:
        action(project, form["id"], form["words"])
        return Done(told.format(form["id"]), form["id"])

    return handle


def _prioritize(project: Project, form: Form) -> Done:
    try:
        priority = int(form["priority"])
    except ValueError:
        raise InputError(f"a priority is a whole number, not {clip(form['priority'], 40)!r}") from None
    actions.prioritize(project, form["id"], priority)
    return Done(f"{form['id']} has priority {priority}.", form["id"])


def _amend(project: Project, form: Form) -> Done:
    is_changed = _patch_in(form) and form["patch"].splitlines() != form["shown_patch"].splitlines()
    patch = checked_patch(_patch_in(form).encode(), "the patch") if is_changed else None
    ref, message = form["ref"].strip() or None, form["message"].strip() or None
    actions.amend(project, form["id"], patch=patch, ref=ref, message=message)
    return Done(f"Your version of {form['id']} goes through the gates next.", form["id"])


def _edit(project: Project, form: Form) -> Done:
    """A field may have been shown redacted, so one that comes back as it was shown is left alone."""
    if not (changed := {name: form[name] for name in _ABOUT if form[name] != form[f"shown_{name}"]}):
        raise InputError("nothing was changed")
    actions.edit(project, form["id"], **changed)
    return Done(f"Edited {form['id']}.", form["id"])


def _submit(project: Project, form: Form) -> Done:
    cases = {name: [case for _, case in json_records(form[name], name)] for name in ("replay", "peers")}
    words = {name: form[name] for name in _ABOUT}
    fields = {**words, **cases, "patch": _patch_in(form), "private": bool(form["private"])}
    workspace, submission = Workspace.of(project), submission_from(fields, "the idea", 0)
    if submission.patch and (cause := why_unappliable(workspace, submission.patch)):
        raise InputError(f"the patch does not apply to {workspace.branch} as it stands: {cause}")
    [arrival] = submit(workspace, [submission])
    if not arrival.is_new:
        return Done(f"{arrival.id} is known already, and was counted again.", arrival.id)
    if not (submission.patch or submission.idea.replay) and workspace.policy.builder.kind == "templates":
        warning = "the built-in search needs a failing case. Name a model or an agent in hiro.toml"
        return Done(f"Queued {arrival.id}, but {warning}.", arrival.id)
    return Done(f"Queued {arrival.id}.", arrival.id)


def _patch_in(form: Form) -> str:
    """Pasting often loses the last line end, without which git calls a patch corrupt."""
    return form["patch"].removesuffix("\n") + "\n" if form["patch"].strip() else ""


def _pause(project: Project, form: Form) -> Done:
    actions.pause(project)
    return Done("Paused. New ideas still join the queue.")


def _resume(project: Project, form: Form) -> Done:
    actions.resume(project)
    return Done("Resumed.")


_HANDLERS: dict[str, Callable[[Project, Form], Done]] = {
    "approve": _approve,
    "reject": _with_words(actions.reject, "Rejected {}."),
    "retry": _with_words(actions.retry, "{} has fresh attempts."),
    "rollback": _with_words(actions.rollback, "Hiro reverts {} next."),
    "quarantine": _with_words(actions.quarantine, "The patch for {} is banned."),
    "reclassify": _with_words(actions.reclassify, "Reclassified {}."),
    "prioritize": _prioritize,
    "amend": _amend,
    "edit": _edit,
    "submit": _submit,
    "pause": _pause,
    "resume": _resume,
}
