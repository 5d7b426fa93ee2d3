"""The registry is the one place that lists the gates, and their judges see values only."""

import dis
import inspect
import json
import os
import pkgutil
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import CodeType

import pytest

from hiro_pipeline import gates
from hiro_pipeline.gates.registry import GATES, GateStage
from hiro_pipeline.gates.rulings import redacted, verdict_on
from hiro_pipeline.gates.scope import collect
from hiro_pipeline.records.privacy import WITHHELD
from hiro_pipeline.records.verdicts import Judgement

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/gates.md").read_text()
IMPURE = (
    *(f"hiro_pipeline.{name}" for name in ("sandbox", "git", "ledger", "project", "gates.context")),
    *("os", "subprocess", "time", "socket", "shutil", "tempfile"),
)
DECLARATION = """\
    Gate("no_todo", EVALUATION, HOLD, no_todo.collect,
         "The patch leaves no TODO in production code"),
"""
STORY = """
import json, os, sys
from pathlib import Path
from hiro_pipeline.gates.check import check
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline_tests.targets import FEE, Target, patch_of

target, patch = Target.create(Path(sys.argv[1])), patch_of(">= 30 else 0", "> 30 else 0  # TODO")
ruling = check(Workspace.of(target.project), Idea(**FEE), patch.encode())
target.submit(patch, **FEE)
target.drive()
target.hiro("report", "--output", sys.argv[2])
os.environ.update(target.environment)
from hiro_pipeline.definitions import defs
checks = [key.name for key in defs.resolve_asset_graph().asset_check_keys]
print(json.dumps([ruling.verdict, ruling.reason, target.idea().state, checks]))
"""


def test_the_manual_lists_the_gates_as_they_are_declared():
    rows = [f"| `{gate.name}` | {gate.stage} | {gate.description} | {gate.on_failure} |" for gate in GATES]
    table = "\n".join(["| Gate | Stage | Passes when | Otherwise |", "|---|---|---|---|", *rows])

    assert f"\n{table}\n\n" in MANUAL, f"docs/gates.md should hold:\n\n{table}"


def test_each_gate_has_a_name_of_its_own_and_stands_with_its_stage():
    stages = [gate.stage for gate in GATES]

    assert len({gate.name for gate in GATES}) == len(GATES)
    assert stages == sorted(stages, key=list(GateStage).index)


def test_the_stored_failure_of_a_removed_gate_still_blocks_and_is_withheld():
    stored = (Judgement.failed("it met a private case").named("removed"),)

    assert verdict_on(stored) == "artifact_blocked"
    assert redacted(stored, private=True)[0].reason == WITHHELD


@pytest.mark.slow
def test_the_manuals_gate_takes_two_files_to_reach_the_check_the_loop_the_graph_and_the_page(tmp_path):
    copy, page = tmp_path / "copy/hiro_pipeline", tmp_path / "page.html"
    shutil.copytree(ROOT / "hiro_pipeline", copy)
    gate = (ROOT / "docs/extending.md").read_text().partition("```python\n")[2].partition("```")[0]
    (copy / "gates/no_todo.py").write_text(gate)
    registry = copy / "gates/registry.py"
    declared = registry.read_text().replace('    Gate("tested"', f'{DECLARATION}    Gate("tested"')
    registry.write_text(declared.replace("GATES = (", "from hiro_pipeline.gates import no_todo\nGATES = ("))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(copy.parent), str(ROOT)])}

    said = subprocess.check_output(
        [sys.executable, "-c", STORY, tmp_path, page], cwd=copy.parent, env=environment
    )

    verdict, reason, state, checks = json.loads(said)
    assert DECLARATION.strip() in (ROOT / "docs/extending.md").read_text()
    assert (verdict, state) == ("needs_approval", "awaiting_approval")
    assert reason.startswith("a TODO is left in shop.py")
    assert "no_todo" in checks
    assert "The patch leaves no TODO in production code" in page.read_text()


def test_no_judge_can_reach_the_sandbox_git_the_disk_or_the_clock():
    modules = [import_module(one.name) for one in pkgutil.walk_packages(gates.__path__, f"{gates.__name__}.")]
    judges = {value for module in modules for name, value in vars(module).items() if name.startswith("judge")}

    assert len(judges) > 15
    assert {judge.__name__: found for judge in judges if (found := impurities(judge, set()))} == {}
    assert impurities(collect, set())


def impurities(thing, seen):
    """What it takes or names that can act on the machine, through every function and class of the gates."""
    home = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None) or ""
    if thing is Path or thing is open or any(f"{home}.".startswith(f"{name}.") for name in IMPURE):
        return {repr(thing)}
    if id(thing) in seen:
        return set()
    seen.add(id(thing))
    parts = [*getattr(thing, "__args__", ())]
    parts += filter(None, (getattr(thing, name, None) for name in ("__wrapped__", "fget", "func")))
    if home.startswith(gates.__name__) and inspect.isclass(thing):
        parts += [*vars(thing).values(), *inspect.get_annotations(thing).values()]
    elif home.startswith(gates.__name__) and inspect.isfunction(thing):
        scope = thing.__builtins__ | thing.__globals__
        parts += [*thing.__annotations__.values(), *(scope.get(name) for name in globals_in(thing.__code__))]
    return set().union(*(impurities(part, seen) for part in parts))


def globals_in(code):
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from globals_in(inner)
