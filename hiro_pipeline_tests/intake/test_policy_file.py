import pytest

from hiro_pipeline.inputs.policy_file import parse_policy, read_policy
from hiro_pipeline.records.errors import InputError

SMALLEST = '[target]\neditable = ["src/**"]\n'


def test_a_policy_saved_on_windows_is_read():
    text = "\ufeff" + (SMALLEST + "[canary]\nminutes = [0, 0.5]\n").replace("\n", "\r\n")

    assert parse_policy(text.encode()).canary.minutes == (0, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "target.editable is required"),
        ('[target]\neditible = ["a"]', "line 2: unknown key target.editible; did you mean target.editable?"),
        (SMALLEST + "[Canary]", "line 3: unknown key Canary; did you mean canary?"),
        (SMALLEST + 'mode = "auto"', "did you mean promotion.mode?"),
        (SMALLEST + '[promotion]\nafter = "./restart now"', "line 4: promotion.after must be a list"),
        (SMALLEST + '[suites.commands]\nruff = "ruff check"', "ruff must be a list with one entry for each"),
        (SMALLEST + '[builder]\nformat = [""]', "line 4: builder.format must be a list with one entry"),
        ("[target]\neditable = ['src\\shop\\']", "line 2: target.editable must hold gitignore patterns"),
        (SMALLEST + "tests = \u201ctests\u201d", "retype the left double quotation mark"),
        (SMALLEST + '[promotion]\nmode = "yes"', "must be 'approve' or 'auto', not 'yes'"),
        (SMALLEST + '[sandbox]\nnetwork = "false"', "must be true or false, without quotes"),
        (SMALLEST + '[discovery]\ncron = "often"', "line 4: discovery.cron must be a cron expression"),
        (SMALLEST + 'tests = "../tests"', "must be a relative path inside the repository"),
        (SMALLEST + "tests = tests", "is not valid TOML: Invalid value (at line 3"),
        pytest.param(SMALLEST + "carry = " + "[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_policy_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(InputError) as refusal:
        parse_policy(text.encode())

    assert message in str(refusal.value)


def test_a_key_pasted_by_mistake_is_not_repeated():
    with pytest.raises(InputError, match="not the key") as refusal:
        parse_policy((SMALLEST + '[builder]\napi_key_env = "sk-12345678"').encode())

    assert "sk-12345678" not in str(refusal.value)


def test_a_missing_policy_points_to_init(tmp_path):
    with pytest.raises(InputError, match="hiro init"):
        read_policy(tmp_path)


def test_a_command_in_one_string_is_refused_unless_a_program_has_that_path(tmp_path):
    (tmp_path / "hiro.toml").write_text(SMALLEST + '[promotion]\nafter = ["./restart now"]')
    with pytest.raises(InputError, match=r"line 4: promotion\.after must be a list with one entry for each"):
        read_policy(tmp_path)

    (tmp_path / "restart now").touch()

    assert read_policy(tmp_path).promotion.after == ("./restart now",)
