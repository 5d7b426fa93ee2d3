"""The templates builder through the whole loop, on one target for each QuixBugs program with data cases.

    python benchmarks/quixbugs.py QUIXBUGS [PROGRAM ...] [--work FOLDER]

QUIXBUGS is a clone of github.com/jkoppel/QuixBugs. The work folder keeps each program's repository, state
and result. A program that has a result there is not run again, so a run that was cut short can be resumed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from quixbugs_inputs import ARGUMENTS
from quixbugs_targets import POLICY, Program

from hiro_pipeline.git.repository import commit_as_new_repository
from hiro_pipeline.records.cases import Case


def hiro(target, *arguments):
    command = [sys.executable, "-m", "hiro_pipeline", "-C", target / "repo", *arguments]
    environment = {**os.environ, "HIRO_HOME": str(target / "state")}
    with (target / "hiro.log").open("a") as log:
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=log, check=False)
    if done.returncode:
        raise SystemExit(f"hiro {arguments[0]} exited with {done.returncode}; see {log.name}")
    return done.stdout


def commit(repo, files):
    """As the only commit of a new repository."""
    for path, content in {"hiro.toml": POLICY.encode(), **files}.items():
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        (repo / path).write_bytes(content)
    commit_as_new_repository(repo, "Add the program")


def write_lines(file, records):
    file.write_text("".join(f"{record.model_dump_json()}\n" for record in records))


def fresh_target(work):
    """A folder whose state holds a passed drill and no idea. The drill is the same for every program."""
    target, drilled = work / "running", work / "drilled"
    shutil.rmtree(target, ignore_errors=True)
    if not drilled.exists():
        commit(target / "repo", {"src/nothing.py": b""})
        write_lines(target / "held_out.jsonl", [Case(id="none", expression="0", expect={"equals": 0})])
        hiro(target, "qualify")
        target.rename(drilled)
    shutil.copytree(drilled / "state", target / "state")
    return target


def measure(program, target):
    idea, held_out = program.deal_cases()
    commit(target / "repo", program.files())
    write_lines(target / "held_out.jsonl", held_out)
    write_lines(target / "idea.jsonl", [idea])
    hiro(target, "import", target / "idea.jsonl")
    hiro(target, "run")
    [line] = json.loads(hiro(target, "list", "--json"))
    result = {"verdict": line["state"], "attempts": line["attempts"], "detail": line["outcome_category"]}
    if line["state"] != "implemented":
        return result
    difference = program.disagreement((target / "repo" / program.path).read_bytes())
    return {**result, "verdict": "wrong" if difference else "correct", "detail": difference or ""}


def result_of(program, work):
    kept = work / program.name
    if not kept.exists():
        target = fresh_target(work)
        (target / "result.json").write_text(json.dumps(measure(program, target)))
        target.rename(kept)
    return json.loads((kept / "result.json").read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("quixbugs", type=Path, metavar="QUIXBUGS")
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="default: all 31")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="default: a new temporary folder")
    given = parser.parse_args()
    if not (given.quixbugs / "json_testcases").is_dir():
        parser.error(f"{given.quixbugs} is not a clone of QuixBugs: it has no json_testcases folder")
    if unknown := sorted(set(given.programs) - ARGUMENTS.keys()):
        parser.error(f"no data cases for {', '.join(unknown)}; choose among {', '.join(ARGUMENTS)}")
    work = (given.work or Path(tempfile.mkdtemp(prefix="hiro-quixbugs-"))).resolve()
    (work / "empty").mkdir(parents=True, exist_ok=True)
    print(f"Working in {work}", file=sys.stderr)
    verdicts = Counter({"correct": 0, "wrong": 0})
    for name in given.programs or ARGUMENTS:
        result = result_of(Program(name, given.quixbugs, work / "empty"), work)
        verdicts[result["verdict"]] += 1
        print(
            f"{name:27}{result['verdict']:17}attempts: {result['attempts']}  {result['detail']}", flush=True
        )
    print(", ".join(f"{number} {verdict}" for verdict, number in verdicts.items()))


if __name__ == "__main__":
    main()
