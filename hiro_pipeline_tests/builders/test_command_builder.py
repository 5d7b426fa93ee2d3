import os
import re
import shlex

import psutil
import pytest
from pydantic import ValidationError

from hiro_pipeline.builders.interface import make_builder
from hiro_pipeline.inputs.policy_file import parse_policy
from hiro_pipeline.records.agents import AGENTS
from hiro_pipeline.records.building import BuildTask
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.policy import BuilderPolicy
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline.selftest.scripted_server import Reply, scripted_server
from hiro_pipeline_tests.builders.attempts import REPORT, SHOP, Attempt
from hiro_pipeline_tests.runners import needs_bubblewrap
from hiro_pipeline_tests.targets import policy_text

FIX = "sed 's/>=/>/' shop/fees.py > fixed && mv fixed shop/fees.py"


def agent(root, script, files=SHOP, **settings):
    """The script gets the prompt's file as $1, and its text as $2."""
    command = ["sh", "-c", script, "agent", "{prompt_file}", "{prompt}"]
    return Attempt(root, {"kind": "command", "command": command, **settings}, files)


def test_what_the_agent_edits_is_the_patch_and_its_output_is_kept(tmp_path):
    attempt = agent(
        tmp_path, f'cat "$1"; {FIX}; git commit -qam Fix; echo; echo "SUMMARY: Day 30 is free." >&2'
    )
    proposal = attempt.propose()
    assert (proposal.summary, proposal.obstacle) == ("Day 30 is free.", None)
    assert list(attempt.changed) == ["shop/fees.py"]
    [exchange] = proposal.exchanges
    assert REPORT.body in exchange.prompt
    assert exchange.answer.startswith(exchange.prompt)


def test_the_agent_finds_one_commit_and_no_way_back(tmp_path, monkeypatch):
    for name in ("GIT_DIR", "HIRO_HOME", "HIRO_TARGET", "DAGSTER_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "the-users"))
    script = "git log --all --format=%s; git remote; git status --short; env | grep -c the-users"
    assert agent(tmp_path, script).propose().exchanges[0].answer == "Base\n0\n"


def test_a_report_is_text_to_the_command(tmp_path):
    title = "$(touch shop/ran.py) {prompt_file} `touch shop/ran.py`"
    attempt = agent(tmp_path, 'printf %s "$2"')
    assert title in attempt.propose(BuildTask(title=title)).exchanges[0].answer
    assert attempt.changed == {}


def test_litter_is_left_out_but_a_trespass_is_left_for_the_gates(tmp_path):
    litter = "mkdir shop/__pycache__; touch shop/__pycache__/a.pyc .agent.history repro.py NOTES.md"
    script = f"{FIX}; {litter}; echo '.agent*' >> .gitignore; mkdir ops; touch ops/deploy.py conftest.py"
    attempt = agent(tmp_path, script, SHOP | {".gitignore": "*.log\n"})
    assert "repro.py" in attempt.propose().exchanges[0].answer
    assert set(attempt.changed) == {"shop/fees.py", "ops/deploy.py", "conftest.py"}


def test_an_agent_that_overstays_is_stopped_with_all_its_processes(tmp_path):
    sleep = ["sleep", f"600.{os.getpid()}"]
    proposal = agent(tmp_path, "({0} {1} &); {0} {1}".format(*sleep), timeout_seconds=3).propose()
    assert proposal.obstacle is Obstacle.BUILDER_TIMEOUT
    assert sleep not in [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]


@pytest.mark.parametrize(
    ("script", "obstacle", "words"),
    [
        ('cat "$1"', Obstacle.EMPTY_PLAN, "changed nothing"),
        ("echo 'GIVE_UP: It works as documented.'", Obstacle.GAVE_UP, "It works as documented."),
        ("echo 'out of ideas'; exit 3", Obstacle.BUILDER_FAILED, "exited with 3: out of ideas"),
        (f"{FIX}; no-such-program", None, REPORT.title),
    ],
)
def test_each_way_of_ending_is_named(tmp_path, script, obstacle, words):
    proposal = agent(tmp_path, script).propose()
    assert proposal.obstacle is obstacle
    assert words in proposal.summary


def test_a_key_reaches_the_agent_but_not_the_record_or_the_patch(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", "not-a-real-key-0123")
    attempt = agent(tmp_path, 'echo "# $AGENT_API_KEY" | tee -a shop/fees.py', api_key_env="AGENT_API_KEY")
    proposal = attempt.propose()
    assert (proposal.obstacle, proposal.exchanges[0].answer) == (
        Obstacle.BUILDER_FAILED,
        "# [AGENT_API_KEY]\n",
    )
    assert "not-a-real-key" not in f"{proposal} {attempt.changed}"


def test_an_agent_reads_the_kit_and_may_write_one_in_a_repair(tmp_path):
    repair = agent(tmp_path / "repair", "mkdir -p .hiro/builder; echo Use pence. > .hiro/builder/guidance.md")
    assert repair.propose(BuildTask(title="Builders keep failing", repair=True)).obstacle is None
    assert "Use pence." in agent(tmp_path, "true", SHOP | repair.changed).propose().exchanges[0].prompt


def test_an_agent_that_cannot_work_now_is_an_outage(tmp_path):
    with pytest.raises(RetryLater, match="no-such-agent is not installed"):
        make_builder(BuilderPolicy(kind="command", command=["no-such-agent"])).check(tmp_path)
    with pytest.raises(RetryLater, match="exited with 75: rate limited"):
        agent(tmp_path / "a", "echo rate limited; exit 75").propose()


def saying(*lines):
    return f"printf '%s\\n' {shlex.join(lines)}"


@pytest.mark.parametrize(
    "script",
    [
        saying("API Error: Request rejected (429) - wait a little") + "; exit 1",
        saying("API Error: Connection dropped (ECONNRESET).") + "; exit 1",
        saying("You've hit your limit, which resets at noon") + "; exit 1",
        saying("ERROR: Reconnecting... 5/5", "ERROR: unexpected status 401 Unauthorized") + "; exit 1",
        saying("InternalServerError: litellm.InternalServerError: Connection error.") + "; exit 1",
        saying("litellm.RateLimitError: wait", "Some advice.", "An address", "Open it? y") + "; exit 0",
        f"{FIX}; " + saying("ERROR: exceeded retry limit, last status: 429") + "; exit 1",
    ],
)
def test_a_usage_limit_or_a_lost_connection_is_an_outage_however_the_agent_exits(tmp_path, script):
    with pytest.raises(RetryLater, match="sh cannot use its model"):
        agent(tmp_path, script).propose()


@pytest.mark.parametrize(
    "script",
    [
        'grep "Error: 429" "$1"; exit 1',
        saying("I found no fault in the rate limit."),
        saying("Reading shop/quota.py", "Error: Reached max turns") + "; exit 1",
        saying("Error: 429 was seen", "GIVE_UP: The rate limit is meant."),
        saying("FAILED tests/test_a.py::test_rate_limit - ConnectionError") + "; exit 1",
        saying(
            "API Error: 429", *["It", "then", "recovered", "and", "went", "on", "for", "a", "good", "while"]
        )
        + "; exit 1",
        saying("API Error: 400 The prompt is too long") + "; exit 1",
    ],
)
def test_talk_of_limits_is_no_outage(tmp_path, script):
    task = BuildTask(title="Too eager", body="Error: 429 comes before the rate limit is reached")
    assert agent(tmp_path, script).propose(task).obstacle


def test_an_error_that_the_target_printed_is_no_outage(tmp_path):
    assert not agent(tmp_path, f"{FIX}; " + saying("Error: rate limit exceeded for bob")).propose().obstacle


@pytest.fixture
def preset(tmp_path, monkeypatch):
    """Runs a stand-in under the agent's name, and gives the arguments and variables that it got."""
    (folder := tmp_path / "bin").mkdir()
    for one in AGENTS.values():
        (folder / one.program).write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"; env\n")
        (folder / one.program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    return lambda **keys: Attempt(tmp_path, keys).propose().exchanges[0].answer.splitlines()


@needs_bubblewrap
@pytest.mark.parametrize(
    ("name", "key", "lines"),
    [
        ("claude", "ANTHROPIC_API_KEY", ["ANTHROPIC_BASE_URL={host}", "--model=small"]),
        ("codex", "CODEX_API_KEY", ["model_providers.hiro.base_url={host}/v1", "--model=small"]),
        ("aider", "OPENAI_API_KEY", ["OPENAI_API_BASE={host}/v1", "--model=openai/small"]),
        ("mini-swe-agent", "OPENAI_API_KEY", ["OPENAI_API_BASE={host}/v1", "--model=openai/small"]),
    ],
)
def test_a_preset_passes_the_server_the_model_and_the_key_as_its_agent_wants_them(
    preset, monkeypatch, name, key, lines
):
    monkeypatch.setenv("MY_KEY", "not-a-real-key-0123")
    with scripted_server(lambda request: "OK") as server:
        got = preset(agent=name, base_url=server.base_url, model="small", api_key_env="MY_KEY")
    wanted = [f"{key}=[MY_KEY]", *(line.format(host=server.base_url.removesuffix("/v1")) for line in lines)]
    assert [line for line in wanted if line not in got] == []
    assert [line for line in got if re.search(r"\{\w+\}", line)] == []


@needs_bubblewrap
def test_with_no_model_named_the_key_that_is_set_chooses_the_provider(preset, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key-0123")
    assert {"--model=openai/gpt-5", "OPENAI_API_KEY=[OPENAI_API_KEY]"} <= set(preset(agent="aider"))


def test_a_preset_says_which_key_it_lacks(preset):
    with pytest.raises(RetryLater, match="export CODEX_API_KEY"):
        preset(agent="codex")


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        ({"agent": "claude"}, ("api.anthropic.com", 443)),
        ({"agent": "codex", "model": "any"}, ("api.openai.com", 443)),
        ({"agent": "aider", "model": "openrouter/some/model"}, ("openrouter.ai", 443)),
        ({"agent": "claude", "base_url": "http://127.0.0.1:8080"}, ("127.0.0.1", 8080)),
    ],
)
def test_a_preset_opens_only_the_host_of_its_model_and_can_be_stored(settings, host):
    policy = parse_policy(
        policy_text(builder={**settings, "isolation": "auto", "mounts": ["/opt"]}).encode()
    ).builder
    assert (policy.kind, policy.reachable) == ("command", (host,))
    assert BuilderPolicy.model_validate_json(policy.model_dump_json()) == policy


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"agent": "claude", "command": ["claude"]}, "drop them"),
        ({"agent": "claude", "kind": "model"}, "drop them"),
        ({"agent": "aider", "base_url": "http://127.0.0.1:8080/v1"}, "needs model"),
        ({"agent": "aider", "model": "elsewhere/small"}, "provider is not known"),
    ],
)
def test_a_preset_that_cannot_work_is_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        BuilderPolicy(**settings)


@needs_bubblewrap
@pytest.mark.parametrize("script", ["exit 1", f"{FIX}; exit 1"])
def test_a_model_server_that_went_down_under_the_agent_is_an_outage(tmp_path, script):
    replies = iter(["OK", Reply(503, {"error": "Loading model"})])
    with (
        scripted_server(lambda request: next(replies)) as server,
        pytest.raises(RetryLater, match="not ready"),
    ):
        agent(tmp_path, script, base_url=server.base_url, model="small").propose()


def test_a_repository_or_a_link_that_the_agent_leaves_leads_nowhere(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", "not-a-real-key-0123")
    (outside := tmp_path / "outside").write_text("not-a-real-key-0123 and more")
    attempt = agent(tmp_path, f"git init -q shop/inner; ln -s {outside} shop/link.py")
    attempt.propose()
    assert not list(attempt.folder.rglob(".git"))
    assert (attempt.folder / "shop/link.py").is_symlink()
