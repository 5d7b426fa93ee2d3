"""Showing a waiting commit to reviewers: as a pull request, or through the operator's own command."""

from hiro_pipeline.gates.rulings import redacted
from hiro_pipeline.git import refs
from hiro_pipeline.ledger.files import write_whole
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.markup import diff_block, escaped, evidence_page, fenced
from hiro_pipeline.records.text import clip
from hiro_pipeline.records.verdicts import Outcome
from hiro_pipeline.steps.commit_message import PRIVATE_TITLE
from hiro_pipeline.steps.pull_requests import open_or_update

_BODY_CHARACTERS, _MOST_TESTS, _FORGE_LIMIT = 5000, 10, 60_000


def publish(workspace: Workspace, idea: IdeaState) -> None:
    project, promotion = workspace.project, workspace.promotion
    report_file = project.home / "published" / f"{idea.id}.md"
    page = workspace.secrets.mask(_page(workspace, idea, with_diff=not promotion.forge))
    write_whole(report_file, (page[:_FORGE_LIMIT] if promotion.forge else page).encode())
    if promotion.forge:
        open_or_update(workspace, idea, report_file)
    # A command is recorded first: after a crash, a missing pull request is a smaller harm than a second one.
    project.ledger.append(ev.DutyDone(idea_id=idea.id, duty=ev.Duty.PUBLISH))
    if promotion.publish:
        branch = refs.approval_branch(idea.id)
        ran = workspace.run_command(
            [
                word.replace("{branch}", branch).replace("{report_file}", str(report_file))
                for word in promotion.publish
            ]
        )
        project.ledger.append(
            ev.CommandRan(idea_id=idea.id, duty=ev.Duty.PUBLISH, succeeded=ran.succeeded, output=ran.summary)
        )
        project.say(f"{idea.id}: promotion.publish {'ran' if ran.succeeded else 'failed'}: {ran.summary}")


def _page(workspace: Workspace, state: IdeaState, *, with_diff: bool) -> str:
    """What a reviewer needs first: the change, what to look at, and the test that shows it."""
    evidence, idea = workspace.project.packets.evidence(state.progress), workspace.project.idea(state)
    assert evidence.candidate
    candidate, gates = evidence.candidate, redacted(evidence.gates, private=idea.private)
    parts = [f"## {escaped(PRIVATE_TITLE if idea.private else idea.title)}"]
    if not idea.private:
        parts += [escaped(candidate.summary), f"Closes {idea.closes}" if idea.closes else ""]
    parts += [f"**Look at this:** {escaped(gate.reason)}" for gate in gates if gate.holds]
    if not idea.private:
        tests = "\n".join(candidate.proof.contract[:_MOST_TESTS])
        parts.append(tests and f"The tests that show it:\n\n{fenced(tests, 'text')}")
        # In a fence, a report cannot mention people, close issues or pose as evidence.
        parts.append(
            idea.body.strip()
            and f"The report:\n\n{fenced(clip(idea.body.strip(), _BODY_CHARACTERS), 'text')}"
        )
    parts.append(
        evidence_page("Evidence", (gate for gate in gates if gate.outcome is not Outcome.NOT_CONFIGURED))
    )
    return "\n\n".join(filter(None, [*parts, diff_block(candidate.diff) if with_diff else ""]))
