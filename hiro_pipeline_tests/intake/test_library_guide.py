import os

import pytest

from hiro_pipeline_tests.intake.test_manual_examples import ROOT, blocks
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FEE, FIX

GUIDE = ROOT / "docs/library.md"


@pytest.mark.slow
def test_the_guides_script_pushes_the_branch_and_asks_for_a_pull_request(make_target, tmp_path, monkeypatch):
    [script] = [block for block in blocks(GUIDE, "sh") if block.startswith("#!")]
    target = make_target(
        {"open-mr": script},
        promotion={"mode": "approve", "publish": ["./open-mr", "{branch}", "{report_file}"]},
    )
    write_files(tmp_path, {"bin/glab": '#!/bin/sh\nprintf "%s\\n" "$@" > ../asked\n'})
    for program in (target.root / "open-mr", tmp_path / "bin/glab"):
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    target.git("init", "--quiet", "--bare", "../origin")
    target.git("remote", "add", "origin", "../origin")

    target.submit(FIX, **FEE)
    target.drive()

    asked = (tmp_path / "asked").read_text()
    assert asked.startswith("mr\ncreate\n--yes\n--source-branch\nhiro/fee\n--title\nFix: Day 30 is charged\n")
    assert "`contrast`" in asked
    assert target.git("ls-remote", "origin", "hiro/fee").startswith(target.idea().progress.commit)
