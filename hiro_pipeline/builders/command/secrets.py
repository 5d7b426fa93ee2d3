"""An agent gets the user's environment. None of the secrets in it may reach a patch."""

import os
import re
from collections.abc import Mapping

from hiro_pipeline.builders.interface import Workshop
from hiro_pipeline.builders.model.server import api_key
from hiro_pipeline.domain.policy import BuilderPolicy
from hiro_pipeline.domain.text import redact

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)


def secrets_in_reach(policy: BuilderPolicy) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _SECRET_NAME.search(name)} | api_key(policy)


def scrub(workshop: Workshop, path: str, secrets: Mapping[str, str]) -> bool:
    """Take out of a file any secret that the base did not have there, and say whether there was one."""
    file, original = workshop.folder / path, workshop.base.export / path
    # Latin-1 reads any bytes, and writes the same ones back.
    text, old = (one.read_bytes().decode("latin-1") if one.is_file() else "" for one in (file, original))
    clean = redact(text, {name: value for name, value in secrets.items() if value not in old})
    if clean != text:
        file.unlink()
        file.write_bytes(clean.encode("latin-1"))
    return clean != text
