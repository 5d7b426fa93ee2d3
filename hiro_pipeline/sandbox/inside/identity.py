"""Naming a test so that it can be known again in another run."""

from __future__ import annotations

import hashlib
import inspect
import re
from typing import Any

import pytest

from .job import Job

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")


def steady_text(job: Job, text: str) -> str:
    """Without what differs from run to run: memory addresses and the tree's own path."""
    return _ADDRESS.sub("0x", text.replace(job.tree, ""))


def defined_at(job: Job, item: pytest.Item) -> str:
    function: Any = getattr(item, "function", None)
    code = getattr(inspect.unwrap(function), "__code__", None)
    path = code and job.path_in_tree(code.co_filename)
    return f"{path}::{function.__qualname__.replace('.', '::')}" if path else ""


def row_of(job: Job, item: Any) -> str:
    try:
        parameters = repr(list(item.callspec.params.values()))
    except Exception:  # It has no parameters, or one of them cannot be shown.
        return ""
    return hashlib.sha256(steady_text(job, parameters).encode(errors="replace")).hexdigest()[:16]
