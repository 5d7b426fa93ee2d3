"""Each installed coding agent, confined, against a scripted endpoint: to a promotion, and into outages.

    python benchmarks/agents.py [AGENT ...] [--only fix|429|401|drop] [--work FOLDER]

The agents are looked for on PATH. No provider is reached: the endpoint on loopback is the only host that is
open to them. It speaks Anthropic's Messages, OpenAI's Responses and Chat Completions.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from hiro_pipeline.git.repository import Repository, commit_as_new_repository
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.lifecycle.steps import Stage
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.agents import AGENTS
from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.packets import Candidate
from hiro_pipeline.selftest.scripted_server import Events, Reply, scripted_server
from hiro_pipeline.selftest.scripted_target import ScriptedClock, ScriptedTarget, vouch_for

SHOP = "def fee(days):\n    return 5 if days >= 30 else 0\n"
TEST = "from shop import fee\n\n\ndef test_late():\n    assert fee(31) == 5\n"
IDEA = Idea(
    id="fee", title="Day 30 is charged", replay=[{"call": "shop:fee", "args": [30], "expect": {"equals": 0}}]
)
FIX = "sed -i 's/>= 30/> 30/' shop.py"
SUMMARY = "SUMMARY: Day 30 is still on time."
POLICY = """\
target = {{ editable = ["shop.py"], python = {python} }}
builder = {{ agent = "{agent}", base_url = "{url}", model = "scripted", tries = 1, timeout_seconds = 400 }}
canary = {{ minutes = [0] }}
promotion = {{ mode = "auto" }}
"""


def named_events(*events):
    return Events(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events)


def messages(request):
    if "tool_result" in json.dumps(request["messages"]):
        block, piece, ending = (
            {"type": "text", "text": ""},
            {"type": "text_delta", "text": SUMMARY},
            "end_turn",
        )
    else:
        block, ending = {"type": "tool_use", "id": "call_1", "name": "Bash", "input": {}}, "tool_use"
        piece = {"type": "input_json_delta", "partial_json": json.dumps({"command": FIX})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return named_events(
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": piece},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": ending}, "usage": usage},
        {"type": "message_stop"},
    )


def responses(request):
    if any(item.get("type") == "function_call_output" for item in request["input"]):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SUMMARY}]}
    else:
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": FIX})
    return named_events(
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    )


def whole_file(request):
    return f"shop.py\n```python\n{SHOP.replace('>=', '>')}```\n\n{SUMMARY}\n"


def shell_commands(request):
    is_done = request["messages"][-1]["role"] == "tool"
    command = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if is_done else FIX
    call = {"name": "bash", "arguments": json.dumps({"command": command})}
    message = {"role": "assistant", "content": f"Done.\n\n{SUMMARY}" if is_done else "I will fix it."}
    message["tool_calls"] = [{"id": "call_1", "type": "function", "function": call}]
    return Reply(200, {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]})


def refusal(status, kind, message):
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return lambda request: Reply(status, body, {"Retry-After": "1"})


def dropping(request):
    raise ConnectionAbortedError


FIXES = {"claude": messages, "codex": responses, "aider": whole_file, "mini-swe-agent": shell_commands}
FAULTS = {
    "429": refusal(429, "rate_limit_error", "Please slow down."),
    "401": refusal(401, "authentication_error", "We do not know you."),
    "drop": dropping,
}


def run(agent, reply, folder):
    """What became of the idea, and whether an outage stopped it."""
    with scripted_server(reply) as server:
        policy = POLICY.format(python=json.dumps(sys.executable), agent=agent, url=server.base_url)
        (folder / "repo/tests").mkdir(parents=True)
        for path, text in {"shop.py": SHOP, "tests/test_shop.py": TEST, "hiro.toml": policy}.items():
            (folder / "repo" / path).write_text(text)
        commit_as_new_repository(folder / "repo", "Open the shop")
        clock = ScriptedClock()
        target = ScriptedTarget(Project(Repository(folder / "repo"), folder / "state", clock=clock), clock)
        with Workspace.of(target.project) as workspace:
            vouch_for(workspace)
        target.submit(IDEA)
        try:
            while (step := target.next().step) and step.stage is not Stage.QUALIFICATION:
                target.take_steps()
                if failed := target.idea_state(IDEA).round.failed:
                    [made] = target.project.packets.read(failed[0].candidate, Candidate).tries
                    return "attempt spent", made.proposal.exchanges[0].answer[-1500:]
        except RetryLater as outage:
            return "outage" if server.requests else "never asked", str(outage)
    state = target.idea_state(IDEA)
    if state.state is not State.IMPLEMENTED:
        return state.state, state.reason
    return "promoted", target.project.packets.evidence(state.progress).candidate.summary


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="default: all four")
    parser.add_argument("--only", choices=["fix", *FAULTS], action="append")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="default: the temporary folder")
    given = parser.parse_args()
    if unknown := sorted(set(given.agents) - AGENTS.keys()):
        parser.error(f"no such agent: {', '.join(unknown)}; choose among {', '.join(AGENTS)}")
    wrong = 0
    for agent in given.agents or AGENTS:
        if not shutil.which(AGENTS[agent].program):
            print(f"{agent:16}is not installed")
            continue
        for story in given.only or ["fix", *FAULTS]:
            started = time.monotonic()
            with tempfile.TemporaryDirectory(dir=given.work) as folder:
                ending, words = run(agent, FAULTS.get(story, FIXES[agent]), Path(folder).resolve())
            wrong += ending != ("promoted" if story == "fix" else "outage")
            print(f"{agent:16}{story:6}{ending:15}{time.monotonic() - started:4.0f} s  {words}", flush=True)
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
