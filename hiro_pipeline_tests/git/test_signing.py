import shutil
import subprocess

import pytest

from hiro_pipeline.git import signing
from hiro_pipeline.git.signing import CannotSign, commit_for_a_branch
from hiro_pipeline.steps.actions import approve
from hiro_pipeline_tests.targets import FEE, FIX

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="no ssh-keygen")


def sign_with_a_new_key(target, passphrase=""):
    key = target.root.parent / "key"
    # No two of its signatures are alike.
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", passphrase, "-f", key], check=True)
    key.with_name("signers").write_text(f"owner@example.invalid {key.with_suffix('.pub').read_text()}")
    settings = {
        "gpg.format": "ssh",
        "user.signingkey": key,
        "gpg.ssh.allowedSignersFile": key.with_name("signers"),
    }
    for name, value in {**settings, "commit.gpgsign": "true", "user.email": "owner@example.invalid"}.items():
        target.git("config", name, value)


@pytest.fixture(autouse=True)
def _no_agent(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.mark.slow
def test_the_signed_commit_that_waited_is_the_one_that_lands(make_target):
    target = make_target(promotion={"mode": "approve"})
    sign_with_a_new_key(target)
    target.submit(FIX, **FEE)
    target.drive()
    waiting = target.git("rev-parse", "hiro/fee")

    approve(target.project, ["fee"])
    target.drive()

    assert target.head == waiting
    assert target.git("log", "-1", "--format=%G? %ce") == "G owner@example.invalid"
    assert not target.git("branch", "--list", "hiro/*")


@pytest.mark.parametrize("obstacle", ["passphrase", "silence"])
def test_a_key_that_needs_a_person_is_an_outage_and_no_wait(target, monkeypatch, obstacle):
    sign_with_a_new_key(target, passphrase="locked away")
    if obstacle == "silence":
        (program := target.root.parent / "signer").write_text("#!/bin/sh\nsleep 600\n")
        program.chmod(0o755)
        target.git("config", "gpg.ssh.program", program)
        monkeypatch.setattr(signing, "_SECONDS", 0.3)
    repository = target.project.repository

    with pytest.raises(CannotSign, match="no answer" if obstacle == "silence" else "passphrase"):
        commit_for_a_branch(repository, repository.tree_of(target.head), target.head, "Fix", 0)
