import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.builders.model.answers import Answer, parse_answer, write_answer
from hiro_pipeline.records.verdicts import Obstacle

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
TRICKY = [
    "@@@ end",
    "@@@ with",
    "@@@@ create a.py",
    "@@@",
    "@@@ give_up no",
    "```",
    "```python",
    "",
    "\tx = '\\n'",
]
lines = st.sampled_from(TRICKY) | st.text(st.characters(exclude_characters="\r\n"), max_size=10)
bodies = st.lists(lines, max_size=5).map(lambda middle: "\n".join(["  first", *middle, "last"]))
paths = st.sampled_from(["shop/fees.py", "docs/read me.md", "café.py"])
symbols = st.sampled_from(["late_fee", "Cart.total"])
edits = st.lists(
    st.builds(Edit, st.sampled_from([Operation.CREATE, Operation.APPEND]), paths, bodies)
    | st.builds(Edit, st.just(Operation.MODIFY), paths, bodies | st.just(""), bodies, symbols | st.just(""))
    | st.builds(Edit, st.just(Operation.INSERT_BEFORE), paths, bodies, bodies | st.just(""), symbols)
    | st.builds(Edit, st.just(Operation.REPLACE_SYMBOL), paths, bodies, st.just(""), symbols),
    min_size=1,
    max_size=3,
    unique=True,
)


@quick
@given(edits, st.sampled_from(["{}", "Here it is:\n```\n{}\n```\nDone."]), st.sampled_from(["\n", "\r\n"]))
def test_any_edits_are_read_back_as_written_whatever_markers_and_fences_they_hold(edits, chatter, line_end):
    text = chatter.format(write_answer("Why.", *edits)).replace("\n", line_end)
    assert parse_answer(text) == Answer("Why.", tuple(edits))


@quick
@given(edits, st.data())
def test_an_answer_that_stops_early_never_gives_part_of_an_edit(edits, data):
    rows = write_answer("Why.", *edits).split("\n")
    try:
        read = parse_answer("\n".join(rows[: data.draw(st.integers(1, len(rows) - 1))])).edits
    except Unusable as unusable:
        assert unusable.obstacle is Obstacle.MALFORMED_PLAN
    else:
        assert read == tuple(edits[: len(read)]) != tuple(edits)


@quick
@given(
    st.lists(lines | st.sampled_from([f"@@@ {word} a.py::f" for word in (*Operation, "show")]), max_size=8)
)
def test_any_text_gives_something_to_do_or_a_named_obstacle(rows):
    try:
        answer = parse_answer("\n".join(rows))
    except Unusable as unusable:
        assert unusable.obstacle in (Obstacle.MALFORMED_PLAN, Obstacle.EMPTY_PLAN, Obstacle.GAVE_UP)
    else:
        assert answer.edits or answer.wanted


@pytest.mark.parametrize(
    "text",
    [
        "@@@ MODIFY: `a.py::f()`\nold\n@@@ with\nnew\n@@@ END",
        "@@@modify a.py::f\n\n```python\nold\n```\n@@@with\n```python\nnew\n```\n\n@@@",
        "@@@ modify a.py::f\nold\n@@@ with\nnew\n@@@ end\n" * 3,
        "@@@ modify a.py::f\nold\n@@@ with\nnew\n@@@ give_up Not needed after all.",
    ],
)
def test_the_usual_slips_of_a_small_model_are_forgiven(text):
    assert parse_answer(text).edits == (Edit(Operation.MODIFY, "a.py", "new", "old", "f"),)


@pytest.mark.parametrize(
    ("text", "obstacle", "words"),
    [
        (" \n", Obstacle.EMPTY_PLAN, "empty"),
        ("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@", Obstacle.MALFORMED_PLAN, "held no edit"),
        ("@@@ delete a.py", Obstacle.MALFORMED_PLAN, "does not begin any of the operations"),
        ("@@@ modify a.py\nnew\n@@@ end", Obstacle.MALFORMED_PLAN, "needs the old lines"),
        ("@@@ create a.py\nold\n@@@ with\nnew\n@@@ end", Obstacle.MALFORMED_PLAN, "too many"),
        ("@@@ replace_symbol a.py\nnew\n@@@ end", Obstacle.MALFORMED_PLAN, "PATH::NAME"),
        ("@@@ append\nnew\n@@@ end", Obstacle.MALFORMED_PLAN, "needs a path"),
        ("@@@ give_up It works as documented.", Obstacle.GAVE_UP, "^It works as documented.$"),
    ],
)
def test_an_unusable_answer_is_told_what_it_lacks(text, obstacle, words):
    with pytest.raises(Unusable, match=words) as caught:
        parse_answer(text)
    assert caught.value.obstacle is obstacle
