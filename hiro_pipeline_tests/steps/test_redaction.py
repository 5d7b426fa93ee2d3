"""Secrets and private inputs, followed to every place where text leaves."""

import json
import random
import sys
from urllib.parse import quote

import duckdb
import pytest

from hiro_pipeline.gates.registry import GateStage, names_in
from hiro_pipeline.gates.rulings import redacted
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.project import Workspace
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.privacy import WITHHELD, private_inputs
from hiro_pipeline.records.redaction import Redaction, in_environment, in_file
from hiro_pipeline.records.verdicts import CAUSAL_TRIAL, Judgement, Obstacle
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FEE, SHOP, case, patch_of

SECRET = "made-up-Zq81-secret-value"
PERSON = "Made Upname 555010"
NAMES = SHOP + '\n\ndef initials(name):\n    return "".join(part[0] for part in name.split(" "))\n'
PRIVATE = {
    "id": "fee",
    "title": "Greeting 555010 crashes",
    "private": True,
    "replay": [case("initials", f" {PERSON}", "MU5")],
}
MEND = 'source = open("shop.py").read().replace(\'split(" ")\', "split()")'


def all_that_is_shown(target, tmp_path):
    target.hiro("report", "--output", tmp_path / "page.html")
    target.hiro("export", tmp_path / "export.duckdb")
    with duckdb.connect(tmp_path / "export.duckdb", read_only=True) as export:
        rows = [export.sql(f"FROM {view}").fetchall() for view in ("ideas", "attempts", "gates", "events")]
    commands = [
        ("show", "fee", "--prompts"),
        ("show", "fee", "--json"),
        ("show", "fee", "--patch"),
        ("list",),
    ]
    shown = [target.hiro(*command).stdout for command in commands]
    return "".join(
        [*shown, repr(rows), (tmp_path / "page.html").read_text(), target.git("log", "--all", "-p")]
    )


def all_that_is_stored(target):
    packets = "".join(file.read_text() for file in target.project.packets.folder.iterdir())
    return packets + "".join(event.model_dump_json() for event in target.events())


def fail_once(target):
    while not target.idea().round.failed and target.idea().state is not State.IMPLEMENTED:
        target.step()


def with_agent(make_target, script, files=None, **sections):
    """The script lies outside, since what the repository holds is no secret."""
    command = {"command": [sys.executable, str(make_target.args[0] / "agent.py")], "mounts": ["../agent.py"]}
    files = {"shop.py": NAMES, "../agent.py": script, **(files or {})}
    return make_target(files, builder={"kind": "command", "tries": 1, **command}, **sections)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f"DEBUG=1\nSTRIPE={SECRET}\n"),
        (".env.local", f'export DB="{SECRET}"  # the live one\r\n'),
        ("settings.json", json.dumps({"db": {"host": "example.invalid", "password": SECRET}})),
        ("settings.yaml", f"service:\n  apiKey: {SECRET}\n  greeting: good morning\n"),
        ("local_settings.py", f"SECRET_KEY = '{SECRET}'\nTOKEN = read_the_token()\n"),
        ("database.ini", f"[db]\nurl = postgres://shop:{SECRET}@example.invalid/shop\n"),
        (".netrc", f"machine example.invalid login shop password {SECRET}\n"),
        ("api_token", f"{SECRET}\n"),
        ("local.py", f'SECRET_KEY: str = "{SECRET}"\n'),
        ("local.yaml", f"db: {{user: shopkeeper, password: {SECRET}}}\n"),
        ("secrets.yaml", f"keys:\n  - {SECRET}\n"),
        ("settings.xml", f"<db><user>shopkeeper</user><password>{SECRET}</password></db>"),
        ("remotes.txt", f"https://{SECRET}@example.invalid/shop.git"),
    ],
)
def test_the_secret_in_a_carried_file_is_found_and_nothing_else(name, text):
    assert {secret.value for secret in in_file(name, text)} == {SECRET}


def test_the_secrets_in_an_environment_are_known_by_name_or_by_their_place_in_a_url():
    environment = {
        "CLOUD_TOKEN": "first-secret",
        "DATABASE_URL": "postgres://shop:second%2Fsecret@example.invalid/shop",
        "SSH_AUTH_SOCK": "/run/agent.sock",
        "GIT_AUTHOR_NAME": "Maintainer",
        "KEYBOARD": "international",
        "AUTH_MODE": "disabled",
        "BYPASS": "localhost",
    }
    found = {secret.value for secret in in_environment(environment, (), None)}
    assert found == {"first-secret", "second%2Fsecret", "second/secret"}


def test_a_secret_is_masked_however_it_is_escaped_or_cut_short():
    chance = random.Random(1)
    for _ in range(300):
        value = "".join(chance.choices('ABCDEFGH0123456789\\"é', k=chance.randint(12, 60)))
        cut = chance.randint(6, len(value) // 2)
        forms = [repr(value), json.dumps(value), quote(value), f"{value[:cut]}...{value[-cut:]}", value[-12:]]
        for form in forms:
            masked = Redaction({value: "x"}).mask(f"got {form} here")
            assert set(masked.removeprefix("got ").removesuffix(" here")) <= set("[x].'\""), (value, form)


def test_a_password_in_any_url_is_masked_in_prose_only():
    text = "cannot reach redis://:p@ss@example.invalid:6379/0 or https://a.invalid:80/a@b, http://a:80?to=a@b"
    assert Redaction().prose(text) == text.replace("p@ss", "[password]")
    assert Redaction().mask(text) == text


def test_a_carried_secret_reaches_no_summary(make_target, tmp_path):
    test = "from shop import fee\n\n\ndef test_fee():\n    assert fee(31) == 5, open('.env').read()\n"
    target = make_target({".gitignore": ".env", "tests/test_fee.py": test}, target={"carry": [".env"]})
    write_files(target.root, {".env": f"DB={SECRET}\n"})
    write_files(tmp_path, {"fix.patch": patch_of(">= 30", "> 40").encode(), "idea.json": json.dumps(FEE)})

    checked = target.hiro(
        "check", "--patch", tmp_path / "fix.patch", "--incident", tmp_path / "idea.json", "--json"
    )

    assert "DB=[DB]" in checked.stdout
    assert SECRET not in checked.stdout + checked.stderr


def test_no_secret_is_stored_or_shown_whoever_writes_it(make_target, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_URL", url := f"https://shop:{SECRET}@example.invalid")
    agent = f"print(open('.env').read()); {MEND}; open('shop.py', 'w').write(source)"
    sections = {
        "target": {"carry": [".env"]},
        "promotion": {"after": ["sh", "-c", "echo $SHOP_URL; cat .env"]},
    }
    target = with_agent(make_target, agent, {".gitignore": ".env"}, **sections)
    write_files(target.root, {".env": f"DB_PASSWORD=other-{SECRET[::-1]}\n"})
    target.submit(**PRIVATE | {"private": False, "body": f"It fails against {url}"})

    target.drive()

    assert target.idea().state is State.IMPLEMENTED
    text = all_that_is_shown(target, tmp_path) + all_that_is_stored(target)
    assert "DB_PASSWORD=[DB_PASSWORD]" in text
    assert SECRET not in text
    assert SECRET[::-1] not in text


def test_a_patch_that_holds_a_credential_becomes_no_commit(target, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", SECRET)
    target.submit(patch_of(">= 30 else 0", f"> 30 else 0  # {SECRET}"), **FEE)

    fail_once(target)

    assert (
        target.idea().round.failed[0].failure.reason == "the patch holds the value of CLOUD_TOKEN, in shop.py"
    )
    assert SECRET not in all_that_is_shown(target, tmp_path)


def test_a_credential_in_a_replay_makes_the_idea_private_whenever_it_is_known(target, tmp_path, monkeypatch):
    target.commit({"shop.py": NAMES})
    target.submit(
        patch_of('split(" ")', "split()", text=NAMES),
        **FEE | {"replay": [case("initials", f" {SECRET}", "m")]},
    )
    monkeypatch.setenv("CLOUD_TOKEN", SECRET)
    assert SECRET not in target.hiro("show", "fee").stdout

    target.drive()

    assert (target.idea().state, target.idea().private) == (State.IMPLEMENTED, True)
    assert SECRET not in all_that_is_shown(target, tmp_path)


def test_a_report_that_was_masked_is_known_when_it_comes_again(target):
    for _ in range(2):
        target.submit(**FEE, body="It fails against postgres://shop:made-up@example.invalid/shop")
    assert target.project.idea(target.idea()).body.count("It fails") == 1


def test_a_private_cases_answer_is_as_private_as_its_input():
    idea = Idea.model_validate(PRIVATE | {"title": "A", "replay": [case("name", 7, f"{PERSON} is late")]})
    assert private_inputs(idea).mask(f"{PERSON} is late") == "[private] [private] is late"


def test_a_value_that_the_branch_holds_is_no_secret(target, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "sum(prices)")
    assert "sum(prices)" not in Workspace.of(target.project).secrets.names


def test_a_carried_folder_brings_no_held_out_case_and_no_log(make_target):
    held_out = json.dumps(case("fee", 1, 0))
    sections = {"suites": {"held_out": "data/held.jsonl"}, "discovery": {"logs": ["data/*.log"]}}
    target = make_target({".gitignore": "data"}, target={"carry": ["data"]}, **sections)
    write_files(
        target.root / "data", {"held.jsonl": held_out, "copy": held_out, "a.log": "{}", "prices": "1"}
    )
    (target.root / "data/link").symlink_to("held.jsonl")

    with Workspace.of(target.project) as workspace:
        assert workspace.runner.tool(workspace.base, ["ls", "data"]).output == "prices\n"


@pytest.mark.parametrize(
    "slip",
    [
        f"source += '# As for {PERSON.upper()}'",
        "source += '# Made Upname'",
        "open('CHANGELOG.md', 'w').write('Customer 555010 is greeted.')",
        f"source += 'def broken({PERSON}'",
    ],
)
def test_a_private_input_that_a_builder_quotes_gets_nowhere(make_target, tmp_path, slip):
    target = with_agent(make_target, f"{MEND}; {slip}; open('shop.py', 'w').write(source)")
    target.commit({"CHANGELOG.md": ""})
    target.submit(**PRIVATE)

    fail_once(target)

    assert target.idea().round.failed[0].failure.obstacle is Obstacle.PRIVACY
    assert "upname" not in target.git("log", "--all", "-p").lower()


@pytest.mark.slow
def test_no_display_shows_a_private_input_whoever_quotes_it(make_target, tmp_path):
    target = with_agent(make_target, f"open('shop.py', 'a').write('# {PERSON}'); print('SUMMARY: {PERSON}')")
    target.submit(**PRIVATE)
    fail_once(target)

    assert target.hiro("reject", "fee", "--reason", f"{PERSON} has left").returncode == 0
    assert target.hiro("retry", "fee", "--note", f"Think of {PERSON}").returncode == 0

    assert "555010" not in all_that_is_shown(target, tmp_path)
    assert PERSON in target.hiro("show", "fee", "--reveal").stdout


def test_a_private_idea_lands_where_the_fix_quotes_nothing(make_target):
    target = with_agent(make_target, f"{MEND}; open('shop.py', 'w').write(source)")
    target.submit(**PRIVATE)
    target.drive()
    assert target.idea().state is State.IMPLEMENTED
    assert "555010" not in target.git("log", "--all", "-p")


def test_a_fix_that_must_name_a_private_label_is_held_and_stays_on_this_machine(make_target, tmp_path):
    labels = 'def label(status):\n    return {"paid": "Paid"}[status]\n'
    target = make_target(
        {"shop.py": SHOP + labels}, promotion={"publish": ["touch", str(tmp_path / "pushed")]}
    )
    fix = patch_of('"Paid"}', '"Paid", "refunded": "Paid back"}', text=SHOP + labels)
    target.submit(fix, **PRIVATE | {"replay": [case("label", "refunded", "Paid back")]})

    target.drive()

    assert target.idea().state is State.AWAITING_APPROVAL
    assert "refunded" not in target.hiro("show", "fee").stdout
    assert not (tmp_path / "pushed").exists()


def test_what_an_agent_says_in_an_outage_is_redacted_too(make_target):
    target = with_agent(make_target, f"print('No quota for {PERSON}'); exit(75)")
    target.submit(**PRIVATE)
    with pytest.raises(RetryLater, match=r"exited with 75.*\[private\]") as raised:
        target.drive()
    assert "555010" not in f"{raised.value} {target.pipeline().interruption}"


def test_every_gate_that_is_given_a_private_case_is_withheld():
    given = {*names_in(GateStage.CONSTRUCTION), "canary_replay", "canary_peers", CAUSAL_TRIAL} - {"privacy"}
    shown = redacted([Judgement.failed(PERSON, PERSON).named(gate) for gate in given], private=True)
    assert {(gate.reason, gate.detail) for gate in shown} == {(WITHHELD, "")}
