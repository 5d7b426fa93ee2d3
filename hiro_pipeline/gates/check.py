"""Every gate and checkpoint zero on one patch. It promotes nothing and writes nothing to the ledger."""

from dataclasses import replace

from hiro_pipeline.gates.construction import Constructor
from hiro_pipeline.gates.context import GateContext
from hiro_pipeline.gates.prefetch import PrefetchingRunner
from hiro_pipeline.gates.replay.gate import reproduce
from hiro_pipeline.gates.rulings import Ruling, failure_of, reason_for, redacted, verdict_on
from hiro_pipeline.gates.stages import checkpoint, evaluate
from hiro_pipeline.git.trees import merged
from hiro_pipeline.inputs.files import message_of
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.ideas import Idea, Kind
from hiro_pipeline.records.packets import Construction, Origin
from hiro_pipeline.records.text import clip, printable
from hiro_pipeline.records.verdicts import (
    INCIDENT_REPRODUCES,
    PATCH_APPLIES,
    PATCH_PROPOSED,
    Contrast,
    Evaluation,
    Judgement,
    Outcome,
    all_clear,
    differences_in,
    untested_lines_in,
)


def check(workspace: Workspace, idea: Idea, subject: bytes | str, *, any_kind: bool = False) -> Ruling:
    """`subject` is a patch, or a ref whose commits since the branch are the patch."""
    say, suites = workspace.project.say, workspace.suites
    workspace.ensure_ready()
    with replace(workspace, project=replace(workspace.project, make_runner=PrefetchingRunner)) as workspace:
        say(f"Does it do what it claims on {workspace.branch} ({workspace.head[:10]})?")
        idea = idea.model_copy(update={"kind": "fix"}) if any_kind else idea
        made = _proven(Constructor(workspace, idea), subject)
        while any_kind and (kind := _next_kind(idea, made)):
            say(f"No. Is it a {kind}?")
            idea = idea.model_copy(update={"kind": kind})
            made = _proven(Constructor(workspace, idea), subject)
        gates, evaluation = made.gates, Evaluation(gates=())
        if all_clear(gates):
            say("Does it break anything?")
            context = GateContext(
                workspace, idea, workspace.changes_of(made), reached=made.proof.reached, suites=suites
            )
            evaluation = evaluate(context)
            gates += evaluation.gates
            gates += checkpoint(context).gates if all_clear(gates) else ()
    if not all_clear(gates):
        workspace.ensure_ready()
    gates = redacted(gates, private=idea.private)
    failure = failure_of(gates)
    ruling = Ruling(
        verdict=verdict_on(gates),
        reason=reason_for(gates),
        base_commit=workspace.head,
        obstacle=failure and failure.obstacle,
        gates=gates,
        differences=differences_in(gates),
        untested_lines=untested_lines_in(gates),
        kind=idea.kind,
        contrast=made.proof.contrast,
        contract=made.proof.contract,
        changed_files=made.changed_files,
        excused_tests=evaluation.excused,
        flaky_tests=evaluation.flaky,
        skipped_tests=evaluation.skipped,
        already_red_tests=evaluation.already_red,
        measurements=evaluation.measurements,
        isolation=workspace.runner.sandbox.isolation,
    )
    return workspace.secrets.record(ruling)


def _proven(constructor: Constructor, subject: bytes | str) -> Construction:
    incident = reproduce(constructor.workspace.runner, constructor.workspace.base, constructor.idea)
    if incident.blocks:
        return constructor.refusal(Origin.NOTHING, incident)
    made = constructor.patch(subject) if isinstance(subject, bytes) else _from_ref(constructor, subject)
    return made.model_copy(update={"gates": (incident, *made.gates)})


def _next_kind(idea: Idea, made: Construction) -> Kind | None:
    """What else a patch may be, where its tests did not show it to be of this kind."""
    last = made.gates[-1]
    if (last.name, last.outcome) == (INCIDENT_REPRODUCES, Outcome.ERROR):
        return "feature" if idea.kind == "fix" else None
    if not last.blocks or last.name not in ("contrast", "behaviour"):
        return None
    if idea.replay or (made.proof.contract and made.proof.contrast is not Contrast.ALREADY_PASSING):
        return "feature" if idea.kind == "fix" else None
    return "refactor"


def claim_of(workspace: Workspace, subject: bytes | str) -> Idea:
    """With no incident given, the patch's own message is the report."""
    if isinstance(subject, bytes):
        words = message_of(subject)
    else:
        commits = "..".join(_fork_point(workspace, subject))
        words = workspace.repository.text("log", "--no-show-signature", "--format=%B", commits)
    return Idea(title="A patch under check", body=clip(printable(words), 50_000))


def _fork_point(workspace: Workspace, ref: str) -> tuple[str, str]:
    """Where the ref left the branch, and the commit that it names."""
    repository = workspace.repository
    if not (commit := repository.resolve(f"{ref}^{{commit}}")):
        raise InputError(f"{ref!r} names no commit in {repository.root}")
    if not (fork := repository.ask("merge-base", workspace.head, commit)):
        raise InputError(f"{ref} and {workspace.branch} share no history; in CI, fetch all of it")
    return fork, commit


def _from_ref(constructor: Constructor, ref: str) -> Construction:
    workspace = constructor.workspace
    repository = workspace.repository
    if not (patch := repository.diff(*_fork_point(workspace, ref))):
        return constructor.refusal(
            Origin.SUPPLIED,
            Judgement.failed(f"{ref} adds nothing to {workspace.branch}").named(PATCH_PROPOSED),
        )
    if tree := merged(repository, workspace.head, patch):
        return constructor.tree(tree, Origin.SUPPLIED)
    return constructor.refusal(
        Origin.SUPPLIED, Judgement.failed(f"{ref} conflicts with {workspace.branch}").named(PATCH_APPLIES)
    )
