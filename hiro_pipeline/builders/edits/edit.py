"""One edit, as a model asks for it."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Operation(StrEnum):
    CREATE = auto()
    MODIFY = auto()
    APPEND = auto()
    REPLACE_SYMBOL = auto()
    INSERT_BEFORE = auto()
    ADD_IMPORT = auto()


@dataclass(frozen=True)
class Edit:
    operation: Operation
    path: str
    text: str
    """The new lines, joined by line feeds."""
    anchor: str = ""
    """The lines that `modify` replaces, or that `insert_before` goes in front of."""
    symbol: str = ""
    """A dotted name in the file. The edit reaches nothing outside it."""

    @property
    def place(self) -> str:
        return f"{self.path}::{self.symbol}" if self.symbol else self.path
