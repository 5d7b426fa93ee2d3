"""How often the case gates err on a target whose cases are each 90 to 97% reliable.

    python -m benchmarks.noise [--trials 1000] [--seed 0]

Only the target is simulated. It has a public and a held-out suite of the same shape.
"""

import argparse
import random
from statistics import mean

from hiro_pipeline_tests.gates.noisy_target import suites_of, try_patch

SHAPES = ((4, 1), (4, 2), (4, 3), (4, 5), (5, 10), (10, 20))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dice = random.Random(options.seed)
    print("| Categories x cases | Harmless, rejected | Held | By the limits alone | Halved, caught | Calls |")
    print("|---|---|---|---|---|---|")
    for categories, size in SHAPES:
        suites = suites_of(categories, size)
        harmless, harmful = (
            [try_patch(suites, dice, harmful=harm) for _ in range(options.trials)] for harm in (False, True)
        )
        print(
            f"| {categories} x {size} | {mean(trial.rejected for trial in harmless):.1%}",
            f"| {mean(trial.held for trial in harmless):.1%}",
            f"| {mean(trial.rejected_by_the_limits_alone for trial in harmless):.1%}",
            f"| {mean(trial.rejected for trial in harmful):.1%}",
            f"| {mean(trial.calls for trial in harmless) / (2 * categories * size):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
