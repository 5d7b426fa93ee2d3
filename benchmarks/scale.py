"""How the ledger's readers and the importer grow: a full-sized ledger against a tenth of it.

python -m benchmarks.scale --ideas 100000
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline_tests.targets import Target, case

EVENTS_AN_IDEA = 10
_TICK = """
import time, dagster as dg
from hiro_pipeline.definitions import defs
from hiro_pipeline.defs.instance import open_instance
from hiro_pipeline.defs.resources import named_target
from hiro_pipeline.project import Project
instance, seconds = open_instance(Project.at(named_target())), []
for _ in range(5):
    started = time.perf_counter()
    given = {"instance_ref": instance.get_ref(), "definitions": defs, "resources": defs.resources}
    with dg.build_sensor_context(**given) as tick:
        assert defs.resolve_sensor_def("advance").evaluate_tick(tick).run_requests
    seconds.append(time.perf_counter() - started)
print(min(seconds))
"""


def cost(target: Target, *arguments: object) -> tuple[float, float, bytes]:
    """Seconds, peak megabytes and output of one Python process."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        child = subprocess.Popen(command, env=target.environment, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, status
        assert status == 0, command
        output.seek(0)
        return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output.read()


def add_history(target: Target, ideas: int) -> None:
    """Half of the ideas end, and the other half stay in line."""
    ending = {"state": State.REJECTED, "category": Category.OPERATOR_REJECTION, "reason": "Not now."}
    for start in range(0, ideas, 500):
        events: list[ev.Event] = []
        for number in range(start, min(start + 500, ideas)):
            name = f"idea-{number}"
            events += [ev.SeenAgain(idea_id=name)] * (EVENTS_AN_IDEA - 2)
            events.append(ev.IdeaEnded(idea_id=name, **ending) if number % 2 else ev.SeenAgain(idea_id=name))
        target.project.ledger.append(*events)


def measure(folder: Path, ideas: int) -> dict[str, tuple[float, float]]:
    target, file = Target.create(folder), folder / "ideas.jsonl"
    lines = (
        json.dumps({"id": f"idea-{n}", "title": f"Idea {n}", "replay": [case("fee", n, 1)]})
        for n in range(ideas)
    )
    file.write_text("\n".join(lines))
    hiro = ("-m", "hiro_pipeline", "-C", target.root)
    imported = cost(target, *hiro, "import", file)
    add_history(target, ideas)
    target.lend_a_drill()
    status = min(cost(target, *hiro, "status") for _ in range(5))
    _, megabytes, tick = cost(target, "-c", _TICK)
    return {"import": imported[:2], "status": status[:2], "sensor tick": (float(tick), megabytes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ideas", type=int, default=100_000)
    ideas = parser.parse_args().ideas
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole = measure(Path(folder, "tenth"), ideas // 10), measure(Path(folder, "whole"), ideas)
    print(f"{ideas:,} ideas and {ideas * EVENTS_AN_IDEA:,} events, against a tenth")
    for work, (seconds, megabytes) in whole.items():
        small = tenth[work][0]
        print(
            f"{work:12} {seconds:6.2f} s against {small:5.2f} s ({seconds / small:.1f}x), {megabytes:.0f} MB"
        )


if __name__ == "__main__":
    main()
