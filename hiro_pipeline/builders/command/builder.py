"""One try: give a coding agent the task and a private repository, and see what it leaves."""

import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from hiro_pipeline.builders.command.folder import private_repository, scrub, snapshot, sweep
from hiro_pipeline.builders.command.launch import Launch, ready_launch
from hiro_pipeline.builders.command.outages import complaint_of
from hiro_pipeline.builders.interface import Builder, BuildFolder
from hiro_pipeline.builders.prompts.context import PromptContext
from hiro_pipeline.records.building import BuildTask, Exchange, Proposal
from hiro_pipeline.records.errors import RetryLater, RetryOrSetAside
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.text import clip, name_some, one_line
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline.sandbox.children import Child
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.sandbox import RunFolder

_PROMPT_BYTES = 40_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# "Try again later", and the shell's codes for a program that cannot be started.
_OUTAGE_CODES = (os.EX_TEMPFAIL, 126, 127)


class CommandBuilder(Builder):
    def __init__(self, policy: BuilderPolicy) -> None:
        self._policy = policy
        self._context: PromptContext | None = None

    def check(self, root: Path) -> str:
        return f"{ready_launch(self._policy, root).command[0]} is installed"

    def propose(self, task: BuildTask, build_folder: BuildFolder) -> Proposal:
        sandbox, folder = replace(build_folder.runner.sandbox, policy=self._policy), build_folder.folder
        launch = ready_launch(self._policy, sandbox.checkout)
        prompt = self._prompt(task, build_folder)
        for path in build_folder.carried:
            scrub(folder / path, sandbox.secrets)
        with sandbox.run_folder(Tree(folder)) as run_folder:
            before = snapshot(run_folder.tree)
            child = self._run(launch, prompt, run_folder)
            dropped = sweep(run_folder.tree, before, build_folder.runner.layout)
            after = snapshot(run_folder.tree)
            shutil.rmtree(folder)
            shutil.move(run_folder.tree, folder)
        touched = [path for path in after if after[path] != before.get(path)]
        leaks = [path for path in touched if scrub(folder / path, sandbox.secrets.credentials)]
        note = f"\n[left out of the patch: {name_some(dropped, 10)}]" if dropped else ""
        exchange = Exchange(prompt=prompt, answer=child.output + note, seconds=child.seconds)
        has_edits = after.keys() != before.keys() or bool(set(touched) - {".gitignore"})
        name = Path(launch.command[0]).name
        if child.exit_code in _OUTAGE_CODES and not has_edits:
            raise RetryLater(f"{name} {child.ending}: {_last_words(child)}")
        has_finished = _said("SUMMARY", child, prompt) or _said("GIVE_UP", child, prompt)
        if (child.exit_code or not has_finished) and (
            complaint := complaint_of(child, prompt, has_edits=has_edits)
        ):
            # One that edits each time and then complains is reaching its model, so the idea may be the cause.
            raise (RetryOrSetAside if has_edits else RetryLater)(f"{name} cannot use its model: {complaint}")
        obstacle, summary = _outcome(child, prompt, leaks, has_edits=has_edits)
        if obstacle or child.exit_code:
            # The agent's server may have gone down while it worked.
            ready_launch(self._policy, sandbox.checkout)
        return Proposal(summary=summary or task.title, obstacle=obstacle, exchanges=(exchange,))

    def _prompt(self, task: BuildTask, build_folder: BuildFolder) -> str:
        self._context = context = self._context or PromptContext.of(task, build_folder)
        sandbox = build_folder.runner.sandbox
        tests = [f"PYTHONPATH={os.pathsep.join(sandbox.import_paths)}", sandbox.interpreter.executable]
        test_command = shlex.join([*tests, "-m", "pytest", *context.policy.regression])
        return context.render(
            "agent", task, _PROMPT_BYTES, hints=context.hints(task), test_command=test_command
        )

    def _run(self, launch: Launch, prompt: str, run_folder: RunFolder) -> Child:
        (run_folder.folder / "prompt.md").write_text(prompt, encoding="utf-8")
        for path, text in launch.home_files.items():
            (run_folder.folder / "home" / path).parent.mkdir(parents=True, exist_ok=True)
            (run_folder.folder / "home" / path).write_text(text, encoding="utf-8")
        file, home = (str(run_folder.seen_as / name) for name in ("prompt.md", "home"))
        launch = launch.filled(prompt=prompt.replace("\0", ""), prompt_file=file, home=home)
        # Agents wrap what they print at 80 columns, which would cut their summary short.
        variables = {"HIRO_PROMPT_FILE": file, "COLUMNS": "400", **launch.variables, **launch.keys}
        with private_repository(run_folder.tree):
            child = run_folder.run_agent(launch.command, self._policy.timeout_seconds, variables)
        return replace(child, output=run_folder.sandbox.redact(_COLOUR.sub("", child.output)))


def _outcome(child: Child, prompt: str, leaks: list[str], *, has_edits: bool) -> tuple[Obstacle | None, str]:
    if leaks:
        return (
            Obstacle.BUILDER_FAILED,
            f"The agent wrote a secret from its environment into {name_some(leaks)}.",
        )
    if child.timed_out:
        return Obstacle.BUILDER_TIMEOUT, f"The agent {child.ending}."
    if has_edits:
        return None, _said("SUMMARY", child, prompt)
    if reason := _said("GIVE_UP", child, prompt):
        return Obstacle.GAVE_UP, reason
    if child.exit_code:
        return Obstacle.BUILDER_FAILED, f"The agent {child.ending}: {_last_words(child)}"
    return Obstacle.EMPTY_PLAN, "The agent changed nothing that a patch may hold."


def _said(label: str, child: Child, prompt: str) -> str:
    """Agents echo their prompt, so what stands in that does not count."""
    lines = re.findall(rf"^[ \t*#>]*{label}:\**(.+)", child.output, re.MULTILINE)
    return next((clip(one_line(line), 600) for line in reversed(lines) if line.strip() not in prompt), "")


def _last_words(child: Child) -> str:
    return one_line(child.output[-300:])
