"""Looking for ideas on the branch head. It goes on while the pipeline is paused or unqualified."""

from hiro_pipeline.intake.discovery import discover
from hiro_pipeline.stages.bench import bench_at, ensure_ready
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.reports import Arrival
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.submit import submit


def discover_ideas(harness: Harness) -> list[Arrival]:
    # Under the lock, since it runs the target's code, and would disturb a timing that is being taken.
    with harness.work_lock.held():
        site = Site.of(harness)
        ensure_ready(site)
        with bench_at(site) as bench:
            found = discover(bench.lab, bench.base, harness.root, site.suites.public or ())
        for fault in found.faults:
            harness.say(f"Discovery: {fault}")
        return submit(site, found.submissions)
