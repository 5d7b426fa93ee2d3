import sys
from types import SimpleNamespace

import pytest

from hiro_pipeline.cli.main import main


@pytest.fixture
def hiro(target, monkeypatch, capsys):
    """The command in this process, which spares each call an interpreter's start."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hiro", "-C", str(target.root), *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit.value.code, out=out, err=err)

    return run
