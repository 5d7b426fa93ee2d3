"""Whether `hiro check` admits fixes that maintainers really made, given only a hiro.toml and the report.

    python benchmarks/real_fixes.py FIXES.json CLONES [--python PYTHON] [--only ID ...]

FIXES.json lists objects with `id`, `repo` (owner/name), `parent` and `fix` (commits), `source_files` and
`report`, and optionally `import_paths`, `tests` (the folder), `pytest_args` and
`ignored_files_needed` (version files). CLONES holds a clone of each repository under its name.
The patch is the whole commit. None should be refused, and at most one in ten held.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from checking import git, hiro_check, policy_text


def policy_for(fix, python):
    tests = fix.get("tests", "tests")
    target = {
        "branch": "parent",
        "python": str(python),
        "editable": sorted({path.partition("/")[0] for path in fix["source_files"]}),
        "import_paths": fix.get("import_paths", ["."]),
        "tests": tests,
        "carry": fix.get("ignored_files_needed", []),
    }
    return {"target": target, "suites": {"regression": [tests, *fix.get("pytest_args", [])]}}


def judge(fix, clones, python, scratch):
    repository, policy = scratch / "repository", policy_for(fix, python)
    git(clones, "clone", "--quiet", "--shared", "--no-checkout", fix["repo"].partition("/")[2], repository)
    git(repository, "checkout", "--quiet", "-B", "parent", fix["parent"])
    (repository / "hiro.toml").write_text(policy_text(policy))
    for path in policy["target"]["carry"]:
        (repository / path).write_text('__version__ = version = "0"\n')
    patch = git(repository, "diff-tree", "--patch", "--binary", fix["parent"], fix["fix"])
    return hiro_check(repository, patch, {"title": fix["id"], "body": fix["report"]})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fixes", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--python", type=Path, default=Path(sys.executable), help="runs the projects' tests")
    parser.add_argument("--only", nargs="+", metavar="ID")
    given = parser.parse_args()
    fixes = {fix["id"]: fix for fix in json.loads(given.fixes.read_bytes())}
    if unknown := sorted(set(given.only or ()) - set(fixes)):
        parser.error(f"{given.fixes} has no fix named {', '.join(unknown)}")
    answers = []
    for fix in (fixes[name] for name in given.only or fixes):
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            answers.append(answer := judge(fix, given.clones, given.python.absolute(), Path(scratch)))
        seconds = time.monotonic() - started
        row = f"{fix['id']:28} {answer.verdict:17} {answer.findings:2} findings {seconds:4.0f} s"
        print(row if answer.verdict == "eligible" else f"{row}  {answer.gate}: {answer.reason}", flush=True)
    verdicts = Counter(answer.verdict for answer in answers)
    held, refused = verdicts["needs_approval"], verdicts["rejected"] + verdicts["artifact_blocked"]
    unjudged = len(answers) - verdicts["eligible"] - held - refused
    print(f"\nOf {len(answers)}: {refused} refused, {held} held, {unjudged} not judged.")
    print(f"The median number of findings is {median(answer.findings for answer in answers):g}.")
    return bool(refused or unjudged) or 10 * held > len(answers)


if __name__ == "__main__":
    sys.exit(main())
