"""One target, and the state that is kept for it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.ideas import Idea
from hiro_pipeline.domain.policy import Policy
from hiro_pipeline.domain.secrets import Secrets
from hiro_pipeline.domain.standing import Standing
from hiro_pipeline.execution.disk import why_no_room
from hiro_pipeline.intake.policy_file import read_policy
from hiro_pipeline.ledger.home import LEDGER, state_folder
from hiro_pipeline.ledger.ledger import Ledger
from hiro_pipeline.ledger.locks import ReentrantLock
from hiro_pipeline.ledger.packets import Packets
from hiro_pipeline.repository.exports import carried_files
from hiro_pipeline.repository.repository import Repository
from hiro_pipeline.stages.own_code import OwnCode
from hiro_pipeline.stages.secrets import find_secrets

if TYPE_CHECKING:
    from hiro_pipeline.execution.lab import Lab
    from hiro_pipeline.execution.sandbox import Sandbox


def silence(message: str) -> None:
    pass


@dataclass(frozen=True)
class Harness:
    repository: Repository
    home: Path
    say: Callable[[str], None] = silence
    """Tells a person how long work is going."""
    clock: Callable[[], float] = time.time
    make_lab: "Callable[[Policy, Sandbox], Lab] | None" = None
    """Set where tests and cases are to run on other machines."""

    @classmethod
    def at(cls, folder: Path, say: Callable[[str], None] = silence) -> "Harness":
        repository = Repository.around(folder)
        return cls(repository, state_folder(repository, say), say)

    @property
    def root(self) -> Path:
        return self.repository.root

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.home / LEDGER, self.clock, self.say, lambda: self.secrets)

    @property
    def packets(self) -> Packets:
        return Packets(self.home / "packets", lambda: self.secrets)

    @property
    def inbox(self) -> Path:
        return self.home / "inbox"

    @property
    def damage_note(self) -> Path:
        """What `hiro verify` last found. Not in the ledger, which may be what is damaged."""
        return self.home / "damage"

    @property
    def up_lock(self) -> Path:
        return self.home / "up.lock"

    @property
    def run_lock(self) -> Path:
        return self.home / "run.lock"

    @cached_property
    def work_lock(self) -> ReentrantLock:
        """Held for the whole of a step, so that there are never two."""
        return ReentrantLock(
            self.home / "work.lock", lambda: self.say("Waiting for another Hiro process to finish its step")
        )

    @cached_property
    def own_code(self) -> OwnCode:
        return OwnCode.read()

    @cached_property
    def secrets(self) -> Secrets:
        """For what is stored, which must go on even while the policy is broken."""
        policy, carried = None, []
        with suppress(InputError):
            policy = self.policy()
            carried = carried_files(self.root, policy.target.carry)
        return find_secrets(self.repository, self.repository.resolve("HEAD") or "HEAD", policy, carried)

    def why_unwritable(self) -> str | None:
        """The two hold-ups that cannot be recorded, and so have to be asked about."""
        return why_no_room(self.home) or self.ledger.why_unwritable()

    def policy(self) -> Policy:
        return read_policy(self.root)

    def idea(self, standing: Standing) -> Idea:
        """The idea as it was submitted."""
        with self.ledger.reading() as book:
            return book.submission(standing).idea
