"""Many variations of the texts that tests give the change, each in as short a program as will take it.

Code that reads a language breaks on few texts in a thousand. These are only run for their values, which
costs a fraction of a full comparison, and one text of each kind that differs goes on to that.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from random import Random

from hiro_pipeline.gates.differences.findings import Evaluated, change_between, marks_of
from hiro_pipeline.gates.differences.parents import Parent, Variation
from hiro_pipeline.gates.differences.source import code, needed_by
from hiro_pipeline.gates.differences.values import TOKEN, Neighbours, is_malformed
from hiro_pipeline.records.turns import round_robin
from hiro_pipeline.sandbox.programs import Program, ProgramResult

_LONGEST, _SITES_OF_A_WAY, _FOLLOWING = 1500, 60, 4


@dataclass(frozen=True)
class TextSite:
    parent: Parent
    index: int
    node: ast.Constant

    @property
    def text(self) -> str:
        return str(self.node.value)

    @property
    def way(self) -> frozenset[str]:
        return self.parent.lines

    @cached_property
    def users(self) -> list[int]:
        """Its own statement, and the next few that use what comes of it."""
        program = self.parent.program
        found, names = [self.index], set(code(program[self.index]).binds or self._objects)
        for at in range(self.index + 1, len(program)):
            statement = code(program[at])
            if len(found) > _FOLLOWING or not names:
                break
            if names.isdisjoint(statement.uses):
                names -= statement.binds
            else:
                found.append(at)
                names |= statement.binds
        return found

    @cached_property
    def _objects(self) -> set[str]:
        earlier = map(code, self.parent.program[: self.index])
        made = {name for one in earlier if not one.is_definition for name in one.binds}
        return made.intersection(code(self.parent.program[self.index]).uses)

    @cached_property
    def _kept(self) -> list[int]:
        """Those, what they need, and what was done to their objects before."""
        program, kept = self.parent.program, set(self.users)
        for _ in range(2):
            needed = {text for at in kept for text in needed_by(code(program[at]).uses, program[:at])}
            kept |= {at for at, text in enumerate(program[: self.users[-1]]) if text in needed}
            made = {
                name for at in kept if not code(program[at]).is_definition for name in code(program[at]).binds
            }
            kept |= {
                at
                for at, one in enumerate(map(code, program[: self.index]))
                if "*" in one.binds
                or (not one.binds and made.intersection(one.uses) and at not in self.parent.result.reaching)
            }
        return sorted(kept)

    @property
    def steps(self) -> int:
        """About what a run costs."""
        result = self.parent.result
        share = len(set(self._kept).intersection(result.reaching)) / max(len(result.reaching), 1)
        return int(result.steps * share)

    def with_text(self, text: str) -> Program:
        program = self.parent.program
        statement = code(program[self.index])
        edited = statement.spliced(statement.over(self.node, repr(text)))
        return tuple(edited if at == self.index else program[at] for at in self._kept)


@dataclass(frozen=True)
class VariedText:
    site: TextSite
    text: str
    variation: Variation


def varied_texts(parents: Sequence[Parent], neighbours: Neighbours, random: Random) -> Iterator[VariedText]:
    """Without end. Each way through the changed lines gets its share, and short texts get most."""
    ways = [
        (sites, list(accumulate(1 / ((len(one.text) + 10) * (one.steps + 1000)) ** 0.5 for one in sites)))
        for sites in _sites(parents)
    ]
    while ways:
        sites, weights = random.choices(ways, [len(sites) ** 0.3 for sites, _ in ways])[0]
        site = random.choices(sites, cum_weights=weights)[0]
        text, labels, is_weak = site.text, [], False
        for _ in range(random.choice((1, 1, 2, 2, 3))):
            varied = neighbours.text(text[:_LONGEST])
            text, is_weak = varied.text, is_weak or varied.is_weak
            labels.append(varied.label)
        yield VariedText(
            site, text, site.parent.child(site.with_text(text), f"str: {labels[-1]}", is_weak=is_weak)
        )


def _sites(parents: Sequence[Parent]) -> list[list[TextSite]]:
    by_way: dict[object, list[TextSite]] = defaultdict(list)
    for parent in sorted(parents, key=lambda parent: sum(map(len, parent.program))):
        sites = by_way[parent.lines]
        arriving = {node for _, node, _ in parent.arriving}
        for index, node in dict.fromkeys(parent.literals) if len(sites) < _SITES_OF_A_WAY else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < _LONGEST:
                site = TextSite(parent, index, node)
                has_a_form = node in arriving or len(TOKEN.findall(node.value)) > 2
                if has_a_form and not set(site.users).isdisjoint(parent.result.reaching):
                    sites.append(site)
    return [sites for sites in by_way.values() if sites]


def kind_of_difference(varied: VariedText, old: ProgramResult, new: ProgramResult) -> object | None:
    """Equal for two texts that differ in the same way. None if this one does not."""
    for key in (key for key, text in old.seen.items() if new.seen.get(key, text) != text):
        before, after = Evaluated.of(old, key), Evaluated.of(new, key)
        if change := change_between(before, after):
            signs = frozenset(re.findall(r"\W", varied.text)) - frozenset(varied.site.text)
            return varied.site.way, change, before.kind, after.kind, marks_of(before, after), signs
    return None


def in_turn(texts: Iterable[VariedText]) -> Iterator[VariedText]:
    """Each way through the changed lines has its turn, with its well-formed and short texts first."""
    by_way = defaultdict(list)
    for one in sorted(texts, key=lambda one: (is_malformed(one.text), len(one.text))):
        by_way[one.site.way].append(one)
    return round_robin(by_way.values())
