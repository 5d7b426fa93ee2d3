import json

import pytest

from hiro_pipeline.inputs.case_files import parse_cases, read_cases
from hiro_pipeline.records.errors import InputError

CASE = b'{"id": "a", "call": "shop:fee", "args": [30], "expect": {"equals": null}}\n'


def test_a_suite_saved_on_windows_is_the_same_suite():
    [case] = parse_cases(b"\xef\xbb\xbf\r\n" + CASE.replace(b"\n", b"\r\n\r\n"), "cases")

    assert (case,) == parse_cases(CASE, "cases")
    assert (case.args, case.expect.stated) == ((30,), ["equals"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CASE + CASE, "line 2: the id a is already used on line 1"),
        (CASE.replace(b"equals", b"equal"), "unknown key expect.equal; did you mean expect.equals?"),
        (CASE.replace(b'"equals": null', b""), "give one of equals"),
        (CASE.replace(b"[30]", b"30"), "args must be a list"),
        (CASE + b'{"id": "caf\xe9"}', "line 2: is not UTF-8"),
        (b"```json\n" + CASE, "remove the comment or code fence"),
        (CASE.replace(b'"equals": null', b'"matches": "a{99999999999999}"'), "line 1: holds Python or a"),
        pytest.param(
            CASE.replace(b'"id": "a"', b'"setup": "%s1"' % (b"-" * 99_000)), "too complex", id="deep"
        ),
    ],
)
def test_a_bad_case_is_named_by_line(content, message):
    with pytest.raises(InputError) as refusal:
        parse_cases(content, "cases")

    assert message in str(refusal.value)


def test_a_file_past_the_limit_is_refused_without_being_read_whole(tmp_path):
    with (tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(2**36)

    with pytest.raises(InputError, match="larger than the limit of 64 MB"):
        read_cases(tmp_path / "huge.jsonl")


def test_spellings_of_one_category_count_as_the_commonest():
    names = ["CAFÉ ", "café", "cafe\u0301", "café", "cafe"]
    lines = [json.dumps({"call": "a:b", "expect": {"equals": 1}, "category": name}) for name in names]

    cases = parse_cases("\n".join(lines).encode(), "cases")

    assert [case.category for case in cases] == ["café"] * 4 + ["cafe"]


def test_an_empty_replay_file_is_not_taken_for_no_replay(tmp_path):
    (tmp_path / "replay.jsonl").write_text("\n")

    with pytest.raises(InputError, match="holds no cases"):
        read_cases(tmp_path / "replay.jsonl")
