"""What was looked at, how it stands, and what to do about it."""

from typing import Literal

from hiro_pipeline.records.record import Record

Health = Literal["ok", "warning", "misconfigured", "unavailable"]


class Diagnosis(Record):
    name: str
    outcome: Health
    detail: str
    remedy: str = ""

    @property
    def is_fault(self) -> bool:
        return self.outcome not in ("ok", "warning")


def ok(name: str, detail: str) -> Diagnosis:
    return Diagnosis(name=name, outcome="ok", detail=detail)


def warning(name: str, detail: object, remedy: str) -> Diagnosis:
    return Diagnosis(name=name, outcome="warning", detail=str(detail), remedy=remedy)


def misconfigured(name: str, detail: object, remedy: str) -> Diagnosis:
    return Diagnosis(name=name, outcome="misconfigured", detail=str(detail), remedy=remedy)


def unavailable(name: str, detail: object, remedy: str) -> Diagnosis:
    return Diagnosis(name=name, outcome="unavailable", detail=str(detail), remedy=remedy)
