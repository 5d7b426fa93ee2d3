"""What working on several ideas at once saves, with real processes and the real clock.

python -m benchmarks.in_flight canaries     the waiting that six one-minute canaries add to a run
python -m benchmarks.in_flight approvals    approving five ideas, against one, on a branch that has moved
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from hiro_pipeline.lifecycle.events import State
from hiro_pipeline_tests.defs.kills import target_with_fixes
from hiro_pipeline_tests.targets import Target

SLOW_TEST = "import time\n\n\ndef test_work():\n    while time.process_time() < 4:\n        pass\n"


def timed(target: Target, number: int, *arguments: str) -> tuple[float, float]:
    """The seconds by the clock, and those of CPU."""
    before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = target.hiro(*arguments)
    assert all(target.idea(f"part-{n}").state is State.IMPLEMENTED for n in range(number)), run.stderr
    return time.perf_counter() - before[0], sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before[1]


def canaries(folder: Path) -> None:
    runs = [target_with_fixes(folder / str(wait), 6, canary={"minutes": [0, wait]}) for wait in (0, 1)]
    without, with_waits = (timed(target, 6, "run")[0] for target in runs)
    print(f"{without:.0f} s without, {with_waits:.0f} s with: {(with_waits - without) / 60:.1f} minutes more")


def approvals(folder: Path) -> None:
    costs = []
    for number in (1, 5):
        target = target_with_fixes(folder / str(number), number, promotion={"mode": "approve"})
        target.commit({"tests/test_work.py": SLOW_TEST})
        target.drive()
        target.commit({"README.md": "The branch has moved."})
        costs.append(timed(target, number, "approve", "--all"))
    for unit, one, five in zip(("s", "CPU s"), *costs, strict=True):
        print(f"one: {one:.0f} {unit}; five: {five:.0f} {unit}; {five / one:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["canaries", "approvals"])
    with tempfile.TemporaryDirectory() as folder:
        {"canaries": canaries, "approvals": approvals}[parser.parse_args().what](Path(folder))


if __name__ == "__main__":
    main()
