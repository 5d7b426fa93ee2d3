"""Binding a qualification to the target's revision, its policy and the pipeline's own code."""

import sys
import sysconfig
from contextlib import suppress
from importlib.metadata import version

from hiro_pipeline.domain.errors import HiroError, InputError, Outage, Tampering
from hiro_pipeline.domain.events import QualificationRecorded
from hiro_pipeline.domain.packets import Qualification
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.steps import Stage, Step
from hiro_pipeline.qualification.target_checks import check_target
from hiro_pipeline.stages.bench import Bench, bench_at
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.installations import installed_in
from hiro_pipeline.stages.interruptions import record_interruption, recording_interruptions
from hiro_pipeline.stages.site import Site
from hiro_pipeline.stages.situation import survey
from hiro_pipeline.stages.staleness import supersede_merged

_STEP = Step(Stage.QUALIFICATION)
_DEPENDENCIES = ("duckdb", "gitpython", "httpx", "jinja2", "pathspec", "psutil", "pydantic")


def qualify(harness: Harness, *, fresh: bool = False) -> Qualification:
    """The packet for the target as it stands. `fault_in` tells whether it opens the pipeline."""
    with harness.work_lock.held(), recording_interruptions(harness, _STEP):
        site = Site.of(harness)
        packet = _packet(site, None if fresh else latest_qualification(harness))
        if fault := fault_in(packet):
            record_interruption(harness, _STEP, fault)
        return packet


def fault_in(packet: Qualification) -> HiroError | None:
    if packet.qualified:
        return None
    is_the_targets = not all(check.passed for check in packet.checks)
    return (InputError if is_the_targets else Outage)(f"the qualification failed: {packet.verdict}")


def latest_qualification(harness: Harness) -> Qualification | None:
    with harness.ledger.reading() as book:
        recorded = book.pipeline().qualification
    with suppress(Tampering):
        return harness.packets.read(recorded.packet, Qualification) if recorded else None
    return None


def _packet(site: Site, earlier: Qualification | None) -> Qualification:
    harness, basis = site.harness, site.basis
    with bench_at(site) as bench:
        exercised, sandbox = exercised_by(bench), bench.lab.sandbox
        drill = earlier.drill if earlier else None
        drill = drill if drill and drill.passed and drill.exercised == exercised else None
        if earlier and drill and survey(harness).unqualified is None:
            return earlier
        harness.say(f"Qualify {site.branch} at {site.head[:10]}")
        checks = check_target(bench)
    if drill is None and all(check.passed for check in checks):
        # Imported here, because most qualifications reuse the drill and need no model client.
        from hiro_pipeline.qualification.drill import run_drill

        drill = run_drill(harness, sandbox, site.policy.qualification.cycles, exercised)
    packet = Qualification(
        basis=basis,
        checks=checks,
        drill=drill,
        installed=installed_in([*sandbox.interpreter.folders, sysconfig.get_path("purelib")]),
        finished_at=harness.clock(),
        isolation=sandbox.isolation,
    )
    supersede_merged(site)
    digest = harness.packets.freeze(packet)
    harness.ledger.append(QualificationRecorded(packet=digest, basis=basis, qualified=packet.qualified))
    return packet


def exercised_by(bench: Bench) -> str:
    basis, sandbox = bench.site.basis, bench.lab.sandbox
    target = [basis.policy, sandbox.interpreter.digest(), sandbox.isolation]
    return sha256(" ".join([basis.pipeline_code, sys.version, *map(version, _DEPENDENCIES), *target]))
