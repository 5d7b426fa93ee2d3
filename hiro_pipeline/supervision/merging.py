"""What a second report of an incident adds to its idea."""

from collections.abc import Iterable
from dataclasses import dataclass

from hiro_pipeline.domain.cases import Case
from hiro_pipeline.domain.ideas import BODY_LIMIT, PEERS_LIMIT, Idea
from hiro_pipeline.domain.text import clip, count, folded


@dataclass(frozen=True)
class Merge:
    idea: Idea
    gained: list[str]
    left_out: list[str]


def merge(known: Idea, report: Idea) -> Merge:
    """Peers are only ever added at the end, since the ledger names a disclosed one by its place."""
    changes: dict[str, object] = {}
    gained, left_out = [], []
    new, room = new_cases(known, report.peers), PEERS_LIMIT - len(known.peers)
    if taken := new[:room]:
        changes["peers"] = (*known.peers, *taken)
        gained.append(count(len(taken), "new peer"))
    if new[room:]:
        left_out.append(f"{count(len(new[room:]), 'peer')} beyond the limit of {PEERS_LIMIT:,}")
    if report.severity.weight > known.severity.weight:
        changes["severity"] = report.severity
        gained.append(f"the severity {report.severity}")
    if report.private and not known.private:
        changes["private"] = True
        gained.append("the mark private")
    if report.body != known.body and folded(report.body) not in folded(known.body):
        if len(body := f"{known.body}\n\n{report.body}".strip()) <= BODY_LIMIT:
            changes["body"] = body
            gained.append("more text for its body")
        else:
            left_out.append(f"a body that would pass the limit of {BODY_LIMIT:,} characters")
    for key in ("mechanism", "raises"):
        first, second = getattr(known, key), getattr(report, key)
        if second and not first:
            changes[key] = second
            gained.append(f"`{key}` {clip(second, 60)}")
        elif second and second != first:
            left_out.append(f"`{key}` {clip(second, 60)}, as it has {clip(first, 60)}")
    return Merge(known.model_copy(update=changes) if changes else known, gained, left_out)


def new_cases(known: Idea, cases: Iterable[Case]) -> list[Case]:
    distinct = {_claim(case): case for case in cases}
    for case in (*known.replay, *known.peers) if distinct else ():
        distinct.pop(_claim(case), None)
    return list(distinct.values())


def voids_evidence(before: Idea, after: Idea) -> bool:
    """No gate depends on the severity, and more words take nothing from what was shown."""
    return before.model_copy(update={"severity": after.severity, "body": after.body}) != after


def _claim(case: Case) -> tuple[str, str]:
    return case.key(), case.expect.digest()
