"""Ideas: what the pipeline is asked to fix."""

import re
import unicodedata
from enum import IntEnum, StrEnum
from typing import Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from hiro_pipeline.records.cases import Case, ExceptionName
from hiro_pipeline.records.record import Record, sha256
from hiro_pipeline.records.text import folded, one_line

# An id is a partition key, a branch name and part of a file name, so it must be safe as all three.
_VALID_ID = re.compile(r"(?!.*\.\.)(?!.*\.(lock)?$)[A-Za-z0-9_][A-Za-z0-9_.-]{0,79}")
_READ_OF_A_TITLE = 100_000

Kind = Literal["fix", "feature", "refactor"]
KINDS = {**{kind: kind for kind in get_args(Kind)}, "bug": "fix", "defect": "fix", "enhancement": "feature"}
"""By their own names, and by those that trackers give them."""

ISSUE_REFERENCE = r"(#[0-9]+|https?://[A-Za-z0-9_.:/-]+/issues/[0-9]+)"
BODY_LIMIT, REPLAY_LIMIT, PEERS_LIMIT = 100_000, 200, 1000


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def weight(self) -> int:
        return list(Severity).index(self) + 1


class Lane(IntEnum):
    REPAIR = 1
    INCIDENT = 2
    OTHER = 3


class Idea(Record):
    id: str = Field(default="", coerce_numbers_to_str=True)
    title: str = Field(min_length=1, max_length=500)
    body: str = Field(default="", max_length=BODY_LIMIT)
    severity: Severity = Severity.MEDIUM
    mechanism: str | None = None
    raises: ExceptionName | None = None
    kind: Kind = "fix"
    evidence: Literal["targeted", "superiority"] = "targeted"
    replay: tuple[Case, ...] = Field(default=(), max_length=REPLAY_LIMIT)
    peers: tuple[Case, ...] = Field(default=(), max_length=PEERS_LIMIT)
    closes: str | None = Field(default=None, max_length=2000, pattern=rf"^{ISSUE_REFERENCE}$")
    """The issue that its commit is to close."""
    private: bool = False
    """Its cases came from real traffic: they stay out of commits, and displays redact them."""

    @field_validator("title", mode="before")
    @classmethod
    def _on_one_line(cls, title: object) -> object:
        return one_line(title[:_READ_OF_A_TITLE]) if isinstance(title, str) else title

    @field_validator("severity", "evidence", mode="before")
    @classmethod
    def _in_any_case(cls, word: object) -> object:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("kind", mode="before")
    @classmethod
    def _by_its_usual_name(cls, word: object) -> object:
        return KINDS.get(plain := word.strip().lower(), plain) if isinstance(word, str) else word

    @model_validator(mode="after")
    def _a_refactor_changes_nothing(self) -> Self:
        if self.kind == "refactor" and (self.replay or self.evidence == "superiority"):
            raise ValueError(
                "a refactor changes no behaviour, so it has no replay and cannot gain on the cases"
            )
        return self

    @property
    def lane(self) -> Lane:
        return Lane.INCIDENT if self.replay else Lane.OTHER

    def identity(self, patch: bytes | None) -> str:
        """Equal for two arrivals of one incident, however they are titled or numbered."""
        calls = sorted(case.inputs().digest() + case.expect.digest() for case in self.replay)
        words = [self.id, folded(self.title), folded(self.body), self.raises or ""]
        # Identities are stored, and those of the first fixes name no kind.
        proof = self.evidence if self.kind == "fix" else f"{self.evidence} {self.kind}"
        return sha256("\0".join([*(calls or words), proof, sha256(patch or b"")]))

    def preferred_id(self) -> str:
        return self.id if is_valid_id(self.id) else slug(self.id or self.title) or "idea"


class Submission(Record):
    """An idea on its way into the queue."""

    idea: Idea
    patch: bytes | None = None
    group: str | None = None
    """Set where discovery saw cases fail just now. Arrivals of one group are one idea until it is fixed."""
    sightings: tuple[str, ...] = ()
    """Digests of what was seen. Each counts as one occurrence, however often it is reported."""
    discovered: bool = False
    """Its source is asked again at every search, so whatever is not taken now comes again."""
    settled: bool = False
    """A private issue that is closed. It queues nothing, but may have been queued while it was public."""


def is_valid_id(text: str) -> bool:
    return _VALID_ID.fullmatch(text) is not None


def slug(text: str) -> str:
    unaccented = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", unaccented.lower())[:6])[:48].strip("-")
