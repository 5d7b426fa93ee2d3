import os
import tomllib

import pytest

from hiro_pipeline_tests.intake.test_manual_examples import ROOT, blocks
from hiro_pipeline_tests.runners import write_files
from hiro_pipeline_tests.targets import FEE, FIX

GUIDE = ROOT / "docs/library.md"


@pytest.mark.slow
def test_the_guides_script_pushes_the_branch_and_asks_for_a_pull_request(make_target, tmp_path, monkeypatch):
    [script] = [block for block in blocks(GUIDE, "sh") if block.startswith("#!")]
    target = make_target({"open-pr": script}, **tomllib.loads(blocks(GUIDE, "toml")[-1]))
    write_files(tmp_path, {"bin/gh": '#!/bin/sh\nprintf "%s\\n" "$@" > ../asked\n'})
    for program in (target.root / "open-pr", tmp_path / "bin/gh"):
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    target.git("init", "--quiet", "--bare", "../origin")
    target.git("remote", "add", "origin", "../origin")

    target.submit(FIX, **FEE)
    target.drive()

    *asked, body = (tmp_path / "asked").read_text().splitlines()
    assert asked == ["pr", "create", "--head", "hiro/fee", "--title", "Fix: Day 30 is charged", "--body-file"]
    assert "`contrast`" in (tmp_path / body).read_text()
    assert target.git("ls-remote", "origin", "hiro/fee").startswith(target.idea().progress.commit)
