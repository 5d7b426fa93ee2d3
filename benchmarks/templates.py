"""What the templates builder proposes for real bugs, most of which need more than one small edit.

    python benchmarks/templates.py FIXES.json CLONES [--python PYTHON] [--only ID ...]

FIXES.json lists objects with `id`, `repo` (owner/name), `parent` and `fix` (commits), `source_files`,
`test_files`, `import_paths`, `pytest_args`, `ignored_files_needed` and `example` (`setup`, `expression`).
CLONES holds a clone of each repository under its name. The builder gets the parent commit and the example,
with the result that it has at the fix. The tests that came with the fix judge the proposal.
"""

import argparse
import difflib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.templates.builder import TemplatesBuilder
from hiro_pipeline.domain.building import Brief
from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.changes import FileChange
from hiro_pipeline.domain.policy import Policy
from hiro_pipeline.execution.interpreter import question
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.pytest_runs import Selection
from hiro_pipeline.execution.sandbox import Sandbox
from hiro_pipeline.execution.trees import Tree, files_in


def export(fix, clone, commit, folder):
    archive = folder.with_suffix(".tar")
    subprocess.run(["git", "-C", clone, "archive", "--output", archive, commit], check=True)
    shutil.unpack_archive(archive, folder)
    for path in fix["ignored_files_needed"]:
        (folder / path).write_text('__version__ = version = "0"\n')
    return Tree(folder)


def make_lab(fix, clone, python):
    packages = sorted({path.split("/")[0] for path in fix["source_files"]})
    policy = Policy(target={"editable": packages}, suites={"regression": ["tests", *fix["pytest_args"]]})
    return Lab(policy, Sandbox(policy.sandbox, question(python), tuple(fix["import_paths"]), clone))


def replay_of(fix, lab, fixed):
    call = {name: fix["example"][name] for name in ("setup", "expression")}
    seen = lab.cases(fixed, [Case(**call, expect={"equals": None})]).results[0].observed
    return Case(**call, expect={"raises": seen.raised.name} if seen.raised else {"equals": seen.value})


def changed(base, folder):
    sides = ((path, (base / path).read_bytes(), (folder / path).read_bytes()) for path in files_in(base))
    return [FileChange(*side) for side in sides if side[1] != side[2]]


def measure(fix, clones, python, scratch):
    clone = clones / fix["repo"].partition("/")[2]
    lab = make_lab(fix, clone, python)
    base, fixed = (export(fix, clone, fix[side], scratch / side) for side in ("parent", "fix"))
    workshop = Workshop(scratch / "workshop", base, lab)
    base.copy_to(workshop.folder)
    proposal = TemplatesBuilder().propose(
        Brief(title=fix["id"], replay=[replay_of(fix, lab, fixed)]), workshop
    )
    if proposal.obstacle:
        return "gave up", proposal.summary
    [edit] = changed(base.export, workshop.folder)
    tests = [FileChange(path, None, (fixed.export / path).read_bytes()) for path in fix["test_files"]]
    wanted, got = (
        {test.id for test in lab.tests(tree, Selection(fix["test_files"])).having("passed")}
        for tree in (fixed, base.changed([edit, *tests]))
    )
    diff = difflib.unified_diff(edit.before.decode().splitlines(), edit.after.decode().splitlines(), n=0)
    verdict = "passes the fix's tests" if wanted and wanted <= got else "fails the fix's tests"
    return verdict, "\n".join([proposal.summary, *list(diff)[3:]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fixes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--python", type=Path, default=Path(sys.executable), help="runs the projects' tests")
    parser.add_argument("--only", nargs="+", metavar="ID")
    given = parser.parse_args()
    verdicts = Counter()
    for fix in json.loads(given.fixes.read_bytes()):
        if fix["id"] in (given.only or [fix["id"]]):
            started = time.monotonic()
            with tempfile.TemporaryDirectory() as scratch:
                verdict, detail = measure(fix, given.clones.resolve(), given.python.absolute(), Path(scratch))
            verdicts[verdict] += 1
            print(f"{fix['id']}: {verdict} ({time.monotonic() - started:.0f} s): {detail}", flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    main()
