"""A real repository with its own state folder, driven through the real stages under a scripted clock.

A test module gets one from the `make_target` fixture.
"""

import difflib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from hiro_pipeline.git.repository import Repository, commit_as_new_repository
from hiro_pipeline.intake.submit import submit
from hiro_pipeline.lifecycle.scheduler import plan
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.ideas import Idea, Submission
from hiro_pipeline.selftest.qualify import exercised_by, qualify
from hiro_pipeline.selftest.scripted_target import ScriptedClock, vouch_for
from hiro_pipeline.steps.advance import advance
from hiro_pipeline.steps.situation import survey
from hiro_pipeline_tests.runners import BARE, write_files

SHOP = "def fee(days):\n    return 5 if days >= 30 else 0\n\n\ndef total(prices):\n    return sum(prices)\n"
FILES = {
    "shop.py": SHOP,
    "tests/test_shop.py": "from shop import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
}
SECTIONS = {
    "target": {"editable": ["shop.py"], "python": sys.executable},
    "evidence": {"variations": 0},
    "canary": {"minutes": [0]},
    "promotion": {"mode": "auto"},
    "supervisor": {"cooldown_minutes": 0},
    "qualification": {"cycles": 1},
    "sandbox": BARE,
    "builder": BARE,
}


def case(function, argument, expected):
    return {"call": f"shop:{function}", "args": [argument], "expect": {"equals": expected}}


def patch_of(old, new, path="shop.py", text=SHOP):
    before, after = text.splitlines(keepends=True), text.replace(old, new).splitlines(keepends=True)
    return "".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}"))


FEE = {"id": "fee", "title": "Day 30 is charged", "replay": [case("fee", 30, 0)]}
FIX = patch_of("days >= 30", "days > 30")


def policy_text(**sections):
    """The given keys are laid over `SECTIONS`."""
    merged = {name: SECTIONS.get(name, {}) | sections.get(name, {}) for name in SECTIONS | sections}
    return "".join(
        f"{name}.{key} = {json.dumps(value)}\n"
        for name, keys in merged.items()
        for key, value in keys.items()
    )


@dataclass
class Target:
    project: Project

    @classmethod
    def create(cls, folder, files=None, **sections):
        """`files` are laid over `FILES`. A path that starts with `../` lies outside the repository."""
        write_files(folder / "repo", {**FILES, "hiro.toml": policy_text(**sections), **(files or {})})
        commit_as_new_repository(folder / "repo", "Open the shop")
        return cls(Project(Repository(folder / "repo"), folder / "state", clock=ScriptedClock()))

    @property
    def root(self) -> Path:
        return self.project.root

    @property
    def head(self):
        return self.project.repository.head("main")

    @property
    def environment(self):
        return os.environ | {"HIRO_HOME": str(self.project.home), "HIRO_TARGET": str(self.root)}

    def git(self, *arguments):
        person = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.invalid"]
        return subprocess.check_output(["git", *person, *arguments], cwd=self.root, text=True).strip()

    def commit(self, files, message="A person's commit"):
        write_files(self.root, files)
        self.git("add", "--all", "--", *files)
        self.git("commit", "--quiet", "--no-gpg-sign", "--message", message)

    def submit(self, patch=None, **fields):
        submission = Submission(idea=Idea.model_validate(fields), patch=patch and patch.encode())
        return submit(Workspace.of(self.project), [submission])[0].id

    def idea(self, idea_id="fee"):
        with self.project.ledger.reading() as ledger:
            return ledger.idea_state(idea_id)

    def events(self, idea_id="fee"):
        with self.project.ledger.reading() as ledger:
            return [entry.event for entry in ledger.history([ledger.idea_state(idea_id)])]

    def pipeline(self):
        with self.project.ledger.reading() as ledger:
            return ledger.pipeline()

    def next(self):
        return plan(survey(self.project), self.project.clock())

    def lend_a_drill(self):
        """The drill is slow and has its own tests. With this on record, qualifying only checks the target."""
        with Workspace.of(self.project) as workspace:
            vouch_for(workspace, exercised_by(workspace))

    def step(self):
        """Take the next step, moving the clock on to when it is due."""
        planned = self.next()
        self.project.clock.now = max(self.project.clock.now, planned.due)
        if planned.step.stage is not Stage.QUALIFICATION:
            advance(self.project, planned.step)
        elif (
            earlier := self.pipeline().qualification
        ) and earlier.basis.policy == self.project.policy().digest():
            assert qualify(self.project).qualified
        else:
            self.lend_a_drill()

    def drive(self, until=None):
        """Take steps until the next is of this stage, or until all that is left is to qualify again."""
        for _ in range(200):
            facts = survey(self.project)
            step = plan(facts, self.project.clock()).step
            is_all_done = not (facts.active or facts.next_in_line) and until is None
            if step is None or step.stage is until or is_all_done:
                return
            self.step()
        raise AssertionError("the pipeline does not come to rest")

    def hiro(self, *arguments, **options):
        """The real command, in a process of its own and under the real clock."""
        command = [sys.executable, "-m", "hiro_pipeline", "-C", self.root, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=False, **options
        )

    def json(self, *arguments):
        return json.loads(self.hiro(*arguments, "--json").stdout)
