"""Setting the example up as a target."""

import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from hiro_pipeline.git.repository import commit_as_new_repository
from hiro_pipeline.inputs.validation import validate
from hiro_pipeline.records.errors import InputError
from hiro_pipeline.records.policy import POLICY_FILE, BuilderPolicy
from hiro_pipeline.sandbox.folders import files_in
from hiro_pipeline.sandbox.levels import can_confine

_BUNDLE = Path(__file__).parent


@dataclass(frozen=True)
class Example:
    repo: Path
    ideas: Path


def install_example(folder: Path, base_url: str | None = None, model: str | None = None) -> Example:
    """Make the repository `folder/repo`. What a builder must not see lies beside it, in `folder`."""
    folder = folder.absolute()
    example = Example(folder / "repo", folder / "ideas.jsonl")
    policy = _policy(base_url, model)
    try:
        _refuse_to_overwrite(example.repo)
        _lay_out(_BUNDLE / "project", example.repo)
        _lay_out(_BUNDLE / "operator", folder)
        (example.repo / POLICY_FILE).write_text(policy, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot put the example in {folder}: {error.strerror}") from None
    commit_as_new_repository(example.repo, "Add the help-desk assistant")
    return example


def _policy(base_url: str | None, model: str | None) -> str:
    kind = "templates" if base_url is None and model is None else "model"
    fields = {"kind": kind, "base_url": base_url, "model": model}
    builder = validate(BuilderPolicy, fields, "the example's builder", None)
    templates = Environment(loader=FileSystemLoader(_BUNDLE), trim_blocks=True, keep_trailing_newline=True)
    templates.filters["toml"] = partial(json.dumps, ensure_ascii=False)
    is_bare = kind == "templates" and not can_confine()
    return templates.get_template("hiro.toml.jinja").render(
        python=sys.executable, builder=builder, is_bare=is_bare
    )


def _refuse_to_overwrite(repo: Path) -> None:
    if repo.exists() and (not repo.is_dir() or any(repo.iterdir())):
        raise InputError(f"{repo} already exists and is not empty; choose another folder")
    for name, content in _files(_BUNDLE / "operator").items():
        if (file := repo.parent / name).exists() and file.read_bytes() != content:
            raise InputError(
                f"{file} already exists, and the example would overwrite it; choose another folder"
            )


def _lay_out(bundled: Path, folder: Path) -> None:
    """Modes are not copied, because an installed package may be read-only."""
    for name, content in _files(bundled).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _files(bundled: Path) -> dict[str, bytes]:
    # Installers compile the package, and the example's sources with it.
    return {name: (bundled / name).read_bytes() for name in files_in(bundled) if "__pycache__" not in name}
