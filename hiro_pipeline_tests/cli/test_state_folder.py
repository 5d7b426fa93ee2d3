import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hiro_pipeline.cli.main import main


@pytest.fixture(params=["HIRO_HOME", "XDG_STATE_HOME"])
def hiro(request, target, tmp_path, monkeypatch, capsys):
    """The command, in any folder. The target has one idea."""
    monkeypatch.delenv("HIRO_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / "state"))
    monkeypatch.setenv(request.param, str(tmp_path / "state"))

    def run(folder, *arguments):
        monkeypatch.setattr(sys, "argv", ["hiro", "-C", str(folder), *map(str, arguments)])
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr()

    def status(folder):
        out, err = run(folder, "status", "--json")
        return SimpleNamespace(**json.loads(out), said=err)

    run(target.root, "submit", "Day 30 is charged")
    return SimpleNamespace(run=run, status=status, home=Path(status(target.root).home))


def as_released(target, home):
    owner = json.loads((home / "owner.json").read_text())
    (home / "owner.json").unlink()
    (target.root / ".git/hiro-id").unlink()
    if home.name == "state":
        (home / "target").write_text(json.dumps([owner["root"], owner["first_commit"]]))


@pytest.mark.parametrize("is_released", [False, True])
def test_state_follows_a_move_and_neither_a_copy_nor_a_clone(target, tmp_path, hiro, is_released):
    if is_released:
        as_released(target, hiro.home)
    target.git("clone", "--quiet", ".", "../clone")
    assert hiro.status(shutil.copytree(target.root, tmp_path / "copy")).counts == {}

    moved = target.root.rename(tmp_path / "moved")

    clone = hiro.status(tmp_path / "clone")
    assert (clone.counts, "hiro adopt" in clone.said) == ({}, True)
    assert hiro.status(moved).counts == {"waiting": 1}
    assert hiro.status(shutil.copytree(moved, target.root)).counts == {}
    assert hiro.status(moved).counts == {"waiting": 1}


def test_state_follows_a_move_to_another_disk(target, tmp_path, hiro):
    moved = shutil.copytree(target.root, tmp_path / "disk/repo")
    shutil.rmtree(target.root)
    assert hiro.status(moved).counts == {"waiting": 1}


def test_a_new_clone_in_the_old_place_is_told_of_the_state_and_may_adopt_it(target, tmp_path, hiro):
    target.git("clone", "--quiet", ".", "../clone")
    shutil.rmtree(target.root)
    (tmp_path / "clone").rename(target.root)
    for _ in range(2):
        status = hiro.status(target.root)
        assert (status.counts, f"hiro adopt {hiro.home}" in status.said) == ({}, True)

    hiro.run(target.root, "adopt", hiro.home)

    status = hiro.status(target.root)
    assert (status.counts, status.said) == ({"waiting": 1}, "")


def test_an_open_state_folder_is_made_private(target, hiro):
    hiro.home.chmod(0o775)
    hiro.status(target.root)
    assert hiro.home.stat().st_mode & 0o777 == 0o700
