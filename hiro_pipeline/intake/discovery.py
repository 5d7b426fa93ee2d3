"""Finding ideas with nobody asking: in the public suite, in logs, and in what a command prints."""

import io
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.ideas import Submission
from hiro_pipeline.domain.runs import CaseRun
from hiro_pipeline.domain.text import clip, count, name_some, one_line
from hiro_pipeline.domain.verdicts import Outcome
from hiro_pipeline.execution.children import Limits, run_child
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.trees import Tree
from hiro_pipeline.gates.replay import judge_reproduction
from hiro_pipeline.intake.case_files import read_cases
from hiro_pipeline.intake.files import MEGABYTE
from hiro_pipeline.intake.idea_files import LIMIT_MB, IdeaReader
from hiro_pipeline.intake.incidents import Sighted, incidents
from hiro_pipeline.intake.json_records import json_values
from hiro_pipeline.intake.line_records import read_lines
from hiro_pipeline.intake.logs import logged_cases
from hiro_pipeline.intake.trackers import LISTED_UNDER


@dataclass(frozen=True)
class Discovered:
    submissions: tuple[Submission, ...]
    faults: tuple[str, ...]


def discover(lab: Lab, base: Tree, root: Path, public: tuple[Case, ...]) -> Discovered:
    sighted = [Sighted(case, private=False, sightings=(case.digest(),)) for case in public]
    try:
        held_out = _held_out_inputs(lab, root)
    except InputError as error:
        printed, faults = list[Submission](), [f"only the public suite was searched, because {error}"]
    else:
        logged, faults = logged_cases(lab.policy.discovery.logs, root)
        sighted = [seen for seen in sighted + logged if seen.case.key() not in held_out]
        printed, command_faults = _printed(lab, root, held_out)
        faults += command_faults
    failing, run_faults = _failing(lab, base, _distinct(sighted))
    return Discovered((*incidents(failing), *printed), tuple(map(lab.sandbox.redact, faults + run_faults)))


def _held_out_inputs(lab: Lab, root: Path) -> set[str]:
    """Held-out cases are often drawn from the very logs that are searched."""
    path = lab.policy.suites.held_out
    return {case.key() for case in read_cases(root / Path(path).expanduser())} if path else set()


def _distinct(sighted: Sequence[Sighted]) -> list[Sighted]:
    alike: dict[tuple[str, str], list[Sighted]] = {}
    for seen in sighted:
        alike.setdefault((seen.case.inputs().digest(), seen.case.expect.digest()), []).append(seen)
    return [
        replace(same[0], sightings=tuple(digest for seen in same for digest in seen.sightings))
        for same in alike.values()
    ]


def _failing(lab: Lab, base: Tree, sighted: Sequence[Sighted]) -> tuple[list[Sighted], list[str]]:
    run = lab.cases(base, [seen.case for seen in sighted])
    failing, uncallable = [], set()
    for seen, result in zip(sighted, run.results, strict=True):
        match judge_reproduction([seen.case], CaseRun(id=run.id, results=(result,))).outcome:
            case Outcome.PASS:
                failing.append(seen)
            case Outcome.ERROR:
                uncallable.add(seen.case.call or "an expression")
    faults = [f"cases name {name_some(sorted(uncallable))}, which cannot be called"] if uncallable else []
    return failing, [f"not every case was judged: {run.fault}"] if run.fault else faults


def _printed(lab: Lab, root: Path, held_out: set[str]) -> tuple[list[Submission], list[str]]:
    command, name = lab.policy.discovery.command, "discovery.command"
    if command is None:
        return [], []
    limits = Limits(lab.policy.suites.timeout_seconds, output_mb=lab.policy.sandbox.output_mb)
    with tempfile.TemporaryFile() as output:
        child = run_child(command, root, os.environ, limits, stdout=output)
        if child.exit_code:
            return [], [f"{name} {child.ending}: {clip(one_line(child.output), 300) or 'it said nothing'}"]
        output.seek(0)
        content = output.read(LIMIT_MB * MEGABYTE + 1)
    printed, faults = _ideas_in(content, name) if content.strip() else ([], [])
    kept = [one for one in printed if held_out.isdisjoint(case.key() for case in one.idea.replay)]
    if len(kept) < len(printed):
        faults.append(f"{name}: left out {count(len(printed) - len(kept), 'idea')} with a held-out case")
    # The command prints an idea again at every tick, and that is no new occurrence.
    return [
        one.model_copy(update={"sightings": (one.idea.identity(one.patch),), "discovered": True})
        for one in kept
    ], faults


def _ideas_in(content: bytes, name: str) -> tuple[list[Submission], list[str]]:
    """Whatever can be imported may be printed. In JSON Lines, one bad line does not cost the others."""
    reader = IdeaReader(name)
    try:
        return reader.of_output(content), list(reader.news)
    except InputError as error:
        refusal = str(error)
    if len(content) > LIMIT_MB * MEGABYTE:
        return [], [refusal]
    reader = IdeaReader(name)
    # An indented line is part of a larger value, and may lack the mark that makes that one private.
    lines = ((number, line) for number, line in enumerate(io.BytesIO(content), 1) if not line[:1].isspace())
    printed, faults = read_lines(lines, name, reader.one, json_values(), LISTED_UNDER)
    return printed, [*(faults if printed and faults else [refusal]), *reader.news]
