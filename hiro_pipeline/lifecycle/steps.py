"""The steps of the lifecycle. Each is the materialisation of one asset."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Stage(StrEnum):
    QUALIFICATION = auto()
    IDEA = auto()
    FROZEN_CANDIDATE = auto()
    PAIRED_REPORT = auto()
    INTEGRATION = auto()
    CANARY_RECEIPT = auto()
    PROMOTION = auto()


ATTEMPT_STAGES = tuple(Stage)[2:]


@dataclass(frozen=True)
class Step:
    stage: Stage
    idea_id: str = ""
    serial: int = 0
    """Counts an idea's candidates. A reapplied patch is a new candidate, though not a new attempt."""

    @classmethod
    def at(cls, stage: Stage, partition: str) -> "Step":
        idea_id, _, serial = partition.rpartition(".")
        if stage in ATTEMPT_STAGES and serial.isdecimal():
            return cls(stage, idea_id, int(serial))
        return cls(stage, partition)

    @classmethod
    def named(cls, name: str) -> "Step":
        stage, _, partition = name.partition(" ")
        return cls.at(Stage(stage), partition)

    @property
    def partition(self) -> str:
        return f"{self.idea_id}.{self.serial}" if self.stage in ATTEMPT_STAGES else self.idea_id

    def __str__(self) -> str:
        return f"{self.stage} {self.partition}".strip()
