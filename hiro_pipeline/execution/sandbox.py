"""Where untrusted code runs: a private copy of a tree, a scrubbed environment, and limits."""

import os
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hiro_pipeline.domain.errors import Outage
from hiro_pipeline.domain.policy import SandboxPolicy
from hiro_pipeline.domain.runs import Isolation
from hiro_pipeline.domain.text import redact
from hiro_pipeline.execution import bubblewrap
from hiro_pipeline.execution.children import Child, Limits, run_child
from hiro_pipeline.execution.disk import why_no_room
from hiro_pipeline.execution.interpreter import Interpreter
from hiro_pipeline.execution.scratch import scratch
from hiro_pipeline.execution.trees import Tree

_INSIDE = Path(__file__).with_name("inside")
_HALF_WRITTEN = shutil.ignore_patterns("*.pyc.*")


@dataclass(frozen=True)
class Sandbox:
    policy: SandboxPolicy
    interpreter: Interpreter
    import_paths: tuple[str, ...]
    checkout: Path
    hidden: tuple[Path, ...] = ()
    """Beside the checkout and the home folder: the state folder and the held-out suite."""
    closed: threading.Event = field(default_factory=threading.Event, init=False, compare=False)
    """Setting it ends whatever other threads still run here."""

    @cached_property
    def isolation(self) -> Isolation:
        obstacle = "not wanted" if self.policy.isolation == "process" else bubblewrap.why_unusable()
        if obstacle and self.policy.isolation == "bubblewrap":
            raise Outage(f"sandbox.isolation asks for bubblewrap, but {obstacle}")
        return "process" if obstacle else "bubblewrap"

    @contextmanager
    def room(self, tree: Tree) -> Iterator["Room"]:
        with scratch() as folder:
            tree.copy_to(folder / "tree")
            shutil.copytree(_INSIDE, folder / "lib/hiro_inside", ignore=_HALF_WRITTEN)
            (folder / "home").mkdir()
            (folder / "tmp").mkdir()
            # Stops pytest's search for settings, in a tree that has none, before it reaches a stranger's.
            (folder / "pytest.ini").touch()
            yield Room(self, folder)

    def passed_environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.policy.pass_env if name in os.environ}

    def redact(self, text: str) -> str:
        return redact(text, self.passed_environment())

    def readable_folders(self) -> list[Path]:
        """The interpreter's folders, without the way back into the checkout that an editable install adds."""
        prefix, *others = map(Path, self.interpreter.folders)
        return [prefix] + [
            folder
            for folder in others
            if not folder.is_relative_to(prefix) and not folder.resolve().is_relative_to(self.checkout)
        ]


@dataclass(frozen=True)
class Room:
    """A folder for one side's run: its `tree`, and beside it the files that pass in and out."""

    sandbox: Sandbox
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def seen_as(self) -> Path:
        """The folder's path from inside."""
        return bubblewrap.ROOM if self.sandbox.isolation == "bubblewrap" else self.folder

    def run_python(self, arguments: Sequence[str], seconds: float) -> Child:
        """The modules of `execution/inside` import there as the package `hiro_inside`."""
        return self._run([self.sandbox.interpreter.executable, *arguments], seconds, [])

    def run_tool(self, command: Sequence[str], seconds: float) -> Child:
        """Run a linter or formatter: a script in the tree, or a program that is installed."""
        name, *arguments = command
        if "/" in name and not Path(name).is_absolute() and (self.tree / name).exists():
            return self._run(command, seconds, [])
        search = os.pathsep.join([str(Path(self.sandbox.interpreter.executable).parent), *os.get_exec_path()])
        program = shutil.which(self.sandbox.checkout / name if "/" in name else name, path=search)
        if program is None:
            raise Outage(f"the command {name} is not installed")
        return self._run([str(program), *arguments], seconds, _installation(Path(program)))

    def read(self, name: str) -> bytes:
        """What the child left under this name. A link could lead outside, so it counts as nothing."""
        file = self.folder / name
        return file.read_bytes() if file.is_file() and not file.is_symlink() else b""

    def _run(self, command: Sequence[str], seconds: float, tools: list[Path]) -> Child:
        sandbox, policy = self.sandbox, self.sandbox.policy
        if sandbox.isolation == "bubblewrap":
            readable = sandbox.readable_folders()
            readable += [tool for tool in tools if not any(map(tool.is_relative_to, readable))]
            hidden = (sandbox.checkout, Path.home(), *sandbox.hidden)
            command = [*bubblewrap.confine(self.folder, readable, hidden, network=policy.network), *command]
        if cause := why_no_room(self.folder.parent):
            raise Outage(cause)
        limits = Limits(seconds, policy.memory_mb, policy.output_mb, sandbox.closed)
        child = run_child(command, self.tree, self._environment(), limits)
        return replace(child, output=sandbox.redact(child.output).replace(f"{self.seen_as}/tree/", ""))

    def _environment(self) -> Mapping[str, str]:
        room = self.seen_as
        import_paths = [*(room / "tree" / path for path in self.sandbox.import_paths), room / "lib"]
        return {
            "PATH": f"{Path(self.sandbox.interpreter.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(room / "home"),
            "TMPDIR": "/tmp" if self.sandbox.isolation == "bubblewrap" else str(room / "tmp"),
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            **self.sandbox.passed_environment(),
            "PYTHONPATH": os.pathsep.join(map(str, import_paths)),
            # Exports hold no bytecode and gain none, so none can be stale.
            "PYTHONDONTWRITEBYTECODE": "1",
            "GIT_CEILING_DIRECTORIES": str(room),
        }


def _installation(program: Path) -> list[Path]:
    """A program, and what it links to: with its virtual environment, if it lives in one."""
    environment = program.resolve().parent.parent
    return [program, environment if (environment / "pyvenv.cfg").exists() else program.resolve()]
