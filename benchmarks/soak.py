"""Leave `hiro up` alone with a mixed queue, and watch its memory.

python -m benchmarks.soak --minutes 30
"""

import argparse
import json
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from hiro_pipeline.reporting.status import status_of
from hiro_pipeline_tests.defs.kills import free_port, is_drained, started, strays
from hiro_pipeline_tests.targets import SHOP, Target, case, patch_of

KINDS = 6


def idea(number: int) -> dict[str, object]:
    part = f"part_{number}"

    def replay(days: int, fee: int) -> list[dict[str, object]]:
        return [{**case("fee", days, fee), "call": f"{part}:fee"}]

    kinds: dict[str, dict[str, object]] = {
        "found": {"replay": replay(30, 0), "peers": replay(31, 5)},
        "supplied": {"replay": replay(30, 0), "patch": patch_of(">=", ">", f"{part}.py")},
        "disproven": {"replay": replay(3, 0)},
        "hazard": {"patch": patch_of("sum(", "__import__('pytest') and sum(", f"{part}.py")},
        "untested": {"patch": patch_of(">=", ">", f"{part}.py")},
        "vague": {"body": "Something is off."},
    }
    kind = list(kinds)[number % KINDS]
    return {"id": f"{kind}-{number}", "title": f"Part {number} is wrong", **kinds[kind]}


def resident_megabytes(launcher: psutil.Process) -> float:
    """Of the processes that stay: the launcher, the code server, the UI and the daemon."""
    total = 0
    for process in (launcher, *launcher.children()):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--ideas", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = {f"part_{number}.py": SHOP for number in range(options.ideas)}
        timers = {"canary": {"minutes": [0, 0.05]}, "supervisor": {"cooldown_minutes": 0.02}}
        target = Target.create(Path(folder), files, target={"editable": ["*.py"]}, **timers)
        (ideas := Path(folder, "ideas.json")).write_text(json.dumps(list(map(idea, range(options.ideas)))))
        assert target.hiro("import", ideas).returncode == 0
        with started(target, "up", "--port", free_port()) as up:
            minute = 0
            while (minute := minute + 1) <= options.minutes or not is_drained(target):
                time.sleep(60)
                print(
                    f"{minute:3} min  {resident_megabytes(up):5.0f} MB  {status_of(target.project).counts}",
                    flush=True,
                )
            up.terminate()
            assert up.wait(60) == 0
        assert target.hiro("verify").returncode == 0 and not strays(target)
        print(status_of(target.project).funnel.model_dump_json(indent=1))


if __name__ == "__main__":
    main()
