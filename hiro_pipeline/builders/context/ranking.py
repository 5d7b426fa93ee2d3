"""Which passages matter to a report, most likely first."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from hiro_pipeline.builders.context.passages import Kind, Passage, code_names, identifiers, phrases, words
from hiro_pipeline.builders.edits.symbols import ends_with
from hiro_pipeline.builders.interface import BuildFolder
from hiro_pipeline.builders.templates.edit_runner import EditRunner
from hiro_pipeline.records.cases import Case

Scores = dict[Passage, float]
Executed = Mapping[str, Set[int]]
"""The lines that the failing calls ran in each file, counted from one."""

# What each sign adds to a passage's score. The best match in words alone scores one.
_IN_TRACEBACK, _NAMED, _QUOTED, _EXECUTED, _MENTIONED = 3.0, 2.0, 2.0, 1.0, 0.3
# The shares of a score that pass to what a passage uses, and from a class to its methods.
_TO_USED, _TO_MEMBERS = 0.4, 0.5
_HOPS = 3
_FRAME = re.compile(r"(?<![\w./\\-])([\w./\\-]+\.py)(?:\", line |:)(\d{1,9})")


_CPU_SECONDS_EACH, _SECONDS_IN_ALL = 2, 60


@dataclass(frozen=True)
class Clues:
    text: str
    """The report, and the replay's calls and tracebacks."""
    feedback: str = ""
    """On an earlier edit. Only the places in it count, for its words are Hiro's."""
    executed: Executed = field(default_factory=dict)

    @cached_property
    def frames(self) -> list[tuple[str, int]]:
        found = _FRAME.findall(f"{self.text}\n{self.feedback}")
        return [(path.replace("\\", "/"), int(line) - 1) for path, line in found]

    def frames_in(self, passage: Passage) -> list[int]:
        """A user's traceback names an installed copy, whose path only ends as ours does."""
        ending = "/" + "/".join(passage.path.removeprefix("src/").split("/")[-2:])
        return [line for path, line in self.frames if f"/{path}".endswith(ending) and line in passage.lines]

    def ran(self, passage: Passage) -> bool:
        executed = self.executed.get(passage.path, ())
        body = (line for line in passage.lines if line > max(passage.heading, default=-1))
        return passage.kind is Kind.FUNCTION and any(line + 1 in executed for line in body)


def rank(passages: Sequence[Passage], clues: Clues) -> Scores:
    passages = [passage for passage in passages if passage.kind is not Kind.IMPORT]
    in_words = likeness(passages, clues.text)
    signs: Scores = defaultdict(float)
    for passage, weight in (*_named(passages, clues.text), *_quoted(passages, clues.text)):
        signs[passage] += weight
    for passage in passages:
        signs[passage] += _IN_TRACEBACK * bool(clues.frames_in(passage)) + _EXECUTED * clues.ran(passage)
    passed_on = _spread(passages, {passage: signs[passage] + in_words[passage] ** 2 for passage in passages})
    return in_order({one: in_words[one] + signs[one] + passed_on[one] for one in passages})


def in_order(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def likeness(passages: Sequence[Passage], text: str) -> Scores:
    """Okapi BM25, scaled so that the best passage scores one."""
    asked = set(words(text))
    holding = Counter(word for passage in passages for word in asked & passage.words.keys())
    usual_length = sum(passage.words.total() for passage in passages) / max(len(passages), 1) or 1

    def score(passage: Passage) -> float:
        damping = 1.2 * (0.25 + 0.75 * passage.words.total() / usual_length)
        return math.fsum(
            math.log(1 + len(passages) / holding[word])
            * passage.words[word]
            / (passage.words[word] + damping)
            for word in asked & passage.words.keys()
        )

    scores = {passage: score(passage) for passage in passages}
    best = max(scores.values(), default=0) or 1
    return {passage: value / best for passage, value in scores.items()}


def _named(passages: Sequence[Passage], text: str) -> Iterator[tuple[Passage, float]]:
    by_name, dotted = _by_name(passages), code_names(text)
    as_code = {step for name in dotted for step in name.split(".")}
    for word in set(identifiers(text)) & by_name.keys():
        same_name = by_name[word]
        exact = [one for one in same_name if one.owner and any(ends_with(name, one.name) for name in dotted)]
        is_code = word in as_code or word[0].isupper()
        for passage in exact or same_name:
            weight = 2 * _NAMED if exact else _NAMED if is_code else _MENTIONED
            yield passage, weight / math.sqrt(len(exact or same_name))


def _quoted(passages: Sequence[Passage], text: str) -> Iterator[tuple[Passage, float]]:
    said = phrases(text)
    shared = {passage: len(said & phrases(passage.messages)) for passage in passages if passage.messages}
    quoted = {passage: number for passage, number in shared.items() if number}
    for passage, number in quoted.items():
        yield passage, _QUOTED * min(number / 2, 1) / math.sqrt(len(quoted))


def _spread(passages: Sequence[Passage], scores: Scores) -> Scores:
    """The fault is often a step or two from what the report names: in a helper, a method or a base class."""
    by_name = _by_name(passages)
    members = defaultdict(list)
    for passage in passages:
        members[passage.path, passage.owner].append(passage)

    def neighbours(passage: Passage) -> Iterator[tuple[Passage, float]]:
        if passage.kind is Kind.CLASS:
            yield from ((member, _TO_MEMBERS) for member in members[passage.path, passage.name])
        for name in passage.uses & by_name.keys():
            same_name = [one for one in by_name[name] if one is not passage]
            near = [one for one in same_name if one.path == passage.path] or same_name
            near = [one for one in near if one.owner == passage.owner] or near
            share = _TO_MEMBERS if name in passage.bases else _TO_USED
            yield from ((one, share / math.sqrt(len(near))) for one in near)

    received: Scores = defaultdict(float)
    for _ in range(_HOPS):
        senders = in_order({passage: max(score, received[passage]) for passage, score in scores.items()})
        for sender, score in list(senders.items())[:50]:
            for passage, share in neighbours(sender):
                received[passage] = max(received[passage], score * share)
    return received


def _by_name(passages: Sequence[Passage]) -> dict[str, list[Passage]]:
    by_name = defaultdict(list)
    for passage in passages:
        by_name[passage.short_name].append(passage)
    return by_name


def lines_run_by(cases: Sequence[Case], build_folder: BuildFolder) -> Executed:
    """Only a clue: a call that is cut short gives the lines that it reached."""
    calls = [(case.inputs(), _CPU_SECONDS_EACH) for case in cases]
    [results] = EditRunner(build_folder, time.monotonic() + _SECONDS_IN_ALL).run([None], calls, trace=True)
    lines = defaultdict(set)
    for result in results:
        for covered in result.coverage:
            lines[covered.path].add(covered.line)
    return lines
