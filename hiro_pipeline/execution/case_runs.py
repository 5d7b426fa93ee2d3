"""Making calls in a child, and carrying on past one that takes the child down."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from hiro_pipeline.domain.cases import Call
from hiro_pipeline.domain.layout import Layout
from hiro_pipeline.domain.runs import HANG, Observation, Raised
from hiro_pipeline.execution.receipts import run_job
from hiro_pipeline.execution.sandbox import Sandbox
from hiro_pipeline.execution.trees import Tree


@dataclass(frozen=True)
class Request:
    call: Call
    times: int = 1
    sampled: bool = False
    """Unless it is, one hang ends its repeats: they could only wait as long again."""
    is_judge: bool = False
    """A judge gets only as many of the arguments as it takes."""

    def as_json(self) -> dict[str, object]:
        how = {"times": self.times, "sampled": self.sampled, "is_judge": self.is_judge}
        return {**self.call.model_dump(), **how}


@dataclass(frozen=True)
class Observations:
    by_request: list[list[Observation]]
    fault: str | None


def observe(
    sandbox: Sandbox, layout: Layout, tree: Tree, requests: Sequence[Request], *, each: float, total: float
) -> Observations:
    """`each` and `total` are the limits in seconds for one call and for all of them."""
    seen: list[list[Observation]] = [[] for _ in requests]
    deadline = time.monotonic() + total
    done = 0
    while done < len(requests):
        calls = [(index, requests[index].as_json()) for index in range(done, len(requests))]
        with sandbox.room(tree) as room:
            job = {"calls": calls, "hang_seconds": each}
            receipt = run_job(
                room, layout, ["-m", "hiro_inside.case_runner"], job, deadline - time.monotonic()
            )
        for line in receipt.lines:
            if line.index == done < len(requests) and line.observation:
                seen[done].append(line.observation)
            elif line.index == done < len(requests) and seen[done]:
                done += 1
        if done == len(requests):
            return Observations(seen, receipt.foreign_fault if receipt.is_whole else "the receipt is partial")
        name = HANG if receipt.child.timed_out else "ProcessDied"
        died = Raised(lineage=(name,), message=f"the process {receipt.child.ending}", through_production=True)
        seen[done].append(Observation(raised=died))
        done += 1
        if receipt.child.timed_out and done < len(requests):
            unreached = [[Observation(raised=died, ran=False)] for _ in requests[done:]]
            return Observations(seen[:done] + unreached, f"the cases did not finish in {total:g} s")
    return Observations(seen, None)
