"""A patch, file by file."""

from dataclasses import dataclass

REGULAR, EXECUTABLE = "100644", "100755"


@dataclass(frozen=True)
class FileChange:
    """Content is None on the side where the file does not exist. Modes are git's."""

    path: str
    before: bytes | None
    after: bytes | None
    mode_before: str = REGULAR
    mode_after: str = REGULAR

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py")
