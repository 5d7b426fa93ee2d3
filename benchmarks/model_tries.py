"""How many of a real model's tries give an edit that reaches the gates, on the smallest QuixBugs programs.

    python benchmarks/model_tries.py QUIXBUGS --base-url URL --model NAME

Each program gets one attempt, through the whole loop but for the drill. The built-in search is off, so every
edit is the model's. A promoted fix is compared with the reference on fresh inputs. The work folder keeps
each program's state and result, so a run that was cut short can be resumed.
"""

import argparse
import ast
import json
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from quixbugs import commit, write_lines
from quixbugs_inputs import ARGUMENTS
from quixbugs_targets import POLICY, Program

from hiro_pipeline.git.repository import Repository
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.packets import Candidate
from hiro_pipeline.records.verdicts import PATCH_PROPOSED
from hiro_pipeline.selftest.scripted_target import ScriptedClock, ScriptedTarget, vouch_for


def size(program):
    """Without the description that follows the code."""
    return sum(len(ast.unparse(node)) for node in ast.parse(program.source()).body[:-1])


def one_attempt(program, folder, builder):
    idea, held_out = program.deal_cases()
    settings = "".join(f"builder.{key} = {json.dumps(value)}\n" for key, value in builder.items())
    commit(folder / "repo", {**program.files(), "hiro.toml": (POLICY + settings).encode()})
    write_lines(folder / "held_out.jsonl", held_out)
    clock = ScriptedClock()
    project = Project(Repository(folder / "repo"), folder / "state", clock=clock, say=say)
    target = ScriptedTarget(project, clock)
    with Workspace.of(project) as workspace:
        vouch_for(workspace)
    target.submit(idea)
    while (step := target.next().step) and step.stage is not Stage.QUALIFICATION:
        target.take_steps()
        if target.idea_state(idea).round.failed:
            break
    state = target.idea_state(idea)
    digest = state.round.failed[0].candidate if state.round.failed else state.progress.candidate
    tries = [describe(made) for made in project.packets.read(digest, Candidate).tries]
    if state.state is not State.IMPLEMENTED:
        return {"verdict": "not promoted", "tries": tries}
    difference = program.disagreement((folder / "repo" / program.path).read_bytes())
    return {"verdict": "promoted and wrong" if difference else "promoted and right", "tries": tries}


def describe(made):
    last = made.gates[-1]
    if last.name == PATCH_PROPOSED:
        ending = str(made.proposal.obstacle)
    else:
        ending = f"stopped by {last.name}" if any(gate.blocks for gate in made.gates) else "frozen"
    return {"reached": last.name != PATCH_PROPOSED, "ending": ending, "seconds": round(made.seconds)}


def say(line):
    print(line, file=sys.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("quixbugs", type=Path, metavar="QUIXBUGS")
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--tries", type=int, default=30, help="in all; default: 30")
    parser.add_argument("--tries-each", type=int, default=5, help="for one program; default: 5")
    parser.add_argument("--answer-tokens", type=int, default=400, help="default: 400")
    parser.add_argument("--skip", nargs="*", default=[], metavar="PROGRAM")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="default: a new temporary folder")
    given = parser.parse_args()
    if not (given.quixbugs / "json_testcases").is_dir():
        parser.error(f"{given.quixbugs} is not a clone of QuixBugs: it has no json_testcases folder")
    work = (given.work or Path(tempfile.mkdtemp(prefix="hiro-model-tries-"))).resolve()
    (work / "empty").mkdir(parents=True, exist_ok=True)
    say(f"Working in {work}")
    builder = {"kind": "model", "base_url": given.base_url, "model": given.model, "search_first": False}
    builder["answer_tokens"] = given.answer_tokens
    tries, verdicts = [], Counter({"promoted and right": 0, "promoted and wrong": 0})
    programs = [Program(name, given.quixbugs, work / "empty") for name in ARGUMENTS if name not in given.skip]
    for program in sorted(programs, key=size):
        if (left := given.tries - len(tries)) <= 0:
            break
        if not (kept := work / program.name / "result.json").exists():
            shutil.rmtree(kept.parent, ignore_errors=True)
            result = one_attempt(program, kept.parent, {**builder, "tries": min(given.tries_each, left)})
            kept.write_text(json.dumps(result))
        result = json.loads(kept.read_bytes())
        tries += result["tries"]
        verdicts[result["verdict"]] += 1
        endings = ", ".join(made["ending"] for made in result["tries"])
        print(f"{program.name:27}{result['verdict']:20}{endings}", flush=True)
    print(f"{sum(made['reached'] for made in tries)} of {len(tries)} tries reached the gates")
    print(", ".join(f"{number} {verdict}" for verdict, number in verdicts.items()))


if __name__ == "__main__":
    main()
