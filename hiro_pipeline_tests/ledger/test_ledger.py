import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import pytest

from hiro_pipeline.intake.submit import submit
from hiro_pipeline.ledger.audit import audit
from hiro_pipeline.lifecycle import events as ev
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.errors import InputError, NotAllowed, RetryLater, Tampering
from hiro_pipeline.records.ideas import Idea, Submission
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline.reporting.news import News
from hiro_pipeline.reporting.status import status_of
from hiro_pipeline.steps import actions
from hiro_pipeline.steps.damage import accept_damage
from hiro_pipeline_tests.targets import FEE, Target, case


def alter(target, statement):
    with duckdb.connect(target.project.ledger.path) as connection:
        connection.execute(statement)


def faults(target):
    return audit(target.project.ledger, target.project.packets).faults


def test_ideas_are_ranked_by_lane_then_priority_then_weight_then_age(target):
    target.submit(id="old", title="Old")
    target.submit(id="grave", title="Grave", severity="critical")
    target.submit(id="chosen", title="Chosen", severity="low")
    target.submit(id="new", title="New")
    target.submit(id="once", title="Once", severity="high", replay=[case("fee", 1, 1)])
    for title in ("Twice", "The same incident under another title"):
        target.submit(id="twice", title=title, replay=[case("fee", 2, 1)])
    actions.prioritize(target.project, "chosen", 1)

    lines = listing(target.project)

    assert [line.id for line in lines] == ["twice", "once", "chosen", "grave", "old", "new"]
    assert lines[0].occurrences == 2


def test_ids_are_made_safe_and_kept_apart(target):
    ideas = [Idea(id="a/../b", title="One"), Idea(id="Fee", title="Two"), Idea(id="fee", title="Three")]
    arrivals = submit(Workspace.of(target.project), [Submission(idea=idea) for idea in ideas])
    assert [arrival.id for arrival in arrivals] == ["a-b", "Fee", "fee-2"]


def test_a_refused_event_undoes_its_whole_transaction(target):
    target.submit(**FEE)
    with pytest.raises(NotAllowed, match="is waiting"):
        target.project.ledger.append(ev.Prioritized(idea_id="fee", priority=3), ev.Approved(idea_id="fee"))
    assert (target.idea().place.priority, len(target.events()), faults(target)) == (0, 1, [])


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        (
            "UPDATE events SET body = replace(body, '7', '8') WHERE seq = 2",
            "event 2 (prioritized) was altered",
        ),
        ("UPDATE events SET at_ms = 0 WHERE seq = 1", "event 1 (submitted) was altered"),
        ("DELETE FROM events WHERE seq = 2", "event 2 is missing"),
        ("DELETE FROM events WHERE seq = 3", "last event, 3, is missing"),
        ("UPDATE ideas SET state = 'implemented'", "summary of the idea fee was altered"),
        ("DELETE FROM ideas", "summary of the idea fee was altered"),
        ("UPDATE pipeline SET standing = '{}'", "summary of the pipeline was altered"),
    ],
)
def test_an_altered_row_is_named(target, statement, named):
    target.submit(**FEE)
    actions.prioritize(target.project, "fee", 7)
    actions.pause(target.project)
    alter(target, statement)
    assert named in faults(target)[0]


def test_summaries_can_be_rebuilt_but_events_cannot(target):
    target.submit(**FEE)
    before = target.idea()
    alter(target, "UPDATE ideas SET standing = '{}'")
    with pytest.raises(Tampering):
        target.idea()

    accept_damage(target.project)
    assert (target.idea(), faults(target)) == (before, [])

    alter(target, "UPDATE events SET kind = 'paused'")
    with pytest.raises(NotAllowed, match="backup"):
        accept_damage(target.project)


def test_a_ledger_from_a_later_release_is_left_alone(target):
    target.submit(**FEE)
    alter(target, "UPDATE meta SET format_version = 99")
    with pytest.raises(InputError, match="upgrade"):
        target.idea()
    with pytest.raises(InputError, match="upgrade"):
        News(target.project).tell()


def test_writers_at_once_lose_nothing(target):
    def write(writer):
        own = Target(replace(target.project))
        return [own.submit(title=f"Idea {writer} {number}") for number in range(4)]

    with ThreadPoolExecutor(4) as pool:
        written = {name for names in pool.map(write, range(4)) for name in names}

    assert {line.id for line in listing(target.project)} == written
    assert (len(written), faults(target)) == (16, [])


@contextmanager
def notebook_on(target, read_only):
    script = f"import duckdb, sys; held = duckdb.connect(sys.argv[1], {read_only}); print(); sys.stdin.read()"
    command = [sys.executable, "-uc", script, target.project.ledger.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as notebook:
        notebook.stdout.readline()
        yield f"PID {notebook.pid}"


@pytest.mark.slow
def test_a_notebook_that_holds_the_ledger_is_named(target):
    target.submit(**FEE)
    with notebook_on(target, read_only=False) as name, pytest.raises(RetryLater, match=name):
        target.idea()
    assert target.idea().state is State.WAITING


def test_a_notebook_that_only_reads_is_named_in_the_status_and_the_news(target):
    target.submit(**FEE)
    said = []
    news = News(replace(target.project, say=said.append))
    with notebook_on(target, read_only=True) as name:
        assert name in status_of(target.project).supervisor.interruption.cause
        news.tell()
        news.tell()
    news.tell()

    assert status_of(target.project).supervisor.interruption is None
    assert name in said[0]
    assert said[1:] == ["No longer held up"]


def test_two_repositories_never_share_a_ledger(target, tmp_path):
    other = Target.create(tmp_path / "other")
    first, second = Project.at(target.root / "tests"), Project.at(other.root)
    assert first.home == tmp_path / "state"
    assert second.home != first.home
    assert Project.at(other.root).home == second.home
