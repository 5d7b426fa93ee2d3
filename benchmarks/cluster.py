"""How much sooner two workers measure a suite that is bound by waiting, as model-backed cases are.

    python -m benchmarks.cluster [--cases 40] [--wait 0.5]

Redis and the workers are started on this machine's loopback, as in the tests.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from hiro_pipeline.gates.cases.gates import CaseSuites
from hiro_pipeline.records.cases import Case, Suites
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.sandbox.cluster import REDIS
from hiro_pipeline_tests.cluster.machines import redis_server, remote, what_is_missing, workers
from hiro_pipeline_tests.runners import make_runner, make_tree

SHOP = b"import time\n\n\ndef ask(seconds):\n    time.sleep(seconds)\n    return 'yes'\n"


def measure(runner, base, suites):
    candidate = base.changed([FileChange("shop.py", SHOP, SHOP + b"# changed\n")])
    started = time.perf_counter()
    measuring = CaseSuites(runner, base, candidate, suites)
    verdicts = [
        (suite, measure, one.outcome)
        for suite in ("public", "held_out")
        for measure, one in measuring.limits(suite).items()
    ]
    return time.perf_counter() - started, verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--wait", type=float, default=0.5, help="seconds that each call takes")
    given = parser.parse_args()
    if missing := what_is_missing():
        sys.exit(f"this needs {missing}")

    suites = Suites(public=[Case(call="shop:ask", args=[given.wait], expect={"equals": "yes"})] * given.cases)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        base, runner = make_tree(folder / "base", {"shop.py": SHOP}), make_runner(folder / "base")
        seconds, local_verdicts = measure(runner, base, suites)
        print(f"no cluster: {seconds:.1f} s", flush=True)
        os.environ[REDIS] = stack.enter_context(redis_server())
        times = []
        for count, host in enumerate(("north", "south"), start=1):
            stack.enter_context(workers([host], folder))
            cluster = remote(runner)
            # Untimed, so that what the coordinator and each worker load for their first order is left out.
            cluster.cases_in_turn([base, base], suites.public[:count])
            seconds, verdicts = measure(cluster, base, suites)
            times.append(seconds)
            likeness = "the same verdicts" if verdicts == local_verdicts else f"OTHER VERDICTS: {verdicts}"
            print(f"workers: {count}, {seconds:.1f} s, {likeness}", flush=True)
    print(f"two workers finish {times[0] / times[1]:.2f}x sooner than one")


if __name__ == "__main__":
    main()
