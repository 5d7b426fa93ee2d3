"""Where untrusted code runs: a private copy of a tree, a scrubbed environment, and limits."""

import os
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hiro_pipeline.records.errors import RetryLater
from hiro_pipeline.records.policy import BuilderPolicy, SandboxPolicy
from hiro_pipeline.records.redaction import Secrets
from hiro_pipeline.records.runs import Isolation
from hiro_pipeline.sandbox.access import Access, mounts_of
from hiro_pipeline.sandbox.builds import Builds, BuiltTree
from hiro_pipeline.sandbox.children import Child, Limits, run_child
from hiro_pipeline.sandbox.folders import Tree, scratch, why_no_room
from hiro_pipeline.sandbox.interpreter import Interpreter, installation
from hiro_pipeline.sandbox.levels import LEVELS, choose_level

_INSIDE = Path(__file__).with_name("inside")
_HALF_WRITTEN = shutil.ignore_patterns("*.pyc.*")


@dataclass(frozen=True)
class Sandbox:
    policy: SandboxPolicy | BuilderPolicy
    interpreter: Interpreter
    import_paths: tuple[str, ...]
    checkout: Path
    hidden: tuple[Path, ...] = ()
    """Beside the checkout and the home folder: the state folder, the held-out suite and the logs."""
    secrets: Secrets = field(default_factory=Secrets)
    builds: Builds | None = None
    closed: threading.Event = field(default_factory=threading.Event, init=False, compare=False)
    """Setting it ends whatever other threads still run here."""

    @cached_property
    def isolation(self) -> Isolation:
        return choose_level(self.policy)

    def built(self, tree: Tree) -> BuiltTree:
        """An agent gets the source alone."""
        if self.builds is None or not isinstance(self.policy, SandboxPolicy):
            return BuiltTree()
        surroundings = [
            self.policy.digest(),
            self.interpreter.digest(),
            self.isolation,
            self.passed_environment(),
        ]
        return self.builds.of(tree, self.source_folder, repr(surroundings))

    @contextmanager
    def run_folder(self, tree: Tree, built: BuiltTree | None = None) -> Iterator["RunFolder"]:
        built = built or self.built(tree)
        with self.source_folder(tree) as run_folder:
            built.lay_over(run_folder.tree)
            yield replace(run_folder, built=built)

    @contextmanager
    def source_folder(self, tree: Tree) -> Iterator["RunFolder"]:
        """With nothing built."""
        with scratch() as folder:
            tree.copy_to(folder / "tree")
            shutil.copytree(_INSIDE, folder / "lib/hiro_inside", ignore=_HALF_WRITTEN)
            (folder / "home").mkdir()
            (folder / "tmp").mkdir()
            # Stops pytest's search for settings, in a tree that has none, before it reaches a stranger's.
            (folder / "pytest.ini").touch()
            if isinstance(self.policy, SandboxPolicy):
                _tell_git_the_root(folder)
            yield RunFolder(self, folder)

    def environment(self) -> dict[str, str]:
        """All that the policy adds. A variable that is passed, and set, goes before a literal one."""
        return (self.policy.env if isinstance(self.policy, SandboxPolicy) else {}) | self.passed_environment()

    def passed_environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.policy.pass_env if name in os.environ}

    def redact(self, text: str) -> str:
        return self.secrets.mask(text)

    def readable_folders(self) -> list[Path]:
        """The interpreter's folders, without the way back into the checkout that an editable install adds."""
        prefix, *others = map(Path, self.interpreter.folders)
        return [prefix] + [
            path
            for folder in others
            if not folder.is_relative_to(prefix) and not folder.resolve().is_relative_to(self.checkout)
            for path in _importable(folder)
        ]


def _tell_git_the_root(folder: Path) -> None:
    """An empty repository beside the tree, for tests that find their files by `git rev-parse`."""
    for name in ("objects", "refs"):
        (folder / ".git" / name).mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".git/config").write_text("[core]\nrepositoryformatversion = 0\nworktree = ../tree\n")
    # Git refuses this index. With none, a test of every tracked file would find no file, and pass.
    (folder / ".git/index").touch()


def _importable(folder: Path) -> list[Path]:
    """An editable install may put another project's whole checkout on the path, its `.env` and all."""
    if not any((folder / mark).exists() for mark in (".git", "pyproject.toml", "setup.py")):
        return [folder]
    packages = {file.parent for file in folder.glob("*/*.py")} | {
        file.parents[1] for file in folder.glob("*/*/__init__.py")
    }
    modules = (file for pattern in ("*.py", "*.so", "*.egg-info") for file in folder.glob(pattern))
    return [path for path in (*packages, *modules) if not path.name.startswith(".")]


@dataclass(frozen=True)
class RunFolder:
    """A folder for one side's run: its `tree`, and beside it the files that pass in and out."""

    sandbox: Sandbox
    folder: Path
    built: BuiltTree = field(default_factory=BuiltTree)

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def seen_as(self) -> Path:
        """The folder's path from inside."""
        return LEVELS[self.sandbox.isolation].seen_as(self.folder)

    @property
    def tree_seen_as(self) -> Path:
        return self.seen_as / "tree"

    def run_python(self, arguments: Sequence[str], seconds: float) -> Child:
        """The modules of `sandbox/inside` import there as the package `hiro_inside`."""
        return self._run([self.sandbox.interpreter.executable, *arguments], seconds, self._environment())

    def run_tool(self, command: Sequence[str], seconds: float) -> Child:
        """Run a linter or formatter: a script in the tree, or a program that is installed."""
        name, *arguments = command
        if "/" in name and not Path(name).is_absolute() and (self.tree / name).exists():
            return self._run(command, seconds, self._environment())
        program = shutil.which(self.sandbox.checkout / name if "/" in name else name, path=self._search_path)
        if program is None:
            raise RetryLater(f"the command {name} is not installed")
        return self._run([str(program), *arguments], seconds, self._environment(), [Path(program)])

    def run_agent(self, command: Sequence[str], seconds: float, variables: Mapping[str, str]) -> Child:
        """The tree stays off the import path, where it could shadow the agent's own modules."""
        environment = {**self._environment(), "PATH": self._search_path, **variables}
        del environment["PYTHONPATH"]
        # The agent may be started through another program, such as `env` or `timeout`.
        found = (
            shutil.which(word, path=self._search_path)
            for word in command
            if "/" not in word or word[0] == "/"
        )
        programs = [Path(program) for program in found if program]
        return self._run(command, seconds, environment | self.sandbox.passed_environment(), programs)

    def read(self, name: str) -> bytes:
        """What the child left under this name. A link could lead outside, so it counts as nothing."""
        file = self.folder / name
        return file.read_bytes() if file.is_file() and file.resolve() == file else b""

    @property
    def _search_path(self) -> str:
        return os.pathsep.join([str(Path(self.sandbox.interpreter.executable).parent), *os.get_exec_path()])

    def _run(
        self,
        command: Sequence[str],
        seconds: float,
        environment: Mapping[str, str],
        programs: Sequence[Path] = (),
    ) -> Child:
        sandbox, policy = self.sandbox, self.sandbox.policy
        # Whatever ran now would meet stale products, or none.
        if self.built.failure:
            return self.built.failure
        if cause := why_no_room(self.folder.parent):
            raise RetryLater(cause)
        limits = Limits(seconds, policy.memory_mb, policy.output_mb, sandbox.closed)
        with LEVELS[sandbox.isolation].confined(self._access(programs), command) as confined:
            child = run_child(confined, self.tree, environment, limits)
        # We go on to read and write there, and must not be led outside.
        for folder in (self.tree, self.folder / "tmp"):
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        return replace(child, output=sandbox.redact(child.output).replace(f"{self.seen_as}/tree/", ""))

    def _access(self, programs: Sequence[Path]) -> Access:
        sandbox = self.sandbox
        readable = [*sandbox.readable_folders(), *mounts_of(sandbox.policy, sandbox.checkout, sandbox.hidden)]
        needed = [path for program in programs for path in installation(program, self._search_path)]
        readable += [path for path in needed if not any(map(path.is_relative_to, readable))]
        return Access(
            self.folder,
            sandbox.interpreter.executable,
            readable=tuple(readable),
            hidden=(sandbox.checkout, Path.home(), *sandbox.hidden),
            network=sandbox.policy.network,
            hosts=sandbox.policy.reachable,
        )

    def _environment(self) -> dict[str, str]:
        run_folder = self.seen_as
        import_paths = [
            *(run_folder / "tree" / path for path in self.sandbox.import_paths),
            run_folder / "lib",
        ]
        return {
            "PATH": f"{Path(self.sandbox.interpreter.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(run_folder / "home"),
            # On the tree's own mount, so that a file can be renamed or linked from one to the other.
            "TMPDIR": str(run_folder / "tmp"),
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            **self.sandbox.environment(),
            "PYTHONPATH": os.pathsep.join(map(str, import_paths)),
            # Exports hold no bytecode and gain none, so none can be stale.
            "PYTHONDONTWRITEBYTECODE": "1",
            # The machine's settings are out of sight, and git stops at a file that it may not read.
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": os.pathsep.join(
                map(str, (run_folder.parent, run_folder / "tmp", run_folder / "home"))
            ),
        }
