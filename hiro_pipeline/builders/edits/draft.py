"""Edits that have been applied in memory, and are written only once all of them have."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches, unified_diff
from pathlib import Path, PurePosixPath

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.edits.operations import edited
from hiro_pipeline.builders.edits.source import Source
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.records.layout import FileChange, Layout, Role
from hiro_pipeline.records.verdicts import Obstacle
from hiro_pipeline.sandbox.folders import files_in

_LONGEST_NAME_BYTES, _LONGEST_PATH_BYTES = 255, 700


@dataclass(frozen=True)
class EditedFiles:
    folder: Path
    files: Mapping[str, Source] = field(default_factory=dict)

    def applying(self, edits: Iterable[Edit]) -> "EditedFiles":
        draft = self
        for edit in edits:
            path = draft._checked(edit.path)
            source = edited(draft._starting_point(path, edit.operation), edit)
            try:
                source.encode()
            except UnicodeError as error:
                raise Unusable(
                    Obstacle.PATCH_APPLICATION, f"{path} cannot hold the new text: {error}"
                ) from None
            draft = EditedFiles(self.folder, {**draft.files, path: source})
        return draft

    @property
    def changed(self) -> list[str]:
        return [path for path, source in self.files.items() if source != self._on_disk(path)]

    def source(self, name: str) -> Source | None:
        path = self._checked(name)
        return self.files.get(path) or self._on_disk(path)

    def role(self, name: str, layout: Layout) -> Role:
        """What the gates will take this file for."""
        path = self._checked(name)
        if path in self.files and not (self.folder / path).exists():
            return layout.role_of(FileChange(path, None, self.files[path].encode()))
        return layout.role_in(self.folder, path)

    def diff(self) -> str:
        return "\n".join(
            line
            for path in self.changed
            for line in unified_diff(
                (self._on_disk(path) or Source()).lines, self.files[path].lines, path, path, lineterm=""
            )
        )

    def write(self) -> None:
        for path in self.changed:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(self.files[path].encode())

    def _starting_point(self, path: str, operation: Operation) -> Source:
        source = self.source(path)
        if operation is Operation.CREATE and source and source.lines:
            raise Unusable(Obstacle.DUPLICATE_CREATION, f"{path} already exists. Use modify or append.")
        if operation is not Operation.CREATE and source is None:
            nearest = get_close_matches(path, files_in(self.folder), n=1)
            hint = f"Did you mean {nearest[0]}? " if nearest else ""
            raise Unusable(
                Obstacle.STALE_ANCHOR, f"There is no file {path}. {hint}For a new file use create."
            )
        return source or Source()

    def _on_disk(self, path: str) -> Source | None:
        if not (self.folder / path).exists():
            return None
        if source := Source.decode((self.folder / path).read_bytes()):
            return source
        raise Unusable(Obstacle.PATCH_APPLICATION, f"{path} is not a text file.")

    def _checked(self, name: str) -> str:
        path = PurePosixPath(name)
        is_too_long = len(name.encode()) > _LONGEST_PATH_BYTES or any(
            len(part.encode()) > _LONGEST_NAME_BYTES for part in path.parts
        )
        if is_too_long or not name.isprintable():
            raise Unusable(Obstacle.MALFORMED_PLAN, f"{name[:80]!r} is not a path.")
        leaves = path.is_absolute() or {"..", ".git"} & {part.lower() for part in path.parts}
        if leaves or any((self.folder / step).is_symlink() for step in (path, *path.parents[:-1])):
            raise Unusable(Obstacle.SCOPE, f"{name} is not a plain file inside the repository.")
        is_folder = (self.folder / path).is_dir() or any(
            path in PurePosixPath(new).parents for new in self.files
        )
        if is_folder or any((self.folder / up).is_file() or str(up) in self.files for up in path.parents):
            raise Unusable(Obstacle.PATCH_APPLICATION, f"{name} is a folder, or lies under a file.")
        return str(path)
