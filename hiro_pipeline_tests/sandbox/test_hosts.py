"""Listed hosts are open, and no others. Every server here is the test's own."""

import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hiro_pipeline.inputs.policy_file import parse_policy
from hiro_pipeline.records.errors import InputError, RetryLater
from hiro_pipeline.sandbox import bubblewrap
from hiro_pipeline_tests.builders.attempts import Attempt
from hiro_pipeline_tests.runners import make_runner, make_tree, needs
from hiro_pipeline_tests.targets import policy_text

CLIENT = """
import http.client, os, sys, urllib.parse

proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]).netloc
for host in sys.argv[1:]:
    tunnel = http.client.HTTPConnection(proxy)
    tunnel.set_tunnel(host)
    ways = [(http.client.HTTPConnection(host), "/"), (tunnel, "/"), (http.client.HTTPConnection(proxy), f"http://{host}/")]
    for connection, path in ways:
        try:
            connection.request("GET", path)
            print(connection.getresponse().status == 204, end=" ")
        except OSError:
            print(False, end=" ")
"""
OPEN, CLOSED = ["True"] * 3, ["False"] * 3


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


@pytest.fixture
def ports():
    with ExitStack() as stack:
        servers = [stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) for _ in range(2)]
        for server in servers:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
        yield [server.server_port for server in servers]


@pytest.mark.parametrize("level", [needs("bubblewrap")])
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_tests_and_agents_reach_a_listed_port_and_not_its_neighbour(tmp_path, ports, level, name):
    listed, other = (f"{name}:{port}" for port in ports)
    command, settings = [sys.executable, "-c", CLIENT, listed, other], {"isolation": level, "hosts": [listed]}

    tool = make_runner(tmp_path / "checkout", sandbox=settings).tool(
        make_tree(tmp_path / "a", {"a": ""}), command
    )
    agent = Attempt(tmp_path, {"kind": "command", "command": command, **settings}).propose()

    assert tool.output.split() == agent.exchanges[0].answer.split() == OPEN + CLOSED


def test_without_bubblewrap_a_list_of_hosts_is_refused_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "why_unusable", lambda: "bwrap is not installed")
    runner = make_runner(tmp_path, sandbox={"isolation": "auto", "hosts": ["localhost:5432"]})
    with pytest.raises(
        RetryLater, match=r"bwrap is not installed.*Install bubblewrap.*without sandbox\.hosts"
    ):
        runner.tool(make_tree(tmp_path, {}), ["true"])


@pytest.mark.parametrize(
    ("sandbox", "words"),
    [
        ({"hosts": ["localhost"]}, "a host and its port"),
        ({"hosts": ["localhost:70000"]}, "a host and its port"),
        ({"hosts": ["localhost:5432"], "isolation": "landlock"}, "cannot limit hosts"),
        ({"hosts": ["localhost:5432"], "isolation": "process"}, "cannot limit hosts"),
        ({"hosts": ["localhost:5432"], "isolation": "auto", "network": True}, "opens every host"),
    ],
)
def test_a_list_that_cannot_be_kept_is_refused(sandbox, words):
    with pytest.raises(InputError, match=words):
        parse_policy(policy_text(sandbox=sandbox).encode())
