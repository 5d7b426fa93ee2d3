"""Binding a qualification to the target's revision, its policy and the pipeline's own code."""

import sys
import sysconfig
from contextlib import suppress
from importlib.metadata import version

from hiro_pipeline.git import refs
from hiro_pipeline.lifecycle.events import QualificationRecorded
from hiro_pipeline.lifecycle.steps import Stage, Step
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import HiroError, InputError, RetryLater, Tampering
from hiro_pipeline.records.packets import TARGET_CHECKS, Finding, Qualification
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.text import count, name_some
from hiro_pipeline.sandbox.runs import Selection
from hiro_pipeline.steps.interruptions import record_interruption, recording_interruptions
from hiro_pipeline.steps.situation import installed_in, survey
from hiro_pipeline.steps.staleness import notice_merges

_STEP = Step(Stage.QUALIFICATION)
_DEPENDENCIES = ("duckdb", "gitpython", "httpx", "jinja2", "pathspec", "psutil", "pydantic")


def check_target(workspace: Workspace) -> tuple[Finding, ...]:
    answers = zip(
        TARGET_CHECKS,
        (_suites_load(workspace), _tests_collect(workspace), _can_offer(workspace)),
        strict=True,
    )
    return tuple(Finding(name=name, passed=passed, detail=detail) for name, (passed, detail) in answers)


def _suites_load(workspace: Workspace) -> tuple[bool, str]:
    try:
        suites = {"public": workspace.suites.public, "held-out": workspace.suites.held_out}
    except InputError as fault:
        return False, str(fault)
    sizes = [count(len(cases), f"{kind} case") for kind, cases in suites.items() if cases is not None]
    return True, " and ".join(sizes) or "there are no case suites"


def _tests_collect(workspace: Workspace) -> tuple[bool, str]:
    """The run also proves that the target's modules come from the tree under test."""
    policy = workspace.policy
    is_untested = workspace.is_untested
    suites = [] if is_untested else [policy.regression]
    for arguments in suites + [policy.suites.security] * bool(policy.suites.security):
        run = workspace.runner.tests(workspace.base, Selection(arguments, only=()))
        if broken := run.having("failed"):
            cause = f"{name_some(test.id for test in broken)} cannot be collected: {broken[0].errors[0]}"
            return False, f"{cause}; `hiro doctor` looks for the remedy"
        if run.fault:
            return False, run.fault
    detail = "there are no tests yet" if is_untested else "the tests collect, and import the tree under test"
    return True, detail


def _can_offer(workspace: Workspace) -> tuple[bool, str]:
    """Found out now, and not at the end of the first canary."""
    if workspace.policy.promotion.mode == "auto":
        return True, "patches land without a branch of their own"
    obstacle = refs.why_no_offers(workspace.repository)
    return obstacle is None, obstacle or "patches can wait on branches named hiro/<id>"


def qualify(project: Project, *, fresh: bool = False) -> Qualification:
    """The packet for the target as it stands. `fault_in` tells whether it opens the pipeline."""
    with project.work_lock.held(), recording_interruptions(project, _STEP):
        workspace = Workspace.of(project)
        packet = _packet(workspace, None if fresh else latest_qualification(project))
        if fault := fault_in(packet):
            record_interruption(project, _STEP, fault)
        return packet


def fault_in(packet: Qualification) -> HiroError | None:
    if packet.qualified:
        return None
    is_the_targets = not all(check.passed for check in packet.checks)
    return (InputError if is_the_targets else RetryLater)(f"the qualification failed: {packet.verdict}")


def latest_qualification(project: Project) -> Qualification | None:
    with project.ledger.reading() as ledger:
        recorded = ledger.pipeline().qualification
    with suppress(Tampering):
        return project.packets.read(recorded.packet, Qualification) if recorded else None
    return None


def _packet(workspace: Workspace, earlier: Qualification | None) -> Qualification:
    project, basis = workspace.project, workspace.basis
    with workspace:
        exercised, sandbox = exercised_by(workspace), workspace.runner.sandbox
        drill = earlier.drill if earlier else None
        drill = drill if drill and drill.passed and drill.exercised == exercised else None
        if earlier and drill and survey(project).unqualified is None:
            return earlier
        project.say(f"Qualify {workspace.branch} at {workspace.head[:10]}")
        checks = check_target(workspace)
    if drill is None and all(check.passed for check in checks):
        # Imported here, because most qualifications reuse the drill and need no model client.
        from hiro_pipeline.selftest.drill import run_drill

        drill = run_drill(project, sandbox, workspace.policy.qualification.cycles, exercised)
    packet = Qualification(
        basis=basis,
        checks=checks,
        drill=drill,
        installed=installed_in([*sandbox.interpreter.folders, sysconfig.get_path("purelib")]),
        finished_at=project.clock(),
        isolation=sandbox.isolation,
    )
    notice_merges(workspace)
    digest = project.packets.freeze(packet)
    project.ledger.append(QualificationRecorded(packet=digest, basis=basis, qualified=packet.qualified))
    return packet


def exercised_by(workspace: Workspace) -> str:
    """The drill brings a policy of its own. Of the target's it takes only what is named here."""
    basis, sandbox = workspace.basis, workspace.runner.sandbox
    target = [sandbox.interpreter.digest(), sandbox.isolation, str(workspace.policy.qualification.cycles)]
    return sha256(" ".join([basis.pipeline_code, sys.version, *map(version, _DEPENDENCIES), *target]))
