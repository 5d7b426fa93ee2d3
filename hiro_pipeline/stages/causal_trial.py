"""A repair's proof: with its kit, a fresh process builds the original idea again."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from hiro_pipeline.domain.errors import HiroError, Outage
from hiro_pipeline.domain.packets import Candidate, Construction
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.domain.text import clip
from hiro_pipeline.domain.verdicts import Gate, GateResult
from hiro_pipeline.execution.children import Limits, run_child
from hiro_pipeline.execution.scratch import scratch
from hiro_pipeline.repository.repository import Repository
from hiro_pipeline.stages.bench import bench_at, frozen_tree
from hiro_pipeline.stages.building import build, first_brief
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.integrate import candidate_commit
from hiro_pipeline.stages.interruptions import as_outages
from hiro_pipeline.stages.proving import Prover
from hiro_pipeline.stages.site import Site
from hiro_pipeline.supervision.failures import construction_failure

_OUTAGE = 5
# The builder and each run inside the trial have limits of their own.
_SECONDS = 7 * 86_400


def run_trial(site: Site, repair: Standing, candidate: Candidate) -> Construction:
    assert repair.repair
    harness = site.harness
    harness.say(f"Build {repair.repair.original} again with the repaired kit")
    commit = candidate_commit(site, repair, frozen_tree(site, candidate), candidate.finished_at)
    with scratch() as folder:
        arguments = [harness.root, harness.home, commit, repair.repair.original, folder / "result"]
        child = run_child(
            [sys.executable, "-m", __name__, *map(str, arguments)], folder, os.environ, Limits(_SECONDS)
        )
        if child.exit_code == _OUTAGE:
            raise Outage(clip(child.output.strip(), 600))
        if child.exit_code:
            raise RuntimeError(f"the causal trial {child.ending}: {clip(child.output, 600)}")
        return Construction.model_validate_json((folder / "result").read_bytes())


def trial_gate(trial: Construction, original: str) -> GateResult:
    if failure := construction_failure(trial):
        return Gate.CAUSAL_TRIAL.failed(
            f"with the repaired kit, {original} still fails: {failure.reason}", failure.detail
        )
    return Gate.CAUSAL_TRIAL.passed(f"with the repaired kit, {original} clears construction")


def _build_again(root: str, home: str, commit: str, idea_id: str, result: str) -> None:
    harness = Harness(Repository(Path(root)), Path(home))
    site = replace(Site.of(harness), head=commit)
    with harness.ledger.reading() as book:
        original = book.standing(idea_id)
    idea = harness.idea(original)
    with bench_at(site) as bench:
        made = build(Prover(bench, idea), first_brief(site, idea, original.notes))
    Path(result).write_bytes(made.model_dump_json().encode())


if __name__ == "__main__":
    try:
        with as_outages():
            _build_again(*sys.argv[1:])
    except HiroError as outage:
        print(outage)
        sys.exit(_OUTAGE)
