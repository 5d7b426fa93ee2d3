"""The target as it stands at one moment: its branch head, its policy and its suites."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hiro_pipeline.domain.cases import Suites
from hiro_pipeline.domain.errors import InputError
from hiro_pipeline.domain.packets import Basis
from hiro_pipeline.domain.policy import BUILDER_KIT, POLICY_FILE, Confinement, Policy, PromotionPolicy
from hiro_pipeline.domain.record import sha256
from hiro_pipeline.domain.secrets import Secrets
from hiro_pipeline.intake.case_files import parse_cases
from hiro_pipeline.intake.logs import log_files
from hiro_pipeline.intake.policy_file import parse_policy
from hiro_pipeline.repository.exports import carried_files
from hiro_pipeline.stages.harness import Harness
from hiro_pipeline.stages.secrets import find_secrets
from hiro_pipeline.supervision.repairs import BuilderIdentity


@dataclass(frozen=True)
class Site:
    harness: Harness
    policy: Policy
    branch: str
    head: str

    @classmethod
    def of(cls, harness: Harness, *, or_remote: bool = False) -> "Site":
        """`or_remote` is for a checkout in CI, which often has the branch only as `origin/<branch>`."""
        policy, repository = harness.policy(), harness.repository
        branch = repository.branch(policy.target.branch)
        is_remote = or_remote and not repository.resolve(f"refs/heads/{branch}")
        remote = repository.resolve(f"refs/remotes/origin/{branch}") if is_remote else None
        return cls(harness, policy, branch, remote or repository.head(branch))

    @cached_property
    def committed_policy(self) -> Policy | None:
        with suppress(InputError):
            return parse_policy(self.harness.repository.file(self.head, POLICY_FILE) or b"")
        return None

    @property
    def promotion(self) -> PromotionPolicy:
        """What a promotion is owed goes on unqualified, when the checkout may be on another branch."""
        return (self.committed_policy or self.policy).promotion

    @cached_property
    def basis(self) -> Basis:
        if fault := self.why_uncommitted():
            raise InputError(f"{fault}; commit it there")
        code = self.harness.own_code.whole
        return Basis(
            revision=self.head, policy=self.policy.digest(), pipeline_code=code, suites=self.suites_digest
        )

    @cached_property
    def builder(self) -> BuilderIdentity:
        settings = self.policy.builder
        return BuilderIdentity(
            machinery=sha256(self.harness.own_code.construction + settings.digest()),
            kit=self.harness.repository.resolve(f"{self.head}:{BUILDER_KIT}") or "",
            is_search=settings.kind == "templates",
        )

    @cached_property
    def suites(self) -> Suites:
        return Suites(
            **{key: parse_cases(content, name) for key, (name, content) in self._suite_files.items()}
        )

    @property
    def suites_digest(self) -> str:
        return sha256(" ".join(f"{key} {sha256(content)}" for key, (_, content) in self._suite_files.items()))

    @cached_property
    def hidden(self) -> tuple[Path, ...]:
        """What no untrusted code may see, wherever it lies. The logs hold private cases and hidden peers."""
        root, policy = self.harness.root, self.policy
        held_out = [self.suite_path(policy.suites.held_out)] if policy.suites.held_out else []
        logs = [root / name for names in log_files(policy.discovery.logs, root).values() for name in names]
        logs = [file for file in logs if file.is_file()]
        return tuple(path.resolve() for path in (self.harness.home, *held_out, *logs))

    @cached_property
    def carried(self) -> list[Path]:
        return carried_files(self.harness.root, self.policy.target.carry, self.hidden)

    @cached_property
    def secrets(self) -> Secrets:
        return find_secrets(self.harness.repository, self.head, self.policy, self.carried)

    def ensure_consent(self, section: Confinement) -> None:
        """Only the branch can ask for code to run bare: the checkout may hold the patch under check."""
        if section.isolation != "process":
            return
        repository = self.harness.repository
        tips = (f"refs/heads/{self.branch}", f"refs/remotes/origin/{self.branch}")
        tip = next(filter(None, map(repository.resolve, tips)), self.head)
        committed = replace(self, head=tip).committed_policy
        if committed is None or getattr(committed, section.section).isolation != "process":
            raise InputError(
                f'{section.section}.isolation = "process" runs untrusted code with all your rights, '
                f"so it counts only once it is committed on {self.branch}"
            )

    def why_uncommitted(self) -> str | None:
        if (committed := self.committed_policy) == self.policy:
            return None
        how = "is not committed on" if committed is None else "differs from the one committed on"
        return f"{POLICY_FILE} {how} {self.branch}"

    def suite_path(self, name: str) -> Path:
        return (self.harness.root / Path(name).expanduser()).resolve()

    @cached_property
    def _suite_files(self) -> dict[str, tuple[str, bytes]]:
        names = {"public": self.policy.suites.public, "held_out": self.policy.suites.held_out}
        return {key: (name, self._read_suite(key, name)) for key, name in names.items() if name}

    def _read_suite(self, key: str, name: str) -> bytes:
        """A suite that git tracks is read from the branch, whatever is checked out."""
        repository, file = self.harness.repository, self.suite_path(name)
        inside = os.path.relpath(file, repository.root) if file.is_relative_to(repository.root) else None
        tracked = repository.file(self.head, inside) if inside else None
        if (
            key == "held_out"
            and inside
            and (tracked is not None or repository.text("ls-files", "--", inside))
        ):
            raise InputError(
                f"git tracks the held-out suite {name}, so builders could read it; move it outside"
            )
        try:
            return file.read_bytes() if tracked is None else tracked
        except OSError as error:
            raise InputError(f"suites.{key} names {name}, which cannot be read: {error.strerror}") from None
