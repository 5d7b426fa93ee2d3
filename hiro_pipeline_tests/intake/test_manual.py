import re
import tomllib
from pathlib import Path

import pytest

from hiro_pipeline.inputs.case_files import parse_cases
from hiro_pipeline.inputs.idea_files import read_ideas
from hiro_pipeline.records.cases import Case, Expectation
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.policy import Policy

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


def table(page, heading):
    """The second cell of each row under a heading, by the key in the first."""
    section = (DOCS / page).read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `(\w+)` \|(.*?)\|", section, re.MULTILINE))


@pytest.mark.parametrize("section", Policy.model_fields)
def test_every_key_of_the_policy_is_documented_with_its_default(section):
    fields = Policy.model_fields[section].annotation.model_fields
    documented = table("configuration.md", f"`[{section}]`")

    assert documented.keys() == fields.keys()
    for key, field in fields.items():
        if (
            not field.is_required()
            and (default := field.get_default(call_default_factory=True, validated_data={})) is not None
        ):
            stated = tomllib.loads(f"value = {documented[key].strip(' `')}")["value"]
            assert stated == (list(default) if isinstance(default, tuple) else default), key


def test_every_key_of_a_case_is_documented_and_the_examples_are_valid():
    assert table("cases.md", "Keys").keys() == Case.model_fields.keys()
    assert table("cases.md", "Expectations").keys() == Expectation.model_fields.keys()
    assert all(parse_cases(example.encode(), "cases.md") for example in examples("cases.md", "json"))


def test_every_key_of_an_idea_is_documented_and_the_examples_are_valid(tmp_path):
    assert table("ideas.md", "Keys").keys() == {*Idea.model_fields, "patch", "patch_file"}
    for example in examples("ideas.md", "json") + examples("ideas.md", "csv"):
        (tmp_path / "ideas").write_text(example)
        [submission] = read_ideas(tmp_path / "ideas")
        assert (submission.idea.id, submission.idea.severity) == ("late-fee", "high")
