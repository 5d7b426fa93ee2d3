"""Kill the whole process tree at random moments, and check that each restart carries on by itself.

python -m benchmarks.faults --run 160 --up 40 --batch 20
"""

import argparse
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from hiro_pipeline_tests.defs.kills import (
    finish_and_check,
    kill_once,
    target_with_a_batch,
    target_with_a_stack,
)

IDEAS_A_ROUND = 3


def survive(command: str, kills: int, dice: random.Random, make=target_with_a_stack) -> None:
    """A broken promise raises, and leaves its folder behind to be looked at."""
    places: Counter[str] = Counter()
    while places.total() < kills:
        folder = Path(tempfile.mkdtemp(prefix="hiro-faults-"))
        target = make(folder, IDEAS_A_ROUND)
        while places.total() < kills and (place := kill_once(target, command, dice)):
            places[place] += 1
        finish_and_check(target, command)
        shutil.rmtree(folder)
        print(
            f"hiro {command}: {places.total()} of {kills} kills survived; they fell in {dict(places)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=int, default=160, help="kills of `hiro run`")
    parser.add_argument("--up", type=int, default=40, help="kills of `hiro up`")
    parser.add_argument("--batch", type=int, default=20, help="kills while a batch is tested and landed")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    survive("run", options.run, dice)
    survive("up", options.up, dice)
    survive("run", options.batch, dice, target_with_a_batch)


if __name__ == "__main__":
    main()
