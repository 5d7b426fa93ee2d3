"""The two context objects: a `Project` is a target and its state, a `Workspace` is one revision of it."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from hiro_pipeline.git.repository import Repository, absent_from, own_environment
from hiro_pipeline.git.trees import carried_files, changes_between, export, merged
from hiro_pipeline.inputs.case_files import log_files, parse_cases
from hiro_pipeline.inputs.policy_file import parse_policy, read_policy
from hiro_pipeline.ledger.files import ReentrantLock
from hiro_pipeline.ledger.home import LEDGER, state_folder
from hiro_pipeline.ledger.ledger import Ledger
from hiro_pipeline.ledger.packets import Packets
from hiro_pipeline.lifecycle.idea_state import IdeaState
from hiro_pipeline.lifecycle.retries import BuilderIdentity
from hiro_pipeline.records.cases import Suites
from hiro_pipeline.records.errors import InputError, RetryLater, Tampering
from hiro_pipeline.records.ideas import Idea
from hiro_pipeline.records.layout import FileChange, Layout, Role
from hiro_pipeline.records.packets import Basis, Construction
from hiro_pipeline.records.policy import BUILDER_KIT, POLICY_FILE, Confinement, Policy, PromotionPolicy
from hiro_pipeline.records.record import sha256
from hiro_pipeline.records.redaction import LARGEST_FILE_BYTES, Secrets, in_environment, in_file
from hiro_pipeline.records.text import name_some
from hiro_pipeline.sandbox.baselines import Baselines
from hiro_pipeline.sandbox.builds import Builds
from hiro_pipeline.sandbox.children import Ran, run_trusted
from hiro_pipeline.sandbox.cluster import REDIS, redis_address
from hiro_pipeline.sandbox.folders import Tree, scratch, sweep, why_no_room
from hiro_pipeline.sandbox.interpreter import locate, question
from hiro_pipeline.sandbox.runner import Runner
from hiro_pipeline.sandbox.sandbox import Sandbox

_PACKAGE = Path(__file__).parent
_CONSTRUCTION = ("builders/", "lifecycle/", "steps/building.py", "steps/construct.py")
_LEFTOVERS = ("baselines/*", ".draft-*", "*/.draft-*", "leases/*", "permits/*", "published/*", "inbox/done/*")
_LEFTOVERS_KEPT_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class OwnCode:
    whole: str
    construction: str

    @classmethod
    def read(cls) -> "OwnCode":
        files = sorted(
            f"{folder}/{name}".removeprefix(f"{_PACKAGE}/")
            for folder, _, names in os.walk(_PACKAGE)
            for name in names
            if name.endswith((".py", ".jinja"))
        )
        digests = [f"{file} {sha256((_PACKAGE / file).read_bytes())}" for file in files]
        return cls(
            sha256(" ".join(digests)),
            sha256(" ".join(line for line in digests if line.startswith(_CONSTRUCTION))),
        )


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


def silence(message: str) -> None:
    pass


@dataclass(frozen=True)
class Project:
    repository: Repository
    home: Path
    say: Callable[[str], None] = silence
    """Tells a person how long work is going."""
    clock: Callable[[], float] = time.time
    make_runner: "Callable[[Policy, Sandbox], Runner] | None" = None
    """Set where tests and cases are to run on other machines."""

    @classmethod
    def at(cls, folder: Path, say: Callable[[str], None] = silence) -> "Project":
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

    def tidy(self) -> None:
        """Clear away what crashes and old revisions leave behind. Evidence is never touched."""
        sweep()
        for path in [path for pattern in _LEFTOVERS for path in self.home.glob(pattern)]:
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _LEFTOVERS_KEPT_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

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

    def idea(self, idea_state: IdeaState) -> Idea:
        """The idea as it was submitted."""
        with self.ledger.reading() as ledger:
            return ledger.submission(idea_state).idea


def with_any_cluster(project: Project) -> Project:
    if not os.environ.get(REDIS):
        return project
    redis_address()
    from hiro_pipeline.sandbox.cluster.coordinator import RemoteRunner

    return replace(project, make_runner=partial(RemoteRunner, pipeline_code=project.own_code.whole))


@dataclass(frozen=True)
class Workspace:
    project: Project
    policy: Policy
    branch: str
    head: str
    stacked: bool = False
    """`head` is no commit of the branch, but a candidate that has yet to land."""
    _open: ExitStack = field(default_factory=ExitStack, init=False, compare=False, repr=False)

    def __enter__(self) -> Self:
        """`base` and `runner` are made when first used, and last until the block ends."""
        return self

    def __exit__(self, *error: object) -> None:
        for name in ("base", "runner"):
            vars(self).pop(name, None)
        self._open.close()

    @property
    def repository(self) -> Repository:
        return self.project.repository

    @property
    def root(self) -> Path:
        return self.project.root

    @cached_property
    def base(self) -> Tree:
        return self._open.enter_context(self.exported(self.head))

    @cached_property
    def runner(self) -> Runner:
        policy = self.policy
        self.ensure_consent(policy.sandbox)
        interpreter = question(locate(policy.target.python, self.root))
        paths = policy.target.import_paths or (("src",) if (self.base.export / "src").is_dir() else (".",))
        builds = Builds.under(policy, self.project.home)
        sandbox = Sandbox(policy.sandbox, interpreter, paths, self.root, self.hidden, self.secrets, builds)
        self._open.callback(sandbox.closed.set)
        return (self.project.make_runner or Runner)(policy, sandbox)

    @property
    def is_untested(self) -> bool:
        """A project whose first test is still to be written has nothing to collect."""
        folders = (self.base.export / folder for folder in self.policy.target.tests)
        return self.policy.suites.regression is None and not any(map(Path.exists, folders))

    @cached_property
    def baselines(self) -> Baselines:
        sandbox = self.runner.sandbox
        key = [
            *(self.repository.tree_of(self.head), self.policy.digest(), sandbox.interpreter.digest()),
            *(sha256(file.read_bytes()) for file in self.carried),
            *(sandbox.isolation, repr(sandbox.passed_environment()), self.project.own_code.whole),
        ]
        return Baselines(self.project.home / "baselines", sha256(" ".join(key)))

    @contextmanager
    def exported(self, commit: str) -> Iterator[Tree]:
        with scratch() as folder:
            export(self.repository, commit, folder, self.carried)
            yield Tree(folder)

    def frozen_tree(self, candidate: Construction) -> str:
        """Made again from the packet, since git may have collected objects that no ref held."""
        tree = merged(self.repository, self.head, candidate.patch)
        if tree is None or tree != candidate.tree:
            raise Tampering(f"the frozen patch no longer gives the tree {candidate.tree}")
        return tree

    def changes_of(self, candidate: Construction) -> tuple[FileChange, ...]:
        return changes_between(self.repository, self.head, self.frozen_tree(candidate))

    def run_command(self, command: Sequence[str]) -> Ran:
        return run_trusted(
            command, self.root, own_environment(), self.policy.suites.timeout_seconds, self.secrets
        )

    def ensure_ready(self) -> None:
        """Asked before a measurement, and after one that failed: a target that is down proves nothing."""
        if (command := self.policy.suites.ready) and not (ran := self.run_command(command)).succeeded:
            raise RetryLater(f"suites.ready failed: {ran.summary}")

    @classmethod
    def of(cls, project: Project) -> "Workspace":
        policy = project.policy()
        branch = project.repository.branch(policy.target.branch)
        return cls(project, policy, branch, project.repository.head(branch))

    @classmethod
    def for_check(cls, project: Project) -> "Workspace":
        """The checkout may hold the commits under check, which must not set the rules, nor run unconfined."""
        policy, repository = project.policy(), project.repository
        branch = repository.branch(policy.target.branch)
        # A checkout in CI often has the branch only as origin's.
        tips = map(repository.resolve, (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"))
        workspace = cls(project, policy, branch, next(filter(None, tips), None) or repository.head(branch))
        unmerged = (repository.ask("diff", "--name-only", "-z", f"{workspace.head}...HEAD") or "").split("\0")
        if POLICY_FILE in unmerged and (committed := workspace.committed_policy):
            project.say(f"The commits that are checked out change {POLICY_FILE}, so that of {branch} applies")
            workspace, policy = replace(workspace, policy=committed), committed
            unmerged.remove(POLICY_FILE)
        environment = Path(policy.target.python or ".venv/bin/python").parent.parent
        trusted = {Path(POLICY_FILE), environment, *map(Path, policy.suites.ready or ())} - {Path()}
        # `suites.ready` may also run a module, and then any file that no patch may change could be that one.
        layout = Layout(policy)
        changed = [
            path
            for path in filter(None, unmerged)
            if any(map(Path(path).is_relative_to, trusted))
            or (policy.suites.ready and layout.role(path) is Role.PROTECTED)
        ]
        if changed:
            raise InputError(
                f"the commits that are checked out are not on {branch}, and change {name_some(changed)}, "
                f"which Hiro would have to trust; check out {branch}"
            )
        return workspace

    @cached_property
    def committed_policy(self) -> Policy | None:
        with suppress(InputError):
            return parse_policy(self.repository.file(self.head, POLICY_FILE) or b"")
        return None

    @property
    def promotion(self) -> PromotionPolicy:
        """What a promotion is owed goes on unqualified, when the checkout may be on another branch."""
        return (self.committed_policy or self.policy).promotion

    @cached_property
    def basis(self) -> Basis:
        if fault := self.why_uncommitted():
            raise InputError(f"{fault}; commit it there")
        code = self.project.own_code.whole
        return Basis(
            revision=self.head, policy=self.policy.digest(), pipeline_code=code, suites=self.suites_digest
        )

    @cached_property
    def builder(self) -> BuilderIdentity:
        settings = self.policy.builder
        return BuilderIdentity(
            machinery=sha256(self.project.own_code.construction + settings.digest()),
            kit=self.repository.resolve(f"{self.head}:{BUILDER_KIT}") or "",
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
        root, policy = self.root, self.policy
        held_out = [self.suite_path(policy.suites.held_out)] if policy.suites.held_out else []
        logs = [root / name for names in log_files(policy.discovery.logs, root).values() for name in names]
        logs = [file for file in logs if file.is_file()]
        return tuple(path.resolve() for path in (self.project.home, *held_out, *logs))

    @cached_property
    def carried(self) -> list[Path]:
        return carried_files(self.root, self.policy.target.carry, self.hidden)

    @cached_property
    def secrets(self) -> Secrets:
        return find_secrets(self.repository, self.head, self.policy, self.carried)

    def ensure_consent(self, section: Confinement) -> None:
        """Only the branch can ask for code to run bare: the checkout may hold the patch under check."""
        if section.isolation != "process":
            return
        repository = self.repository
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
        return (self.root / Path(name).expanduser()).resolve()

    @cached_property
    def _suite_files(self) -> dict[str, tuple[str, bytes]]:
        names = {"public": self.policy.suites.public, "held_out": self.policy.suites.held_out}
        return {key: (name, self._read_suite(key, name)) for key, name in names.items() if name}

    def _read_suite(self, key: str, name: str) -> bytes:
        """A suite that git tracks is read from the branch, whatever is checked out."""
        repository, file = self.repository, self.suite_path(name)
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
