"""The levels of isolation, and which of them a policy gets on this machine."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.policy import Confinement
from hiro_pipeline.records.runs import Isolation
from hiro_pipeline.sandbox import bubblewrap, landlock
from hiro_pipeline.sandbox.access import Access

_GET_BUBBLEWRAP = (
    "Install bubblewrap on Linux (Ubuntu 24.04 also needs the AppArmor profile bwrap-userns-restrict, "
    "from the package apparmor-profiles)"
)


class Level(Protocol):
    """A module with these names. To add one, give it a row in `LEVELS` and its name in `Isolation`."""

    LIMITS_HOSTS: bool

    def why_unusable(self) -> str | None: ...

    def seen_as(self, folder: Path) -> Path:
        """The path of a run's folder from inside."""

    def confined(self, access: Access, command: Sequence[str]) -> AbstractContextManager[list[str]]:
        """The command line that runs this one with no more than this access."""


class _Process:
    LIMITS_HOSTS = False

    def why_unusable(self) -> None:
        return None

    def seen_as(self, folder: Path) -> Path:
        return folder

    def confined(self, access: Access, command: Sequence[str]) -> AbstractContextManager[list[str]]:
        return nullcontext(list(command))


LEVELS: dict[Isolation, Level] = {"bubblewrap": bubblewrap, "landlock": landlock, "process": _Process()}
"""The strongest first."""
_CONFINING = tuple(name for name in LEVELS if name != "process")


class NoSandbox(RetryLater):
    """This machine cannot confine code as the policy asks."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


def can_confine() -> bool:
    return any(LEVELS[name].why_unusable() is None for name in _CONFINING)


def choose_level(policy: Confinement) -> Isolation:
    """The strongest that works. The plain process is never fallen back on."""
    section, obstacles = policy.section, []
    for name in _CONFINING if policy.isolation == "auto" else (policy.isolation,):
        obstacle = LEVELS[name].why_unusable()
        if not obstacle and name in _CONFINING and policy.reachable and not LEVELS[name].LIMITS_HOSTS:
            obstacle = f"it cannot tell one host from another, which {section}.hosts needs"
        if not obstacle:
            return name
        obstacles.append(f"{name}: {obstacle}")
    bare = f'commit {section}.isolation = "process"' + (f" without {section}.hosts" if policy.hosts else "")
    raise NoSandbox(
        f"untrusted code cannot be confined here ({'; '.join(obstacles)})",
        f"{_GET_BUBBLEWRAP}. Or, to let it run with all your rights, {bare}",
    )
