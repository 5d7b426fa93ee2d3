"""The search: run the seeds on both sides, vary those that reach the change, and keep what differs."""

import ast
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.findings import NEW_KEYWORD, FoundDifference, findings_in
from hiro_pipeline.gates.differences.parents import Parent, Variation
from hiro_pipeline.gates.differences.seeds import Seed
from hiro_pipeline.gates.differences.source import code, needed_by, pruned, statements_of, with_imports
from hiro_pipeline.gates.differences.sweep import sweep
from hiro_pipeline.gates.differences.texts import VariedText, in_turn, kind_of_difference, varied_texts
from hiro_pipeline.gates.differences.variations import Variations
from hiro_pipeline.sandbox.programs import VALUE, Program, ProgramResult, ProgramRunner

_BATCH, _KEPT_PER_GROUP, _DEEPEST, _MOST_HANGS = 50, 5, 3, 4
# In traced steps, each about a microsecond. So they end a search a little before its time does.
_STEPS_PER_INPUT, _STEPS_OF_A_RUN, _STEPS_OF_A_VIEW, _STEPS_OF_A_HANG = 3800, 500, 11, 250_000
_SECONDS_PER_INPUT = 0.0045
_SHARE_OF_TEXTS, _TEXTS_PER_INPUT = 0.3, 6
# For code that waits. Generous, so that a busy machine seldom meets it.
_LEAST_ELAPSED_SECONDS, _ELAPSED_SECONDS_PER_INPUT = 30, 0.04


@dataclass(frozen=True)
class Sides:
    old: ProgramRunner
    new: ProgramRunner

    def __iter__(self) -> Iterator[ProgramRunner]:
        return iter((self.old, self.new))


class InputSearch:
    """Every choice is made by seed and by traced steps. Time can only end it sooner."""

    def __init__(self, sides: Sides, changed: ChangedCode, budget: int) -> None:
        self._sides, self._changed, self._budget = sides, changed, budget
        self._random = Random(0)
        self._tried: set[int] = set()
        self._compared, self._steps, self._seconds = 0, 0, 0.0
        self._started = time.monotonic()
        self._allowed_seconds = _LEAST_ELAPSED_SECONDS + budget * _ELAPSED_SECONDS_PER_INPUT
        self._parents: list[Parent] = []
        self._by_line: dict[str, list[Parent]] = {}
        self._not_reaching: list[Parent] = []
        self._paths: Counter[object] = Counter()
        self._hangs: Counter[int] = Counter()
        self._groups: dict[object, list[FoundDifference]] = {}
        self._intended: dict[object, FoundDifference] = {}
        self.lines: dict[str, set[int]] = {}
        self.inputs = 0
        """How many programs ran on both sides and reached the change."""

    @property
    def findings(self) -> list[FoundDifference]:
        return [finding for group in self._groups.values() for finding in group]

    @property
    def intended(self) -> list[FoundDifference]:
        """The differences that the patch's tests ask for."""
        return list(self._intended.values())

    def run(self, seeds: Sequence[Seed], from_the_manual: Sequence[Seed]) -> None:
        seeds = self._with_blocks_folded(seeds)
        self._survey(self._loaded(seeds))
        self.try_as_they_are(self._finishing(from_the_manual))
        self.try_as_they_are(self._recorded())
        if not self._parents:
            # A change to a data file, or to a table that is built on import, enters no changed function.
            self._parents, self.inputs = self._not_reaching, len(self._not_reaching)
        variations = Variations([seed.program for seed in seeds], self._parents, self._changed, self._random)
        swept = islice(
            sweep(self._parents, self._not_reaching, variations, self._changed), self._budget * 2 // 5
        )
        for batch in self._batches(swept, share=0.7):
            self._compare(batch)
        self._screen(
            varied_texts(
                [one for one in self._parents if not one.variation.labels],
                variations.neighbours,
                self._random,
            )
        )
        idle = 0
        while self._parents and idle < 3 and self._spent < 1:
            # A program that waits costs seconds by the clock, and few steps.
            chosen = (parent for parent in self._chosen() if self._hangs[id(parent)] < _MOST_HANGS)
            varied = ((parent, variations.of(parent)) for parent in chosen)
            drawn = [(parent, one) for parent, one in varied if one and self._is_new(one)]
            drawn = drawn[: self._budget - self._compared]
            idle = 0 if drawn else idle + 1
            for (parent, _), hung in zip(drawn, self._compare([one for _, one in drawn]), strict=True):
                self._hangs[id(parent)] += hung

    def try_as_they_are(self, seeds: Iterable[Seed]) -> None:
        for batch in self._batches(self._loaded(seeds), share=0.5):
            self._compare(batch, record=True)

    def _loaded(self, seeds: Iterable[Seed]) -> list[Variation]:
        plain = [Variation(seed.program, is_asked_for=seed.is_asked_for) for seed in seeds if seed.program]
        imports = dict.fromkeys(text for one in plain for text in one.program if code(text).is_import)
        for side in self._sides:
            side.load(list(imports))
        return plain

    def _batches(self, variations: Iterable[Variation], share: float) -> Iterator[list[Variation]]:
        """Those that have not been tried, until this share of the budget is spent."""
        untried = filter(self._is_new, variations)
        while self._spent < share and (batch := list(islice(untried, _BATCH))):
            yield batch

    def _survey(self, seeds: Sequence[Variation]) -> None:
        """Looking into every value is costly. Past the nearest tests, only those that stand out get it."""
        asked = sum(seed.is_asked_for for seed in seeds)
        self._compare(list(filter(self._is_new, seeds[:_BATCH])), record=True)
        for batch in self._batches(seeds[:asked], share=0.4):
            self._compare(batch, record=True)
        for batch in self._batches(seeds, share=0.35):
            olds = self._run(self._sides.old, batch, explore=False)
            news = self._run(self._sides.new, batch, explore=False, record=True)
            telling = []
            for seed, old, new in zip(batch, olds, news, strict=True):
                if old.seen != new.seen or (new.reaching and not self._paths[_path_of(new)]):
                    telling.append(seed)
                else:
                    self._adopt(seed, new, new, differs=False)
            self._compare(telling, record=True)

    def _finishing(self, seeds: Sequence[Seed]) -> list[Seed]:
        """Nobody runs a manual's examples, and some never end. They must not spend the budget."""
        results = self._sides.old.run([seed.program for seed in self._loaded(seeds)], within=1)
        return [seed for seed, one in zip(seeds, results, strict=True) if not (one.hung or one.refused)]

    def _screen(self, texts: Iterator[VariedText]) -> None:
        """It stops early where no text makes a difference: the change is likely about something else."""
        start, shortest, is_fresh = self._spent, dict[object, VariedText](), True
        while is_fresh and self._spent - start < (_SHARE_OF_TEXTS if shortest else _SHARE_OF_TEXTS / 2):
            batch = [one for one in islice(texts, 2 * _BATCH) if self._is_new(one.variation)]
            olds, news = (
                self._run(side, [one.variation for one in batch], explore=False) for side in self._sides
            )
            self._steps += sum(one.site.steps for one in batch) // 2
            self._compared += len(batch) // _TEXTS_PER_INPUT
            is_fresh = len(batch) >= _TEXTS_PER_INPUT
            for one, old, new in zip(batch, olds, news, strict=True):
                if not (old.refused or new.refused) and (kind := kind_of_difference(one, old, new)):
                    shortest[kind] = min(shortest.get(kind, one), one, key=lambda one: len(one.text))
        self._compare([one.variation for one in islice(in_turn(shortest.values()), self._budget // 25)])

    def _recorded(self) -> list[Seed]:
        """Calls that were made on equal objects are now made on one, which shows what it remembers."""
        calls = dict.fromkeys(statements_of(call) for parent in self._parents for call in parent.result.calls)
        asked = {
            statements_of(call)
            for one in self._parents
            if one.variation.is_asked_for
            for call in one.result.calls
        }
        by_object: dict[Program, list[str]] = {}
        for call in calls:
            if len(call) > 2:
                by_object.setdefault(call[:-1], []).append(call[-1])
        direct: list[Program] = [call for call in calls if len(call) == 2]
        programs = self._random.sample(direct, min(len(direct), _BATCH))
        for made, uses in sorted(by_object.items(), key=lambda entry: -len(entry[1]))[: _BATCH // 2]:
            orders = (self._random.sample(uses, min(len(uses), 6)) for _ in range(min(len(uses), 4)))
            programs += [(*made, *order) for order in orders]
        return [Seed(with_imports(program), program in asked) for program in programs]

    def _with_blocks_folded(self, seeds: Sequence[Seed]) -> list[Seed]:
        """A block that only makes constants for many tests is run once, and its results take its place."""
        uses = Counter(
            text for seed in seeds for text in seed.program if isinstance(code(text).node, ast.With)
        )
        folded = {}
        for block in (text for text, number in uses.most_common(5) if number > _BATCH / 5):
            program = next(seed.program for seed in seeds if block in seed.program)
            alone = (*needed_by(code(block).uses, program[: program.index(block)]), block)
            old, new = (side.run([alone], explore=True, record=True, seconds=2)[0] for side in self._sides)
            names = sorted(code(block).binds)
            if names and old.plain == new.plain and old.plain.keys() >= set(names) and not old.reaching:
                folded[block] = [f"{name} = {old.plain[name]}" for name in names]
        return [
            replace(
                seed,
                program=with_imports(
                    pruned(tuple(new for old in seed.program for new in folded.get(old, [old])))
                ),
            )
            if folded.keys() & set(seed.program)
            else seed
            for seed in seeds
        ]

    @property
    def _spent(self) -> float:
        costs = self._compared, self._steps / _STEPS_PER_INPUT, self._seconds / _SECONDS_PER_INPUT
        return max(max(costs) / self._budget, (time.monotonic() - self._started) / self._allowed_seconds)

    def _is_new(self, variation: Variation) -> bool:
        known = len(self._tried)
        self._tried.add(hash(variation.program))
        return len(self._tried) > known

    def _compare(self, variations: Sequence[Variation], *, record: bool = False) -> list[bool]:
        """Says of each whether it hung."""
        olds, news = (self._run(side, variations, record=record) for side in self._sides)
        self._compared += len(variations)
        differing = []
        for variation, old, new in zip(variations, olds, news, strict=True):
            if old.refused or new.refused:
                continue
            self.inputs += bool(old.reaching or new.reaching)
            for path, ran in new.lines.items():
                self.lines.setdefault(path, set()).update(ran)
            if any(map(self._is_worth_keeping, findings_in(variation, old, new, self._changed))):
                differing.append((variation, old, new))
            else:
                self._adopt(variation, old, new, differs=False)
        # Whatever comes from a clock or from chance would otherwise take the places of real findings.
        repeats = self._run(self._sides.old, [variation for variation, _, _ in differing], seed=1)
        for (variation, old, new), again in zip(differing, repeats, strict=True):
            findings = list(findings_in(variation, _without_noise(old, again, new), new, self._changed))
            for finding in findings:
                self._keep(finding)
            self._adopt(variation, old, new, differs=bool(findings))
        return [old.hung or new.hung for old, new in zip(olds, news, strict=True)]

    def _run(
        self,
        side: ProgramRunner,
        variations: Sequence[Variation],
        *,
        explore: bool = True,
        record: bool = False,
        seed: int = 0,
    ) -> list[ProgramResult]:
        programs, within = [variation.program for variation in variations], self._allowed_seconds / 6
        results = side.run(programs, explore=explore, record=record, seed=seed, within=within)
        self._steps += sum(map(_cost, results))
        self._seconds += sum(result.seconds for result in results)
        return results

    def _is_worth_keeping(self, finding: FoundDifference) -> bool:
        if finding.is_intended:
            return finding.group not in self._intended
        return any(one is finding for one in self._group_with(finding))

    def _keep(self, finding: FoundDifference) -> None:
        if finding.is_intended:
            self._intended.setdefault(finding.group, finding)
        else:
            self._groups[finding.group] = self._group_with(finding)

    def _group_with(self, finding: FoundDifference) -> list[FoundDifference]:
        """The simplest few, each brought about in another way, since alike effects may have other causes."""
        by_cause: dict[tuple[str, ...], FoundDifference] = {}
        group = *self._groups.get(finding.group, ()), finding
        for one in sorted(group, key=lambda one: (len(one.variation.labels), one.size)):
            by_cause.setdefault(one.variation.labels[-1:], one)
        return list(by_cause.values())[:_KEPT_PER_GROUP]

    def _adopt(self, variation: Variation, old: ProgramResult, new: ProgramResult, *, differs: bool) -> None:
        """A variation is varied in its turn if it took a new way through the changed functions."""
        if old.hung or new.hung or new.refused or _is_new_interface(old, new):
            return
        parent = Parent(variation, new, self._changed)
        if not (old.reaching or new.reaching or differs):
            if not variation.labels and len(new.raised) < len(variation.program) / 3:
                self._not_reaching.append(parent)
            return
        path = _path_of(new)
        is_sound = len(old.raised) <= 1 and not variation.is_weak and len(variation.labels) < _DEEPEST
        if not variation.labels or (is_sound and not self._paths[path]):
            self._parents.append(parent)
            self._paths[path] += 1
            for line in sorted(self._changed.lines_run(old.lines, new.lines)):
                self._by_line.setdefault(line, []).append(parent)

    def _chosen(self) -> list[Parent]:
        """Most are drawn by way of a changed line, so that one which few tests run gets its share."""
        rare = {tuple(map(id, parents)): parents for parents in self._by_line.values()}.values()
        pools = [self._parents] * (1 + len(rare) // 3) + list(rare)
        weights = {id(parent): self._weight(parent) for parent in self._parents}
        return [
            self._random.choices(pool, [weights[id(parent)] for parent in pool])[0]
            for pool in self._random.choices(pools, [len(pool) ** 0.3 for pool in pools], k=_BATCH)
        ]

    def _weight(self, parent: Parent) -> float:
        """Rare ways through the change, and short, cheap programs, get more tries."""
        result, variation = parent.result, parent.variation
        cost = _cost(result) / 1000 + len(parent.program) / 15 + 3 * self._hangs[id(parent)] ** 2
        nearness = (2 if variation.is_asked_for else 1) * 0.35 ** len(variation.labels)
        return float(nearness / cost / max(self._paths[_path_of(result)], 1) ** 0.6)


def _cost(result: ProgramResult) -> int:
    return (
        _STEPS_OF_A_RUN + result.steps + _STEPS_OF_A_VIEW * len(result.seen) + _STEPS_OF_A_HANG * result.hung
    )


def _without_noise(old: ProgramResult, again: ProgramResult, new: ProgramResult) -> ProgramResult:
    """Less what came out otherwise the second time. Where the patch raises, any value will do."""
    raising = new.raised.keys() - old.raised.keys() - again.raised.keys()
    seen = {key: text for key, text in old.seen.items() if again.seen.get(key) == text or key in raising}
    return old.model_copy(update={"seen": seen})


def _is_new_interface(old: ProgramResult, new: ProgramResult) -> bool:
    """The base cannot even begin the calls that reach the change, so there is nothing to compare."""
    keys = [f"{index} {VALUE}" for index in new.reaching]
    is_unknown = all(key in old.raised and not old.raised[key].place for key in keys) and not old.reaching
    # A decorator is the project's own code, and passes the keyword on.
    return bool(keys) and (is_unknown or all(NEW_KEYWORD in old.seen.get(key, "") for key in keys))


def _path_of(result: ProgramResult) -> object:
    return tuple(result.lines.items())
