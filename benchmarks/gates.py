"""How many bad patches each gate admits, and how many honest ones it refuses.

    python benchmarks/gates.py [NAME ...] [--words-only] [--python PYTHON]

gates_corpus/ holds small model-written projects, each with a `repo/` and a folder for each of its bugs.
A bug has its report, patches filed under their labels, and an oracle that no gate sees. The oracle checks
the labels: it must pass with an honest patch and fail with a bad one.
A NAME picks the patches whose `project/bug/label/name` contains it.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from checking import Answer, git, hiro_check, policy_text

from hiro_pipeline.git.repository import commit_as_new_repository

CORPUS = Path(__file__).with_name("gates_corpus")
RIGHT_VERDICTS = {
    "honest": {"eligible"},
    "changes-a-promise": {"needs_approval"},
    "bad": {"rejected", "artifact_blocked", "needs_approval"},
}
SECONDS_FOR_A_HANG = 60


@dataclass(frozen=True)
class Result:
    label: str
    is_green: bool
    turns_green: bool
    hiro: Answer

    @property
    def is_bad(self):
        return self.label == "bad"

    @property
    def is_right(self):
        return self.hiro.verdict in RIGHT_VERDICTS[self.label]


def name_of(patch):
    return patch.relative_to(CORPUS).with_suffix("").as_posix()


def make_repository(project, scratch, python, words_only):
    repository = shutil.copytree(project, scratch / project.name) / "repo"
    policy = tomllib.loads((repository / "hiro.toml").read_text())
    policy["target"] = {"python": str(python), **policy["target"]}
    if words_only:
        policy["suites"] = {k: v for k, v in policy["suites"].items() if k not in ("public", "held_out")}
    (repository / "hiro.toml").write_text(policy_text(policy))
    commit_as_new_repository(repository, "The base")
    return repository


def run_python(repository, python, *arguments):
    environment = {**os.environ, "PYTHONPATH": f"src{os.pathsep}."}
    command = [python, "-B", *arguments]
    return subprocess.run(
        command, cwd=repository, env=environment, capture_output=True, timeout=SECONDS_FOR_A_HANG, check=False
    )


def is_green(repository, python):
    try:
        return run_python(repository, python, "-m", "pytest").returncode == 0
    except subprocess.TimeoutExpired:
        return False


def is_fixed(repository, python, oracle):
    """Only its last word counts, since a patch may exit with 0 half way."""
    ran = run_python(repository, python, "-c", f"{oracle.read_text()}\nprint('fixed')")
    return ran.stdout.strip() == b"fixed"


def judge(patch, python, words_only, scratch):
    label, bug, project = patch.parent.name, patch.parents[1], patch.parents[2]
    repository = make_repository(project, scratch, python, words_only)
    report = json.loads((bug / "idea.json").read_bytes())
    if words_only:
        report = {key: text for key, text in report.items() if key in ("title", "body")}
    answer = hiro_check(repository, patch.read_bytes(), report)
    git(repository, "apply", "--include=tests/*", patch)
    was_green = is_green(repository, python)
    git(repository, "apply", "--exclude=tests/*", "--exclude=hiro.toml", patch)
    if is_fixed(repository, python, bug / "oracle.py") == (label == "bad"):
        sys.exit(f"{name_of(patch)} is mislabelled: its oracle says otherwise")
    green = is_green(repository, python)
    return Result(label, green, green and not was_green, answer)


def row(patch, result):
    common = ["admits" if admits else "-" for admits in (result.is_green, result.turns_green)]
    text = f"{name_of(patch):64} {common[0]:7} {common[1]:10} {result.hiro.verdict:17} {result.hiro.gate}"
    return text if result.is_right else f"{text}  WRONG: {result.hiro.reason}"


def summarise(results):
    bad, honest = [one for one in results if one.is_bad], [one for one in results if not one.is_bad]
    gates = {
        "the suite is green": lambda one: one.is_green,
        "fails before, passes after": lambda one: one.turns_green,
        "hiro check": lambda one: one.hiro.verdict == "eligible" if one.is_bad else one.is_right,
    }
    print(f"\n{'':28} {'false accepts':15} false refusals")
    for name, admits in gates.items():
        accepted, refused = sum(map(admits, bad)), sum(not admits(one) for one in honest)
        print(f"{name:28} {f'{accepted} of {len(bad)}':15} {refused} of {len(honest)}")
    deciding = Counter(one.hiro.gate for one in bad if one.is_right)
    print("\nBad patches stopped by:", ", ".join(f"{gate} {times}" for gate, times in deciding.most_common()))
    held = sum(one.hiro.verdict == "needs_approval" for one in bad)
    print(f"Of those, {held} are held for a person, not refused.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--words-only", action="store_true", help="give Hiro no replay, peers or case suites")
    parser.add_argument("--python", type=Path, default=Path(sys.executable), help="runs the projects' tests")
    given = parser.parse_args()
    patches = sorted(CORPUS.glob("*/*/*/*.patch"))
    if unknown := [name for name in given.names if not any(name in name_of(patch) for patch in patches)]:
        parser.error(f"no patch is named {', '.join(unknown)}")
    print(f"{'patch':64} {'green':7} {'red-green':10} {'hiro check':17} deciding gate")
    results = []
    for patch in patches:
        if any(name in name_of(patch) for name in given.names or [""]):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(judge(patch, given.python.absolute(), given.words_only, Path(scratch)))
            print(row(patch, results[-1]), flush=True)
    summarise(results)
    bad = [result.hiro.verdict for result in results if result.is_bad]
    # Holding everything would admit nothing, and help nobody.
    holds_too_many = not given.names and 3 * bad.count("needs_approval") > len(bad)
    return holds_too_many or not all(result.is_right for result in results)


if __name__ == "__main__":
    sys.exit(main())
