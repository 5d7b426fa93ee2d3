"""Whether the comparison of old and new shows what real commits broke, and what it costs.

    python benchmarks/regressions.py COMMITS.json CLONES [--python PYTHON] [--only ID ...] [--show]

COMMITS.json lists objects with `id`, `repo` (owner/name), `good_sha`, `bad_sha` (the commit that broke
something), `fix_sha` (the later one that restored it), `source_files` and `report`, and optionally
`import_paths` and `ignored_file_contents`. CLONES holds a clone of each repository under its name.

A finding is the real breakage if its code gives the old answer again at `fix_sha`, and still gave the new
one just before: the maintainers' repair is what put it back. Its old answer must also be an error only
if that of the case's `repro.good` is. The search is told none of this.

A list for real_fixes.py (`parent`, `fix`) is taken too. There, what counts is how seldom a fix is held.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from checking import git, policy_text

from hiro_pipeline.gates.contrast.contract import changed_tests
from hiro_pipeline.gates.differences.comparison import compare
from hiro_pipeline.git.repository import Repository
from hiro_pipeline.git.trees import changes_between
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import Role
from hiro_pipeline.sandbox.programs import VALUE, program_runner


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def workspace_for(case, clones, python, scratch):
    root, base = scratch / "repository", case.get("good_sha") or case["parent"]
    git(clones, "clone", "--quiet", "--shared", "--no-checkout", case["repo"].partition("/")[2], root)
    git(root, "checkout", "--quiet", "-B", "base", base)
    ignored = dict.fromkeys(case.get("ignored_files_needed", []), '__version__ = version = "0"\n')
    ignored |= case.get("ignored_file_contents", {})
    for path, content in ignored.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)
    target = {
        "branch": "base",
        "python": str(python),
        "editable": sorted({path.partition("/")[0] for path in case["source_files"]}),
        "import_paths": case.get("import_paths", ["."]),
        "tests": case.get("tests")
        or next((name for name in ("tests", "test") if (root / name).is_dir()), "."),
        "carry": list(ignored),
    }
    (root / "hiro.toml").write_text(policy_text({"target": target}))
    return Workspace.of(Project(Repository.around(root), scratch / "state"))


def answers(workspace, commit, differences):
    """Errors are compared by class, since a later release may word them otherwise."""
    programs = [(one.setup or "pass", one.expression) for one in differences]
    with (
        workspace.exported(commit) as tree,
        program_runner(workspace.runner, tree, {}, time.monotonic() + 300) as runner,
    ):
        results = runner.run(programs, apart=True, seconds=3)
    key = f"1 {VALUE}"
    return [one.raised[key].name if key in one.raised else one.seen.get(key) for one in results]


def restored(workspace, case, differences):
    """The ranks of the findings that the later repair put back."""
    commits = case["good_sha"], f"{case['fix_sha']}^", case["fix_sha"]
    rows = zip(*(answers(workspace, commit, differences) for commit in commits), strict=True)
    used_to_raise = case.get("repro", {}).get("good", "").startswith("raises ")
    return [
        rank
        for rank, (one, (good, broken, fixed)) in enumerate(zip(differences, rows, strict=True), 1)
        if good == fixed != broken and one.before.startswith("raises ") == used_to_raise
    ]


def measure(case, workspace):
    runner, started = workspace.runner, cpu_seconds()
    changes = changes_between(workspace.repository, workspace.head, case.get("bad_sha") or case["fix"])
    tests = [change for change in runner.layout.select(changes, Role.TEST) if change.is_python]
    contract = [place for change in tests for place in changed_tests(change)]
    comparison = compare(
        runner, workspace.base, changes, Idea(title=case["id"], body=case["report"]), contract
    )
    return comparison, cpu_seconds() - started


def show(comparison, ranks):
    for rank, one in enumerate(comparison.differences, 1):
        print(f"  {rank}.{' (holds)' * one.holds}{' (restored later)' * (rank in ranks)}")
        print(textwrap.indent(one.as_code(), "      "))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("commits", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--python", type=Path, default=Path(sys.executable), help="runs the projects' code")
    parser.add_argument("--only", nargs="+", metavar="ID")
    parser.add_argument("--show", action="store_true", help="print the findings")
    given = parser.parse_args()
    cases = {case["id"]: case for case in json.loads(given.commits.read_bytes())}
    if unknown := sorted(set(given.only or ()) - set(cases)):
        parser.error(f"{given.commits} has no commit named {', '.join(unknown)}")
    chosen = [cases[name] for name in given.only or cases]
    found, held, costs, counts = [], 0, [], []
    for case in chosen:
        with (
            tempfile.TemporaryDirectory() as scratch,
            workspace_for(case, given.clones, given.python.absolute(), Path(scratch)) as workspace,
        ):
            comparison, seconds = measure(case, workspace)
            ranks = restored(workspace, case, comparison.differences) if "fix_sha" in case else []
        verdict = f"shown at {ranks[0]}" if ranks else "MISSED" if "fix_sha" in case else ""
        found += [bool(ranks)] * ("fix_sha" in case)
        held += bool(comparison.doubts)
        costs.append(seconds)
        counts.append(len(comparison.differences))
        notes = "; ".join(
            filter(None, [*(f"held: {doubt}" for doubt in comparison.doubts), comparison.fault])
        )
        row = f"{comparison.inputs:5} inputs {counts[-1]:3} findings {seconds:5.1f} CPU s"
        print(f"{case['id']:26} {verdict:12} {row}  {notes}", flush=True)
        if given.show:
            show(comparison, ranks)
    print(f"\n{sum(found)} of {len(found)} breakages shown" if found else "")
    print(f"{held} of {len(chosen)} held; median {statistics.median(counts):g} findings", end="")
    print(f" and {statistics.median(costs):.1f} CPU s")


if __name__ == "__main__":
    main()
