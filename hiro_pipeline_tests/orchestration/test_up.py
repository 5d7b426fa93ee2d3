import json

import pytest
from playwright.sync_api import expect

from hiro_pipeline.domain.states import State
from hiro_pipeline_tests.browser import page  # noqa: F401
from hiro_pipeline_tests.orchestration.kills import free_port, started, strays, wait_until
from hiro_pipeline_tests.targets import FEE, FIX, patch_of

SOON = {"timeout": 120_000}


@pytest.mark.slow
def test_the_daemon_works_a_dropped_file_and_the_ui_shows_the_lineage_and_a_failed_gate(target, page):  # noqa: F811
    ideas = [{**FEE, "patch": FIX}, {"id": "hazard", "title": "Hazard", "patch": patch_of("sum(", "eval(")}]
    target.lend_a_drill()
    target.harness.inbox.mkdir()
    (target.harness.inbox / "ideas.json").write_text(json.dumps(ideas))
    log, port = target.root.parent / "log", free_port()

    with started(target, "up", "--port", port) as up:
        wait_until(lambda: "ready" in log.read_text() or up.poll() is not None)
        assert f"http://127.0.0.1:{port}" in log.read_text()
        second = target.hiro("up", "--port", free_port())
        assert (second.returncode, "already running" in second.stderr) == (2, True)

        wait_until(lambda: (target.harness.inbox / "done").exists())
        wait_until(lambda: target.idea("hazard").state is State.REJECTED, pause=1)
        assert target.idea().state is State.IMPLEMENTED
        assert f"fee: Promoted as {target.head:.10}" in log.read_text()

        page.goto(f"http://127.0.0.1:{port}/assets/paired_report?view=lineage&lineageScope=neighbors")
        for neighbour in ("frozen_candidate", "integration"):
            expect(page.get_by_text(neighbour, exact=True).first).to_be_visible(**SOON)
        page.goto(f"http://127.0.0.1:{port}/assets/frozen_candidate?view=checks&checkDetail=safety")
        reason = target.idea("hazard").setbacks[0].failure.reason
        expect(page.get_by_text(reason).first).to_be_visible(**SOON)

        up.terminate()
        assert up.wait(60) == 0
    assert not strays(target)
