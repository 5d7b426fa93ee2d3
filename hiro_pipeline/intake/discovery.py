"""Finding ideas with nobody asking: in the public suite, in logs, and in what a command prints."""

import io
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hiro_pipeline.gates.replay.gate import judge_reproduction
from hiro_pipeline.git.repository import own_environment
from hiro_pipeline.inputs.case_files import Sighted, logged_cases, read_cases
from hiro_pipeline.inputs.files import MEGABYTE
from hiro_pipeline.inputs.idea_files import LIMIT_MB, IdeaReader
from hiro_pipeline.inputs.json_records import json_values, read_lines
from hiro_pipeline.inputs.trackers import LISTED_UNDER
from hiro_pipeline.intake.reports import Arrival
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.ideas import Idea, Severity, Submission
from hiro_pipeline.records.runs import CaseRun
from hiro_pipeline.records.text import clip, count, name_some, one_line
from hiro_pipeline.records.verdicts import Outcome
from hiro_pipeline.sandbox.children import Limits, run_child
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.runner import Runner

_LOGGED_IN_REPLAY = 3
_MOST_CASES = 50


def incidents(failing: Iterable[Sighted]) -> list[Submission]:
    groups = defaultdict(list)
    for seen in failing:
        groups[_group(seen.case)].append(seen)
    return [_incident(group, members) for group, members in groups.items()]


def _group(case: Case) -> str:
    # Two expressions have nothing in common that we could know of.
    return case.group or f"{case.call or case.inputs().digest()[:12]} in {case.category}"


def _incident(group: str, members: list[Sighted]) -> Submission:
    """A builder can read the public suite, so only logged cases can be withheld as peers."""
    public = [seen.case for seen in members if not seen.private][:_MOST_CASES]
    logged = [seen.case for seen in members if seen.private][:_MOST_CASES]
    first = members[0].case
    idea = Idea(
        id=first.group or "",
        title=_title(first),
        severity=Severity.HIGH if any(seen.case.invariant for seen in members) else Severity.MEDIUM,
        mechanism=first.category,
        replay=(*public, *logged[:_LOGGED_IN_REPLAY]),
        peers=tuple(logged[_LOGGED_IN_REPLAY:]),
        private=bool(logged),
    )
    sightings = tuple(sighting for seen in members for sighting in seen.sightings)
    return Submission(idea=idea, group=group, sightings=sightings, discovered=True)


def _title(case: Case) -> str:
    """It goes into a commit message, so it holds no argument, expression or result."""
    subject = case.call.partition(":")[2] if case.call else "An expression"
    return clip(one_line(f"{subject} fails {case.group or case.category} cases"), 200)


@dataclass(frozen=True)
class Discovered:
    submissions: tuple[Submission, ...]
    faults: tuple[str, ...]


def discover(runner: Runner, base: Tree, root: Path, public: tuple[Case, ...]) -> Discovered:
    sighted = [Sighted(case, private=False, sightings=(case.digest(),)) for case in public]
    try:
        held_out = _held_out_inputs(runner, root)
    except InputError as error:
        printed, faults = list[Submission](), [f"only the public suite was searched, because {error}"]
    else:
        logged, faults = logged_cases(runner.policy.discovery.logs, root)
        sighted = [seen for seen in sighted + logged if seen.case.key() not in held_out]
        printed, command_faults = _printed(runner, root, held_out)
        faults += command_faults
    failing, run_faults = _failing(runner, base, _distinct(sighted))
    return Discovered((*incidents(failing), *printed), tuple(map(runner.sandbox.redact, faults + run_faults)))


def _held_out_inputs(runner: Runner, root: Path) -> set[str]:
    """Held-out cases are often drawn from the very logs that are searched."""
    path = runner.policy.suites.held_out
    return {case.key() for case in read_cases(root / Path(path).expanduser())} if path else set()


def _distinct(sighted: Sequence[Sighted]) -> list[Sighted]:
    alike: dict[tuple[str, str], list[Sighted]] = {}
    for seen in sighted:
        alike.setdefault((seen.case.inputs().digest(), seen.case.expect.digest()), []).append(seen)
    return [
        replace(same[0], sightings=tuple(digest for seen in same for digest in seen.sightings))
        for same in alike.values()
    ]


def _failing(runner: Runner, base: Tree, sighted: Sequence[Sighted]) -> tuple[list[Sighted], list[str]]:
    run = runner.cases(base, [seen.case for seen in sighted])
    failing, uncallable = [], set()
    for seen, result in zip(sighted, run.results, strict=True):
        match judge_reproduction([seen.case], CaseRun(id=run.id, results=(result,))).outcome:
            case Outcome.PASS:
                failing.append(seen)
            case Outcome.ERROR:
                uncallable.add(seen.case.call or "an expression")
    faults = [f"cases name {name_some(sorted(uncallable))}, which cannot be called"] if uncallable else []
    return failing, [f"not every case was judged: {run.fault}"] if run.fault else faults


def _printed(runner: Runner, root: Path, held_out: set[str]) -> tuple[list[Submission], list[str]]:
    command, name = runner.policy.discovery.command, "discovery.command"
    if command is None:
        return [], []
    limits = Limits(runner.policy.suites.timeout_seconds, output_mb=runner.policy.sandbox.output_mb)
    with tempfile.TemporaryFile() as output:
        child = run_child(command, root, own_environment(), limits, stdout=output)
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


def discover_ideas(project: Project) -> list[Arrival]:
    # Under the lock, since it runs the target's code, and would disturb a timing that is being taken.
    with project.work_lock.held():
        workspace = Workspace.of(project)
        workspace.ensure_ready()
        with workspace:
            found = discover(workspace.runner, workspace.base, project.root, workspace.suites.public or ())
        for fault in found.faults:
            project.say(f"Discovery: {fault}")
        return submit(workspace, found.submissions)
