"""The whole search, in real children."""

import codecs

import pytest

from hiro_pipeline.gates.rulings import failure_of
from hiro_pipeline.gates.statements import edit_digest
from hiro_pipeline.records.building import BuildTask, Reflection, Strategy, Try
from hiro_pipeline.records.cases import Case
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.verdicts import PATCH_PROPOSED, Judgement, Obstacle
from hiro_pipeline.sandbox.sandbox import Sandbox
from hiro_pipeline_tests.builders.attempts import Attempt

pytestmark = pytest.mark.slow

FEE = "def f(days):\n    return 500 if days >= 30 else 0\n"


def case(argument, expected):
    return Case(call="shop:f", args=[argument], expect={"equals": expected})


def incident(*replay, **more):
    return BuildTask(title="It goes wrong", replay=replay, **more)


def attempt_on(folder, source, tests=None, **builder):
    files = {"shop.py": source} | ({"tests/test_shop.py": f"from shop import f\n{tests}"} if tests else {})
    return Attempt(folder, {"kind": "templates", **builder}, files)


def after(task, proposal):
    """The task of the attempt that follows this proposal."""
    reflection = Reflection(
        attempt=1,
        stage="construction",
        failure=failure_of([Judgement.failed(proposal.summary).named(PATCH_PROPOSED)], proposal.obstacle),
        baseline_excerpt="",
        candidate_excerpt="",
        progress="",
        searched=proposal.searched,
        next_strategy=Strategy.CORRECT_EDIT,
        changed_files=(),
        patch_excerpt="",
    )
    return task.model_copy(update={"reflections": (reflection,), "strategy": Strategy.CORRECT_EDIT})


DAY_30 = incident(case(30, 0), case(31, 500))
HOPELESS = incident(case(30, "thirty days"))


def test_it_fixes_a_file_with_a_bom_crlf_and_tabs_by_one_byte(tmp_path):
    content = (
        codecs.BOM_UTF8 + "def f(days):\r\n\tfee = len('€') * 500\r\n\treturn fee * (days >= 30)".encode()
    )
    attempt = attempt_on(tmp_path, content)
    assert attempt.propose(DAY_30).summary == "`>=` becomes `>` at shop.py:3."
    assert (attempt.folder / "shop.py").read_bytes() == content.replace(b">=", b">")


def test_it_fixes_a_hang_though_other_edits_hang_too(tmp_path):
    source = (
        "def f(n):\n    size = 0\n    while n >= 0:\n        n //= 10\n        size += 1\n    return size\n"
    )
    attempt = attempt_on(tmp_path, source)
    attempt.propose(incident(case(4321, 4), case(7, 1)))
    assert attempt.changed == {"shop.py": source.replace("n >= 0", "n > 0")}


def test_it_fixes_a_crash_with_a_guard(tmp_path):
    attempt = attempt_on(tmp_path, "def f(items):\n    return max(items)\n")
    attempt.propose(incident(case([], None), case([1, 3], 3)))
    assert "    if not items:\n        return None\n" in attempt.changed["shop.py"]


def test_an_edit_that_breaks_a_test_of_the_target_is_passed_over(tmp_path):
    source = "def is_over(n):\n    return n >= 30\n\n\ndef f(days):\n    return is_over(days)\n"
    attempt = attempt_on(tmp_path, source, "import shop\ndef test_it():\n    assert shop.is_over(30)\n")
    attempt.propose(incident(case(30, False), case(31, True), case(29, False)))
    assert attempt.changed == {"shop.py": source.replace("is_over(days)", "is_over(days - 1)")}


def test_a_public_case_that_passes_must_go_on_passing_and_one_that_fails_need_not_be_mended(tmp_path):
    attempt = attempt_on(tmp_path, "def f(n):\n    return n + 2\n")
    attempt.propose(incident(case(3, 6), public=[case(2, 4), case(9, "another bug")]))
    assert attempt.changed == {"shop.py": "def f(n):\n    return n * 2\n"}


def test_edits_that_have_failed_are_not_offered_again(tmp_path):
    def meaning(source):
        return edit_digest([FileChange("shop.py", FEE.encode(), source.encode())])

    attempt = attempt_on(tmp_path, FEE)
    spent, tried = FEE.replace(">=", ">"), FEE.replace("30", "31")
    attempt.tries = (Try(proposal={"summary": "An earlier try"}, meaning=meaning(tried)),)
    attempt.propose(DAY_30.model_copy(update={"spent_meanings": {meaning(f"# Reworded\n{spent}")}}))
    assert attempt.changed["shop.py"] not in (spent, tried)


def test_a_fruitless_search_is_not_run_twice(tmp_path, monkeypatch):
    attempt = attempt_on(tmp_path, FEE)
    first = attempt.propose(HOPELESS)
    assert (first.obstacle, attempt.changed) == (Obstacle.GAVE_UP, {})
    assert first.summary.startswith("the built-in search found no fix among")

    monkeypatch.delattr(Sandbox, "run_folder")
    second = attempt.propose(after(HOPELESS, first))
    assert second.obstacle is Obstacle.GAVE_UP
    assert second.summary == f"nothing has changed since attempt 1, when {first.summary}"


def test_it_searches_again_once_the_code_or_the_cases_change(tmp_path):
    attempt = attempt_on(tmp_path / "before", "def f(days):\n    return True\n")
    gave_up = attempt.propose(HOPELESS)
    assert gave_up.obstacle is Obstacle.GAVE_UP
    assert attempt.propose(after(incident(case(30, False)), gave_up)).obstacle is None

    moved = attempt_on(tmp_path / "after", "def f(days):\n    return 'thirty days' if days > 30 else ''\n")
    assert moved.propose(after(HOPELESS, gave_up)).obstacle is None


def test_it_says_when_its_time_ran_out(tmp_path):
    proposal = attempt_on(tmp_path, FEE, timeout_seconds=0.001).propose(DAY_30)
    assert proposal.obstacle is Obstacle.BUILDER_TIMEOUT
    assert "builder.timeout_seconds" in proposal.summary


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (incident(), "needs a replay"),
        (incident(case(30, 0), repair=True), "cannot write a builder kit"),
        (incident(Case(call="math:floor", args=[1.5], expect={"equals": 2})), "a line that may be edited"),
    ],
)
def test_it_gives_up_with_a_reason_where_it_has_nothing_to_search(tmp_path, task, reason):
    attempt = attempt_on(tmp_path, FEE)
    proposal = attempt.propose(task)
    assert (proposal.obstacle, attempt.changed) == (Obstacle.GAVE_UP, {})
    assert reason in proposal.summary
