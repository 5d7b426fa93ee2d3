"""What the loop costs beyond the tests that it runs: from idea to promotion, and one cycle of the drill.

python -m benchmarks.overhead
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.selftest.qualify import qualify
from hiro_pipeline_tests.targets import FEE, FIX, Target

_REPEATS = 3
_COUNTING_HIRO = """
import sys
from hiro_pipeline.cli.main import main
from hiro_pipeline.sandbox import sandbox

def counted(*arguments, run_child=sandbox.run_child):
    child = run_child(*arguments)
    sys.stderr.write(f"child took {child.seconds}\\n")
    return child

sandbox.run_child = counted
main()
"""


def empty_pytest_seconds(folder: Path) -> float:
    (folder / "test_empty.py").write_text("def test_nothing():\n    pass\n")
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True, check=True)
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[2]


def idea_to_promotion(target: Target) -> tuple[float, float]:
    """The seconds of one whole `hiro run` process, and the sum of its test and case children's."""
    target.submit(FIX, **FEE)
    started, command = time.perf_counter(), [sys.executable, "-c", _COUNTING_HIRO, "-C", target.root, "run"]
    run = subprocess.run(command, env=target.environment, capture_output=True, text=True, check=True)
    whole = time.perf_counter() - started
    assert target.idea().state is State.IMPLEMENTED
    return whole, sum(map(float, re.findall(r"child took (\S+)", run.stderr)))


def drill_cycle(target: Target) -> float:
    packet = qualify(target.project)
    assert packet.qualified and packet.drill
    return packet.drill.seconds


def main() -> None:
    print("| Empty test | Drill cycle | Children | Idea to promotion |\n|---|---|---|---|")
    for _ in range(_REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            floor, target = empty_pytest_seconds(Path(folder)), Target.create(Path(folder, "shop"))
            drill, (whole, children) = drill_cycle(target), idea_to_promotion(target)
        more = f"{whole / children:.2f}x, {whole - children:.1f} s more"
        cells = f"{floor:.2f} s | {drill:.1f} s ({drill / floor:.0f}x) | {children:.1f} s | {whole:.1f} s"
        print(f"| {cells} ({more}) |", flush=True)


if __name__ == "__main__":
    main()
