"""What `hiro check` costs beside one bare pytest run, and how that grows with a suite of cases.

    python benchmarks/check_speed.py fixes FIXES.json CLONES ID... [--python PYTHON] [--repeats 3]
    python benchmarks/check_speed.py cases [--sizes 10 1000 10000]

FIXES.json and CLONES are as for real_fixes.py. A cold check starts with an empty state folder. The second
finds the base's outcomes there; nothing of a candidate is ever kept, so it can be the same patch.
The three are run in turn, and each figure is the median of the repeats. Use a quiet machine.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from checking import git, hiro_check, policy_text
from real_fixes import policy_for

SHOP = "def fee(days):\n    return 5 if days >= 30 else 0\n"
TEST = "from shop import fee\n\n\ndef test_late():\n    assert fee(40) == 5\n"
INCIDENT = {
    "title": "Day 30 is charged",
    "replay": [{"call": "shop:fee", "args": [30], "expect": {"equals": 0}}],
}


def time_check(repository, patch, report):
    started = time.perf_counter()
    answer = hiro_check(repository, patch, report)
    # A refusal ends early, and would make the check look cheap.
    if answer.verdict not in ("eligible", "needs_approval"):
        sys.exit(f"not measured, since the verdict was {answer.verdict}: {answer.reason}")
    return time.perf_counter() - started


def time_pytest(repository, policy):
    target = policy["target"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(target["import_paths"])}
    command = [target["python"], "-m", "pytest", "-q", *policy["suites"]["regression"]]
    started = time.perf_counter()
    run = subprocess.run(
        command, cwd=repository, env=environment, capture_output=True, text=True, check=False
    )
    if run.returncode not in (0, 1):
        sys.exit(f"pytest cannot run the suite:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return time.perf_counter() - started


def measure_fix(fix, given, scratch):
    repository, policy = scratch / "repository", policy_for(fix, given.python.absolute())
    git(
        given.clones,
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        fix["repo"].partition("/")[2],
        repository,
    )
    git(repository, "checkout", "--quiet", "-B", "parent", fix["parent"])
    # The comparison of old and new has a budget of its own, and a benchmark of its own.
    (repository / "hiro.toml").write_text(policy_text(policy | {"evidence": {"variations": 0}}))
    for path in policy["target"]["carry"]:
        (repository / path).write_text('__version__ = version = "0"\n')
    patch = git(repository, "diff-tree", "--patch", "--binary", fix["parent"], fix["fix"])
    report, rounds = {"title": fix["id"], "body": fix["report"]}, []
    # The bare run is given its best case: bytecode that is already cached.
    time_pytest(repository, policy)
    for _ in range(given.repeats):
        shutil.rmtree(scratch / "state", ignore_errors=True)
        bare = time_pytest(repository, policy)
        rounds.append((bare, time_check(repository, patch, report), time_check(repository, patch, report)))
    return map(median, zip(*rounds, strict=True))


def measure_cases(size, scratch):
    repository = scratch / "repository"
    cases = (
        {"call": "shop:fee", "args": [31 + row], "expect": {"equals": 5}, "category": f"kind-{row % 20}"}
        for row in range(size)
    )
    policy = {"target": {"editable": ["shop.py"]}, "suites": {"public": "cases.jsonl"}}
    (repository / "tests").mkdir(parents=True)
    for path, text in {
        "shop.py": SHOP,
        "tests/test_shop.py": TEST,
        "hiro.toml": policy_text(policy),
        "cases.jsonl": "\n".join(map(json.dumps, cases)),
    }.items():
        (repository / path).write_text(text)
    git(repository, "init", "--quiet", "--initial-branch=main")
    git(repository, "add", ".")
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    git(repository, *author, "commit", "--quiet", "--no-gpg-sign", "--message=Open the shop")
    (repository / "shop.py").write_text(SHOP.replace(">=", ">"))
    patch = git(repository, "diff-index", "--patch", "HEAD")
    (repository / "shop.py").write_text(SHOP)
    return time_check(repository, patch, INCIDENT)


def on_fixes(given):
    fixes = {fix["id"]: fix for fix in json.loads(given.fixes.read_bytes())}
    if unknown := sorted(set(given.ids) - set(fixes)):
        sys.exit(f"{given.fixes} has no fix named {', '.join(unknown)}")
    print("| Fix | Bare pytest | Cold check | Second candidate |\n|---|---|---|---|")
    for name in given.ids:
        with tempfile.TemporaryDirectory() as scratch:
            bare, *checks = measure_fix(fixes[name], given, Path(scratch))
        figures = " | ".join(f"{seconds:.1f} s ({seconds / bare:.2f}x)" for seconds in checks)
        print(f"| {name} | {bare:.1f} s | {figures} |", flush=True)


def on_cases(given):
    print("| Cases | Cold check | Each further case |\n|---|---|---|")
    earlier = None
    for size in sorted(set(given.sizes)):
        with tempfile.TemporaryDirectory() as scratch:
            seconds = measure_cases(size, Path(scratch))
        further = f"{1000 * (seconds - earlier[1]) / (size - earlier[0]):.2f} ms" if earlier else ""
        print(f"| {size:,} | {seconds:.1f} s | {further} |", flush=True)
        earlier = size, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    modes = parser.add_subparsers(required=True)
    fixes, cases = modes.add_parser("fixes"), modes.add_parser("cases")
    fixes.add_argument("fixes", type=Path)
    fixes.add_argument("clones", type=Path)
    fixes.add_argument("ids", nargs="+", metavar="ID")
    fixes.add_argument("--python", type=Path, default=Path(sys.executable), help="runs the projects' tests")
    fixes.add_argument("--repeats", type=int, default=3)
    fixes.set_defaults(measure=on_fixes)
    cases.add_argument("--sizes", type=int, nargs="+", default=[10, 1000, 10_000])
    cases.set_defaults(measure=on_cases)
    given = parser.parse_args()
    given.measure(given)


if __name__ == "__main__":
    main()
