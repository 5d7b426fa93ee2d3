"""A runner and a tree made straight from files, for tests that need no git."""

import os
import sys
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest

from hiro_pipeline.git.repository import Repository
from hiro_pipeline.project import Project, Workspace
from hiro_pipeline.records.policy import Policy
from hiro_pipeline.records.redaction import Secrets, in_environment
from hiro_pipeline.sandbox import bubblewrap
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.folders import Tree
from hiro_pipeline.sandbox.interpreter import question
from hiro_pipeline.sandbox.levels import LEVELS, can_confine
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.sandbox import Sandbox

BARE = {} if can_confine() else {"isolation": "process"}
"""What a policy needs in order to run on this machine. The tests run only their own code."""

needs_bubblewrap = pytest.mark.skipif(bool(bubblewrap.why_unusable()), reason="needs a working bubblewrap")


def needs(level):
    """The level as a parameter, which is skipped where it does not work."""
    obstacle = LEVELS[level].why_unusable()
    return pytest.param(level, marks=pytest.mark.skipif(bool(obstacle), reason=f"no {level}: {obstacle}"))


@cache
def interpreter():
    return question(Path(sys.executable))


def write_files(folder, files):
    """Text is dedented, bytes are written as they are, and None deletes."""
    for path, content in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            file.unlink()
        else:
            file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())


def make_tree(folder, files):
    write_files(folder, files)
    return Tree(folder)


def make_runner(checkout, hidden=(), **sections):
    sections |= {name: BARE | sections.get(name, {}) for name in ("sandbox", "builder")}
    policy = Policy.model_validate({"target": {"editable": ["shop/**", "shop.py"]}, **sections})
    import_paths = policy.target.import_paths or (".",)
    passed = (*policy.sandbox.pass_env, *policy.builder.pass_env)
    secrets = Secrets.of(list(in_environment(os.environ, passed, policy.builder.api_key_env)))
    return Runner(
        policy, Sandbox(policy.sandbox, interpreter(), import_paths, checkout, tuple(hidden), secrets)
    )


def make_workspace(runner, base, state):
    """A workspace whose revision is this tree."""
    workspace = Workspace(Project(Repository(base.export), state), runner.policy, "main", "base")
    vars(workspace).update(runner=runner, base=base, baselines=Baselines(state / "baselines", "base"))
    return workspace
