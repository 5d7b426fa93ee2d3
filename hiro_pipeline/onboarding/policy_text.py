"""Writing a policy as a hiro.toml that explains itself."""

import json

from hiro_pipeline.records.policy import Policy

_TEMPLATE = """\
# Hiro Pipeline's policy for this repository. Commit it, and check it with `hiro doctor`.
# Commands are lists of arguments; paths start at the root.

[target]
{branch}
# The code that a patch may change. It may also change the tests, the docs and the changelog.
{editable}
{import_paths}
{tests}
# Has pytest and the project's dependencies.
{python}
# Ignored files that the tests need.
{carry}
# Builds each tree in place, before its tests.
{build}

[sandbox]
# Variables for the tests, and paths outside the repository that they may read.
{env}
{mounts}

[suites]
# pytest arguments. A new failure stops a patch.
{regression}
# What passes here without a patch must pass with it.
{commands}
# public = "evals/public.jsonl"
# held_out = "../held_out.jsonl"

[builder]
# By default a built-in search tries small edits. Name a coding agent, and export its key:
# agent = "claude"
# Or name a model:
# kind = "model"
# base_url = "http://127.0.0.1:8080/v1"
# model = "qwen3-coder"
# Runs on the files that a builder changed.
{format}

[canary]
# One checkpoint suits a library. For a service, try [0, 5, 15, 60].
minutes = [0]

[promotion]
# "approve" leaves each fix on a branch until `hiro approve`; "auto" lands it.
mode = "approve"
"""
_EXAMPLES = {
    "python": ".venv/bin/python",
    "carry": ["src/package/_version.py"],
    "build": ["python", "setup.py", "build_ext", "--inplace"],
    "env": {"TZ": "UTC"},
    "mounts": ["/srv/data"],
    "regression": ["tests"],
    "commands": {"ruff": ["ruff", "check"]},
    "format": ["ruff", "format"],
}


def policy_text(policy: Policy) -> str:
    """A key that nothing was found for stands as a comment, with an example."""
    values = {**policy.target.model_dump(), **policy.suites.model_dump(), **policy.sandbox.model_dump()}
    values["format"] = policy.builder.format
    if len(policy.target.tests) == 1:
        (values["tests"],) = policy.target.tests
    lines = {key: f"# {key} = {_toml(example)}" for key, example in _EXAMPLES.items()}
    lines |= {key: f"{key} = {_toml(value)}" for key, value in values.items() if value}
    return _TEMPLATE.format_map(lines)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
