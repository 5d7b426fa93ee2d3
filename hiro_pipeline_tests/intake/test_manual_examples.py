"""Every command, policy and link that the README and the manual show."""

import json
import re
import shlex
import tomllib
from itertools import takewhile
from pathlib import Path

import pytest
import typer

from hiro_pipeline.cli.main import app
from hiro_pipeline.inputs.case_files import parse_cases, read_cases
from hiro_pipeline.records.policy import Policy

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HIRO = typer.main.get_command(app)
FENCED = re.compile(r"^ *```(\w*)\n(.*?)```", re.DOTALL | re.MULTILINE)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text()) if kind == language]


def commands_in(text):
    """The words after each `hiro`, in code blocks and in backticks, up to the end of the command."""
    lines = [line for _, block in FENCED.findall(text) for line in block.replace("\\\n", " ").splitlines()]
    for line in lines + re.findall(r"`([^`]+)`", FENCED.sub("", text)):
        for rest in re.findall(r"(?:^ *|[$:&|;] |=\S* |=|/bin/)hiro (?=([a-z-].*))", line, re.DOTALL):
            words = shlex.shlex(rest, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            yield list(takewhile(lambda word: word[:1] not in "|&;<>()", words))


def unknown_words(words):
    command, unknown, takes_a_value = HIRO, [], False
    for word in words:
        options = {name: option for option in command.params for name in option.opts}
        if takes_a_value:
            takes_a_value = False
        elif re.match(r"\[?--?[A-Za-z]", word):
            name = word.strip("[]").partition("=")[0]
            unknown += [name] * (name not in {*options, "--help"})
            takes_a_value = name in options and not options[name].is_flag and "=" not in word
        elif command is HIRO and word.islower():
            unknown += [word] * (word not in HIRO.commands)
            command = HIRO.commands.get(word, HIRO)
    return unknown


def test_a_command_or_flag_that_does_not_exist_would_be_noticed():
    text = "Run `hiro lsit`.\n```sh\ncd a && hiro -C repo run --four 8h | grep --count x\n```"

    assert [unknown_words(words) for words in commands_in(text)] == [["--four"], ["lsit"]]


@every_page
def test_the_commands_and_their_flags_exist(page):
    assert not [words for words in commands_in(page.read_text()) if unknown_words(words)]


@every_page
def test_the_policies_are_valid(page):
    for example in blocks(page, "toml"):
        sections = tomllib.loads(example)
        sections["target"] = {"editable": ["src/**"], **sections.get("target", {})}
        assert Policy.model_validate_json(json.dumps(sections), strict=True)


def anchors_in(page):
    """As GitHub names the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)", FENCED.sub("", page.read_text()))
    places = [(page.parent / (path or page.name), anchor) for path, anchor in links]

    assert not [file for file, _ in places if not file.exists()]
    assert not [(file.name, anchor) for file, anchor in places if anchor and anchor not in anchors_in(file)]


def test_the_service_guide_logs_cases_like_the_one_that_it_shows(tmp_path, monkeypatch):
    guide, scope = ROOT / "docs/service.md", {}
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()

    exec(blocks(guide, "python")[0], scope)
    scope["log_miss"]("When do you open?", "9:00", "hours")

    shown = parse_cases(blocks(guide, "json")[0].encode(), guide.name)
    assert read_cases(tmp_path / "logs/misses.jsonl") == shown
