"""What each view of the review page costs with 10,000 ideas, against 1,000.

python -m benchmarks.review_page
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx

from hiro_pipeline.intake.submit import submit
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.ideas import Idea, Submission
from hiro_pipeline.records.verdicts import Category
from hiro_pipeline_tests.reporting.nights import copy_of, five_outcomes
from hiro_pipeline_tests.reporting.serving import TOKEN, serving
from hiro_pipeline_tests.targets import Target

VIEWS = ("", "/ideas", "/ideas?q=number+7", "/ideas/cents", "/health")
ENDINGS = (
    {"state": State.REJECTED, "category": Category.OPERATOR_REJECTION},
    {"state": State.ARTIFACT_BLOCKED, "category": Category.CONSTRUCTION_FAILURE},
)
REPEATS = 9


def fill(target: Target, ideas: int) -> None:
    """A third are rejected, a third blocked, and a third stay in line."""
    numbers = range(ideas)
    reports = (Idea(id=f"idea-{n}", title=f"Idea number {n}", body="Some words. " * 20) for n in numbers)
    submit(Workspace.of(target.project), [Submission(idea=idea) for idea in reports])
    endings = (
        ev.IdeaEnded(idea_id=f"idea-{n}", reason="No.", **ENDINGS[n % 3]) for n in numbers if n % 3 < 2
    )
    target.project.ledger.append(*endings)


def cost(client: httpx.Client, address: str) -> tuple[float, int]:
    """The server is a thread of this process, so the CPU seconds are its own and the client's."""
    started = time.process_time()
    page = client.get(address).raise_for_status().content
    return time.process_time() - started, len(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ideas", type=int, default=10_000)
    ideas = parser.parse_args().ideas
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        night, addresses = five_outcomes(folder / "night"), []
        for size in (ideas // 10, ideas):
            fill(target := copy_of(night, folder / str(size)), size)
            addresses.append(stack.enter_context(serving(target.project)))
        headers = {"Authorization": f"token {TOKEN}"}
        client = stack.enter_context(httpx.Client(headers=headers, trust_env=False, timeout=60))
        print(f"CPU seconds and size with {ideas:,} ideas, against a tenth; the least of {REPEATS}")
        for view in VIEWS:
            runs = [[cost(client, address + view) for address in addresses] for _ in range(REPEATS)]
            (small, few), (large, many) = map(min, zip(*runs, strict=True))
            print(
                f"{'/hiro' + view:24} {large:.3f} s against {small:.3f} s ({large / small:.1f}x), "
                f"{many // 1000} kB against {few // 1000} kB"
            )


if __name__ == "__main__":
    main()
