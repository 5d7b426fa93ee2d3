import json
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from socketserver import ThreadingMixIn
from threading import Thread
from wsgiref.simple_server import WSGIServer, make_server

import dagster as dg
import httpx
import psutil
import pytest
from playwright.sync_api import expect

from hiro_pipeline.defs.instance import dagster_home, open_instance
from hiro_pipeline.lifecycle.events import State
from hiro_pipeline.reporting.listing import listing
from hiro_pipeline_tests.browser import page  # noqa: F401
from hiro_pipeline_tests.defs.kills import free_port, kill_tree, started, strays, wait_until
from hiro_pipeline_tests.targets import FEE, FIX, patch_of

SOON = {"timeout": 120_000}
STRANGERS = {"title": "From a stranger"}
OTHER_PAGE = """<script>
const url = "//127.0.0.1:%d/graphql?query=" + encodeURIComponent(%s);
const sent = ["GET", "POST"].map(method => fetch(url, {method, mode: "no-cors", credentials: "include"}));
const attempts = Promise.allSettled(sent).then(() => new Promise(answer => {
    Object.assign(new WebSocket("ws:" + url, "graphql-ws"), {
        onopen: () => answer("opened"), onerror: () => answer("refused"),
    });
}));
</script>"""


def launch(job, **ops):
    config = json.dumps({"ops": {op: {"config": values} for op, values in ops.items()}})
    return f"""mutation {{ launchRun(executionParams: {{
        selector: {{repositoryLocationName: "hiro", repositoryName: "__repository__", jobName: "{job}"}},
        runConfigData: {json.dumps(config)}
    }}) {{ ... on LaunchRunSuccess {{ run {{ id }} }} }} }}"""


@contextmanager
def elsewhere(port):
    """A page on another port of the same host, to which the browser lends the UI's cookie."""

    def app(environment, start):
        start("200 OK", [("Content-Type", "text/html")])
        return [(OTHER_PAGE % (port, json.dumps(launch("pause")))).encode()]

    # A browser opens spare connections, on which a server with one thread would wait.
    threaded = type("Server", (ThreadingMixIn, WSGIServer), {"daemon_threads": True})
    with make_server("127.0.0.1", 0, app, threaded) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@contextmanager
def open_ui(target):
    """Dagster's own web server, as `dagster dev` starts it, on the instance whose daemon `hiro up` runs."""
    port, workspace = free_port(), Path(__file__).parents[2] / "workspace.yaml"
    server = psutil.Popen(
        [sys.executable, "-m", "dagster_webserver", "--workspace", workspace, "--port", str(port)],
        env=target.environment | {"DAGSTER_HOME": str(dagster_home(target.project))},
    )
    try:
        wait_until(
            lambda: any(
                one.status == "LISTEN" and one.laddr.port == port for one in server.net_connections("tcp")
            )
        )
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
            yield client
    finally:
        kill_tree(server)


@pytest.mark.slow
def test_the_daemon_works_a_dropped_file_and_the_ui_shows_it_and_obeys_only_the_operator(target, page):  # noqa: F811
    ideas = [
        {**FEE, "patch": FIX},
        {"id": "hazard", "title": "Hazard", "patch": patch_of("sum(", "__import__('pytest') and sum(")},
    ]
    target.lend_a_drill()
    target.project.inbox.mkdir()
    (target.project.inbox / "ideas.json").write_text(json.dumps(ideas))
    log, port = target.root.parent / "log", free_port()

    with started(target, "up", "--port", port) as up:
        wait_until(lambda: "ready" in log.read_text() or up.poll() is not None)
        address = re.search(rf"http://127.0.0.1:{port}/\?token=(\w+)", log.read_text())
        assert not any(address[1] in " ".join(child.cmdline()) for child in up.children())
        second = target.hiro("up", "--port", free_port())
        assert (second.returncode, "already running" in second.stderr) == (2, True)

        wait_until(lambda: (target.project.inbox / "done").exists())
        wait_until(lambda: target.idea("hazard").state is State.REJECTED, pause=1)
        assert target.idea().state is State.IMPLEMENTED
        assert f"fee: Promoted as {target.head:.10}" in log.read_text()

        page.goto(re.search(r"Start with the review page: (\S+)", log.read_text())[1])
        page.locator("#landed").get_by_role("link", name=FEE["title"]).click()
        page.get_by_role("link", name="Its runs in Dagster").click()
        expect(page.get_by_text("advance_attempt").first).to_be_visible(**SOON)
        expect(page.get_by_text("hazard.1")).to_have_count(0)
        assert httpx.get(f"http://127.0.0.1:{port}/hiro", trust_env=False).status_code == 403
        page.goto(f"http://127.0.0.1:{port}/assets/paired_report?view=lineage&lineageScope=neighbors")
        for neighbour in ("frozen_candidate", "integration"):
            expect(page.get_by_text(neighbour, exact=True).first).to_be_visible(**SOON)
        page.goto(f"http://127.0.0.1:{port}/assets/frozen_candidate?view=checks&checkDetail=safety")
        reason = target.idea("hazard").round.failed[0].failure.reason
        expect(page.get_by_text(reason).first).to_be_visible(**SOON)
        page.goto(f"http://127.0.0.1:{port}/assets/idea?view=partitions&partition=hazard")
        expect(page.get_by_text("rejected", exact=True).first).to_be_visible(**SOON)
        page.get_by_role("link", name="On the review page").first.click(**SOON)
        expect(page.locator("h1")).to_have_text("Hazard")
        with open_instance(target.project) as instance:
            # The later idea never reached this gate.
            full_suite = dg.AssetCheckKey(dg.AssetKey("promotion"), "full_suite")
            assert instance.get_latest_asset_check_evaluation_record(full_suite).status.value == "SUCCEEDED"

        with elsewhere(port) as other_page:
            page.goto(other_page)
            assert page.evaluate("attempts") == "refused"
        requests = [launch("approve", approve_idea={"id": "hazard"}), launch("submit", submit_idea=STRANGERS)]
        with open_ui(target) as anyone:
            answers = [anyone.post("/graphql", json={"query": query}).json() for query in requests]
        with open_instance(target.project) as instance:
            for run_id in (answer["data"]["launchRun"]["run"]["id"] for answer in answers):
                wait_until(lambda run_id=run_id: instance.get_run_by_id(run_id).is_finished)
                assert "use `hiro up`" in str(instance.all_logs(run_id))
            assert not instance.get_runs(dg.RunsFilter(job_name="pause"))
        assert {line.id for line in listing(target.project)} == {"fee", "hazard"}

        page.goto(f"http://127.0.0.1:{port}/locations/hiro/jobs/pause/playground")
        page.get_by_role("button", name="Launch Run").click(**SOON)
        # A run's page gets its events over a WebSocket.
        expect(page.get_by_text("RUN_SUCCESS").first).to_be_visible(**SOON)
        assert target.pipeline().paused
        page.goto(f"http://127.0.0.1:{port}/assets/supervisor?view=checks")
        expect(page.get_by_text("paused by the operator").first).to_be_visible(**SOON)

        up.terminate()
        assert up.wait(60) == 0
    assert not strays(target)
