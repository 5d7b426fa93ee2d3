"""What the loop costs beyond the tests that it runs: from idea to promotion, and one cycle of the drill.

python -m benchmarks.overhead
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from hiro_pipeline.domain.states import State
from hiro_pipeline.execution import sandbox
from hiro_pipeline.qualification.qualify import qualify
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline_tests.targets import FEE, FIX, Target


def empty_pytest_seconds(folder: Path) -> float:
    (folder / "test_empty.py").write_text("def test_nothing():\n    pass\n")
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True, check=True)
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[2]


def idea_to_promotion(target: Target) -> tuple[float, float]:
    """The seconds of the whole run, importing Dagster included, and the sum of its children's."""
    children, run_child = [], sandbox.run_child

    def counted(*arguments):
        children.append(run_child(*arguments))
        return children[-1]

    target.submit(FIX, **FEE)
    started = time.perf_counter()
    from hiro_pipeline.orchestration.runner import Runner

    with patch.object(sandbox, "run_child", counted):
        Runner(Harness(target.harness.repository, target.harness.home)).run()
    assert target.idea().state is State.IMPLEMENTED
    return time.perf_counter() - started, sum(child.seconds for child in children)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        floor, target = empty_pytest_seconds(Path(folder)), Target.create(Path(folder, "shop"))
        packet = qualify(target.harness)
        assert packet.qualified and packet.drill
        drill = packet.drill.seconds
        print(
            f"One drill cycle: {drill:.1f} s, against {floor:.2f} s for one empty test ({drill / floor:.0f}x)"
        )
        whole, children = idea_to_promotion(target)
        ratio = f"{whole / children:.2f}x, {whole - children:.1f} s more"
        print(f"Idea to promotion: {whole:.1f} s, against {children:.1f} s in children ({ratio})")


if __name__ == "__main__":
    main()
