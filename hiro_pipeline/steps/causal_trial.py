"""A repair's proof: with its kit, a fresh process builds the original idea again."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from hiro_pipeline.gates.construction import Constructor
from hiro_pipeline.gates.rulings import construction_failure
from hiro_pipeline.git.repository import Repository
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import HiroError, RetryLater, as_outages
from hiro_pipeline.records.packets import Candidate, Construction
from hiro_pipeline.records.text import clip
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, GateResult, Judgement
from hiro_pipeline.sandbox.children import Limits, run_child
from hiro_pipeline.sandbox.folders import scratch
from hiro_pipeline.steps.building import build, first_task
from hiro_pipeline.steps.integrate import candidate_commit

_OUTAGE = 5
# The builder and each run inside the trial have limits of their own.
_SECONDS = 7 * 86_400


def run_trial(workspace: Workspace, repair: IdeaState, candidate: Candidate) -> Construction:
    assert repair.repair
    project = workspace.project
    project.say(f"Build {repair.repair.original} again with the repaired kit")
    commit = candidate_commit(workspace, repair, workspace.frozen_tree(candidate), candidate.finished_at)
    with scratch() as folder:
        arguments = [project.root, project.home, commit, repair.repair.original, folder / "result"]
        child = run_child(
            [sys.executable, "-m", __name__, *map(str, arguments)], folder, os.environ, Limits(_SECONDS)
        )
        if child.exit_code == _OUTAGE:
            raise RetryLater(clip(child.output.strip(), 600))
        if child.exit_code:
            raise RuntimeError(f"the causal trial {child.ending}: {clip(child.output, 600)}")
        return Construction.model_validate_json((folder / "result").read_bytes())


def trial_gate(trial: Construction, original: str) -> GateResult:
    if failure := construction_failure(trial):
        return Judgement.failed(
            f"with the repaired kit, {original} still fails: {failure.reason}", failure.detail
        ).named(CAUSAL_TRIAL)
    return Judgement.passed(f"with the repaired kit, {original} clears construction").named(CAUSAL_TRIAL)


def _build_again(root: str, home: str, commit: str, idea_id: str, result: str) -> None:
    project = Project(Repository(Path(root)), Path(home))
    workspace = replace(Workspace.of(project), head=commit)
    with project.ledger.reading() as ledger:
        original = ledger.idea_state(idea_id)
    idea = project.idea(original)
    with workspace:
        made = build(Constructor(workspace, idea), first_task(workspace, idea, original.memory.notes))
    Path(result).write_bytes(made.model_dump_json().encode())


if __name__ == "__main__":
    try:
        with as_outages():
            _build_again(*sys.argv[1:])
    except HiroError as outage:
        print(outage)
        sys.exit(_OUTAGE)
