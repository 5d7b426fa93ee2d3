"""Records as a person reads them in a terminal. Outside text is never taken for markup."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hiro_pipeline.records.text import clip, count, duration, printable
from hiro_pipeline.records.verdicts import GateResult, Outcome, differences_in
from hiro_pipeline.records.wording import plain, spaced

if TYPE_CHECKING:
    from hiro_pipeline.records.building import Try
    from hiro_pipeline.reporting.listing import IdeaSummary
    from hiro_pipeline.reporting.status import Status, SupervisorStatus
    from hiro_pipeline.reporting.story import Attempt, Story

_COLOURS = {
    **dict.fromkeys(("pass", "implemented", "eligible", "ok"), "green"),
    **dict.fromkeys(("fail", "error", "rejected", "rolled_back", "misconfigured", "unavailable"), "red"),
    **dict.fromkeys(
        ("held", "inconclusive", "artifact_blocked", "awaiting_approval", "needs_approval"), "yellow"
    ),
    "warning": "yellow",
    **dict.fromkeys(("not_configured", "superseded"), "dim"),
}
_COLOURS |= {plain(name): colour for name, colour in _COLOURS.items()}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_ADVICE = {
    "awaiting_approval": "fixes await approval: use the review page of `hiro up`, or `hiro approve`",
    "artifact_blocked": "blocked ideas have no usable patch yet: `hiro list` gives the next step for each",
    "rolled_back": "bugs whose fix was rolled back stay unfixed until `hiro retry`",
}
_MOST_TABULATED = 300


def show_rows(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    table, rows = Table(box=None, show_header=bool(header), pad_edge=False), list(rows)
    for number in range(len(rows[0]) if rows else 0):
        # Ids and states come first, and are no use folded.
        is_name = number < min(2, len(rows[0]) - 1)
        table.add_column(header[number] if header else "", overflow="fold", no_wrap=is_name)
    for row in rows:
        table.add_row(*(Text(printable(cell), _COLOURS.get(cell, "")) for cell in row))
    _print(table)


def show_gates(gates: Sequence[GateResult]) -> None:
    if answered := [gate for gate in gates if gate.outcome is not Outcome.NOT_CONFIGURED]:
        show_rows((spaced(gate.name), gate.label, gate.reason) for gate in answered)
    for gate in gates:
        if gate.shown_detail:
            _quote(f"{spaced(gate.name)}:\n{gate.shown_detail}")
    for number, difference in enumerate(differences_in(gates), 1):
        _heading(f"\n# Difference {number}{' (held)' * difference.holds}")
        # Neither indented nor folded, so that it can be pasted.
        _print(Text(printable(difference.as_code())), soft_wrap=True)


def show_lines(lines: Sequence["IdeaSummary"]) -> None:
    if len(lines) > _MOST_TABULATED:
        sys.stdout.writelines(
            f"{line.id}\t{plain(line.state)}\t{line.attempts}\t{line.title}\n" for line in lines
        )
    else:
        whys = ("\n".join(filter(None, (one.title, one.explanation, one.next_step))) for one in lines)
        rows = [
            (one.id, plain(one.state), str(one.attempts), why) for one, why in zip(lines, whys, strict=True)
        ]
        show_rows(rows, ("Idea", "State", "Attempts", "Title, and why"))


def show_status(status: "Status") -> None:
    supervisor, qualification, funnel = status.supervisor, status.qualification, status.funnel
    rates = [f"{plain(name)}: {rate}" for name, rate in funnel.rates.items() if rate.of]
    rows = {
        "Now": _now(supervisor),
        "Step" if supervisor.working else "Next": _next(supervisor),
        "In flight": "\n".join(map(str, supervisor.in_flight)),
        "Health watch": ", ".join(supervisor.watching),
        "Held up": supervisor.interruption.cause if supervisor.interruption else "",
        "Damaged": f"{status.damage}; mend it, and run `hiro verify` again" if status.damage else "",
        "Not published": "\n".join(f"{idea}: {fault}" for idea, fault in status.unpublished.items()),
        "Ideas": ", ".join(f"{number} {plain(state)}" for state, number in status.counts.items())
        or "none yet; add one with `hiro submit` or `hiro import`",
        "For you": "\n".join(advice for state, advice in _ADVICE.items() if state in status.counts),
        "Outcomes": _tally(status.outcome_counts),
        "Funnel": "\n".join(rates),
        "Failed attempts": _tally(funnel.obstacles),
        "Qualified": f"yes, at {qualification.revision:.10}"
        if qualification.qualified
        else f"no: {qualification.reason}",
        "Watchdog": f"{supervisor.watchdog.count} of {supervisor.watchdog.limit} failed builds in a row"
        + "; the builder is getting nowhere" * supervisor.watchdog.alarm,
        "Breaker": "open, so nothing lands" if supervisor.breaker.alarm else "closed, so fixes may land",
        "State": status.home,
    }
    show_rows(row for row in rows.items() if row[1])


def show_story(story: "Story", *, prompts: bool) -> None:
    _heading(f"{story.id}: {story.title}")
    seen = f"{story.kind}, {story.severity} severity, seen {count(story.occurrences, 'time')}"
    facts = {"State": plain(story.state), "Why": story.explanation, "Next": story.next_step, "Idea": seen}
    facts |= {"Pull request": story.pull_request or ""}
    cases = f"{count(len(story.replay), 'replay case')}, {count(story.peers, 'hidden peer')}"
    facts |= {"Cases": cases if story.replay else "", "Report": clip(story.body, 2000)}
    show_rows(
        [*((name, text) for name, text in facts.items() if text), *(("Damaged", one) for one in story.damage)]
    )
    for attempt in story.candidates:
        _show_attempt(attempt, prompts=prompts)
    _heading("\nTimeline")
    show_rows((f"{moment.at.astimezone():%Y-%m-%d %H:%M:%S}", moment.text) for moment in story.timeline)


def _show_attempt(attempt: "Attempt", *, prompts: bool) -> None:
    _heading(f"\n{attempt.heading}: {attempt.provenance}, on {attempt.base_commit:.10}")
    for number, made in enumerate(attempt.tries, 1):
        _show_try(number, made, prompts=prompts)
    show_gates(attempt.gates)
    _print(Text(f"\n{attempt.counts}.", "dim"))
    if attempt.isolation == "process":
        _print(Text("Its code ran as a plain child process, with no sandbox.", "dim"))
    for line in printable(attempt.diff).splitlines():
        _print(Text(line, _DIFF_COLOURS.get(line[:1], "")), soft_wrap=True)


def _show_try(number: int, made: "Try", *, prompts: bool) -> None:
    exchanges = made.proposal.exchanges
    sent, answered = sum(one.prompt_tokens for one in exchanges), sum(one.answer_tokens for one in exchanges)
    cost = f"{made.seconds:.1f} s" + f", {sent} tokens in, {answered} out" * bool(sent or answered)
    obstacle = made.proposal.obstacle
    stopped = "".join(
        f" [{plain(obstacle) if obstacle else f'stopped at the {spaced(gate.name)} gate'}]"
        for gate in made.gates
        if gate.blocks
    )
    _print(Text(printable(f"Try {number} ({cost}): {made.proposal.summary}{stopped}")))
    for exchange in exchanges:
        for name, text in (("Prompt", exchange.prompt), ("Answer", exchange.answer)):
            _quote(f"{name}: {text if prompts else clip(text, 240)}")


def _now(supervisor: "SupervisorStatus") -> str:
    doing = (
        f"{count(len(supervisor.in_flight), 'idea')} in flight"
        if supervisor.in_flight
        else "no idea in flight"
        if supervisor.working
        else "idle"
    )
    driver = (
        f"`{supervisor.driver}` is running"
        if supervisor.driver
        else "neither `hiro run` nor `hiro up` is running"
    )
    activity = "a step is under way" if supervisor.working else driver
    return f"{'paused' if supervisor.paused else doing}; {activity}"


def _next(supervisor: "SupervisorStatus") -> str:
    if supervisor.next_at and (wait := (supervisor.next_at - datetime.now(UTC)).total_seconds()) > 0:
        return (
            f"{supervisor.next_action}, in {duration(wait)} (at {supervisor.next_at.astimezone():%H:%M:%S})"
        )
    return supervisor.next_action


def _tally(counts: dict[str, int]) -> str:
    return "\n".join(f"{plain(name)}: {number}" for name, number in counts.items())


def _heading(text: str) -> None:
    _print(Text(printable(text), "bold"))


def _quote(text: str) -> None:
    _print(Padding.indent(Text(printable(text), "dim"), 4))


def _print(shown: Table | Text | Padding, *, soft_wrap: bool = False) -> None:
    # In a pipe, a sentence that is folded cannot be searched for.
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(shown, soft_wrap=soft_wrap)
    text = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    sys.stdout.write(text.encode(console.encoding, "replace").decode(console.encoding))
