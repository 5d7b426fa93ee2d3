"""Gathering the facts that the scheduler decides on. It only reads."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hiro_pipeline.ledger.tables import LedgerReader
from hiro_pipeline.lifecycle.idea_state import WITH_EVIDENCE
from hiro_pipeline.lifecycle.scheduler import Facts
from hiro_pipeline.lifecycle.totals import Pipeline
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError, Tampering
from hiro_pipeline.records.packets import Basis, Qualification
from hiro_pipeline.records.record import sha256
from hiro_pipeline.steps.staleness import outdated

_CHANGED = {
    "revision": "the branch has moved",
    "policy": "the policy has changed",
    "pipeline_code": "the pipeline's own code has changed",
    "suites": "a case suite has changed",
}


def installed_in(folders: Iterable[str]) -> dict[str, str]:
    """A digest of the packages, with their versions, in each folder that holds any."""
    listings = {folder: sorted(file.name for file in Path(folder).glob("*.dist-info")) for folder in folders}
    return {folder: sha256(ascii(names)) for folder, names in listings.items() if names}


def survey(project: Project) -> Facts:
    try:
        workspace = Workspace.of(project)
        basis, builder = workspace.basis, workspace.builder.fingerprint
    except InputError as fault:
        with project.ledger.reading() as ledger:
            return Facts(
                ledger.pipeline(), tuple(ledger.active()), unqualified=str(fault), misconfigured=True
            )
    with project.ledger.reading() as ledger:
        facts = replace(facts_in(ledger, workspace), next_in_line=ledger.next_in_line(builder))
    with_evidence = (idea for idea in facts.active if idea.state in WITH_EVIDENCE)
    return replace(
        facts,
        unqualified=why_unqualified(project, facts.pipeline, basis),
        outdated=dict(outdated(workspace, with_evidence)),
    )


def facts_in(ledger: LedgerReader, workspace: Workspace) -> Facts:
    """For a step that is under way, and so was qualified."""
    return Facts(
        ledger.pipeline(),
        tuple(ledger.active()),
        head=workspace.head,
        in_flight=workspace.policy.supervisor.in_flight,
        lands_unasked=workspace.policy.promotion.mode == "auto",
    )


def why_unqualified(project: Project, pipeline: Pipeline, basis: Basis) -> str | None:
    if pipeline.qualification is None:
        return "there is no qualification yet"
    try:
        packet = project.packets.read(pipeline.qualification.packet, Qualification)
    except Tampering as fault:
        return str(fault)
    for field, change in _CHANGED.items():
        if getattr(packet.basis, field) != getattr(basis, field):
            return f"{change} since the last qualification"
    if installed_in(packet.installed) != packet.installed:
        return "the installed packages have changed since the last qualification"
    return None if packet.qualified else f"the qualification failed: {packet.verdict}"
