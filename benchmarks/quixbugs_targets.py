"""One QuixBugs program as a target, and the judgement of a version of it against the reference."""

import json
import random
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from quixbugs_inputs import ARGUMENTS

from hiro_pipeline.inputs.policy_file import parse_policy
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.interpreter import question
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.sandbox import Sandbox

FRESH_INPUTS = 300
SLOWEST_CASE_SECONDS = 0.25
# The same for every target, so that one qualification drill serves them all.
POLICY = f"""\
target = {{ editable = ["src/**"], python = {json.dumps(sys.executable)} }}
suites = {{ held_out = "../held_out.jsonl", case_timeout_seconds = 2 }}
canary = {{ minutes = [0] }}
promotion = {{ mode = "auto" }}
supervisor = {{ cooldown_minutes = 0 }}
qualification = {{ cycles = 1 }}
"""


@cache
def lab_in(folder):
    policy = parse_policy(POLICY.encode())
    return Runner(policy, Sandbox(policy.sandbox, question(Path(sys.executable)), ("src",), folder))


@dataclass(frozen=True)
class Program:
    name: str
    quixbugs: Path
    empty_folder: Path
    """Each version of the program runs in a copy of it."""

    @property
    def path(self):
        return f"src/{self.name}.py"

    def source(self, version="python_programs"):
        return (self.quixbugs / version / f"{self.name}.py").read_bytes()

    def files(self):
        # The canary wants a test of the target's own. This one tells the search nothing.
        test = f"import {self.name}\n\n\ndef test_loads():\n    assert callable({self.name}.{self.name})\n"
        return {self.path: self.source(), "tests/test_import.py": test.encode()}

    def deal_cases(self):
        """The incident and the held-out suite: the cases go in turn to replay, peers and held-out."""
        cases = self._failing_first(self._published_cases())
        idea = Idea(id=self.name, title=f"{self.name} fails", replay=cases[0::3], peers=cases[1::3])
        return idea, cases[2::3]

    def disagreement(self, source):
        """The first fresh input on which this source and the reference differ, if there is one."""
        dice = random.Random(self.name)
        calls = [self._case(ARGUMENTS[self.name](dice), 0) for _ in range(FRESH_INPUTS)]
        answers = self._run(self.source("correct_python_programs"), calls)
        cases = [
            self._case(call.args, answer.observed.value)
            for call, answer in zip(calls, answers, strict=True)
            if not answer.observed.raised
        ]
        if len(cases) < FRESH_INPUTS * 0.9:
            raise SystemExit(f"the reference {self.name} answers only {len(cases)} of the fresh inputs")
        results = zip(cases, self._run(source, cases), strict=True)
        return next(
            (f"{case.as_python()} {result.complaint}" for case, result in results if not result.held), None
        )

    def _published_cases(self):
        """Those that the reference itself passes in good time."""
        lines = (self.quixbugs / "json_testcases" / f"{self.name}.json").read_text().splitlines()
        cases = [self._case(*json.loads(line), id=number) for number, line in enumerate(lines, 1) if line]
        results = zip(cases, self._run(self.source("correct_python_programs"), cases), strict=True)
        return [case for case, result in results if result.held and result.seconds < SLOWEST_CASE_SECONDS]

    def _failing_first(self, cases):
        held = {
            case.id: result.held for case, result in zip(cases, self._run(self.source(), cases), strict=True)
        }
        return sorted(cases, key=lambda case: held[case.id])

    def _case(self, args, answer, id=""):
        expect = {"approx": answer, "tolerance": args[-1]} if self.name == "sqrt" else {"equals": answer}
        return Case(id=id, call=f"{self.name}:{self.name}", args=args, expect=expect)

    def _run(self, source, cases):
        tree = Tree(self.empty_folder, (FileChange(self.path, None, source),))
        return lab_in(self.empty_folder).cases(tree, cases).results
