"""Whether there is a cluster. The only module here that imports without the `cluster` extra."""

import os
from dataclasses import replace
from importlib.util import find_spec
from urllib.parse import urlsplit

from hiro_pipeline.project import Project
from hiro_pipeline.records.errors import InputError

# The addresses hold passwords, so they come from the environment and never from the stored policy.
REDIS, POSTGRES = "HIRO_REDIS_URL", "HIRO_POSTGRES_URL"
_SCHEMES = {REDIS: ("redis", "rediss"), POSTGRES: ("postgresql",)}


def with_any_cluster(project: Project) -> Project:
    if not (os.environ.get(REDIS) or os.environ.get(POSTGRES)):
        return project
    ensure_configured()
    from hiro_pipeline.defs.cluster.remote_lab import RemoteRunner

    return replace(project, make_runner=RemoteRunner)


def ensure_configured() -> None:
    for name, schemes in _SCHEMES.items():
        if not _is_an_address(os.environ.get(name, ""), schemes):
            raise InputError(
                f"a cluster needs {name}, set to {schemes[0]}://user:password@host:port/database"
            )
    if not all(map(find_spec, ("dagster_celery", "dagster_postgres", "redis"))):
        raise InputError("a cluster needs the extra: pip install 'hiro-pipeline[cluster]'")


def _is_an_address(text: str, schemes: tuple[str, ...]) -> bool:
    try:
        address = urlsplit(text)
        return address.scheme in schemes and address.port != 0
    except ValueError:
        return False
