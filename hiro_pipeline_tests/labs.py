"""A lab and a tree made straight from files, for tests that need no git."""

import sys
from functools import cache
from pathlib import Path
from textwrap import dedent

from hiro_pipeline.domain.policy import Policy
from hiro_pipeline.execution.interpreter import question
from hiro_pipeline.execution.lab import Lab
from hiro_pipeline.execution.sandbox import Sandbox
from hiro_pipeline.execution.trees import Tree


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


def make_lab(checkout, hidden=(), **sections):
    policy = Policy.model_validate({"target": {"editable": ["shop/**", "shop.py"]}, **sections})
    import_paths = policy.target.import_paths or (".",)
    return Lab(policy, Sandbox(policy.sandbox, interpreter(), import_paths, checkout, tuple(hidden)))
