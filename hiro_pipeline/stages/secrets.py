"""Gathering the secrets that a target's code, or its builder, could come upon."""

import os
from collections.abc import Iterable
from pathlib import Path

from hiro_pipeline.domain.policy import Policy
from hiro_pipeline.domain.secrets import LARGEST_FILE_BYTES, Secrets, in_environment, in_file
from hiro_pipeline.repository.repository import Repository
from hiro_pipeline.repository.searching import absent_from


def find_secrets(
    repository: Repository, commit: str, policy: Policy | None, carried: Iterable[Path]
) -> Secrets:
    passed = (*policy.sandbox.pass_env, *policy.builder.pass_env) if policy else ()
    found = list(in_environment(os.environ, passed, policy.builder.api_key_env if policy else None))
    for file in carried:
        if file.stat().st_size <= LARGEST_FILE_BYTES and b"\0" not in (content := file.read_bytes()):
            found += in_file(file.name, content.decode("utf-8-sig", errors="replace"))
    # What is committed is no secret, and masking it would garble the code that a builder is shown.
    unknown = absent_from(repository, commit, frozenset(secret.value for secret in found))
    return Secrets.of([secret for secret in found if secret.value in unknown])
