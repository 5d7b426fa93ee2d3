"""The variations nearest to the change, each in its turn, since chance would skip some."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.parents import Parent, Variation
from hiro_pipeline.gates.differences.source import code, parts_of, with_imports
from hiro_pipeline.gates.differences.values import AWKWARD, WRAPPERS, VariedValue, types_near
from hiro_pipeline.gates.differences.variations import (
    BORROWED,
    MADE_UP,
    NEIGHBOUR,
    NONE,
    Variations,
    slots_of,
)
from hiro_pipeline.records.syntax import Function, final_name
from hiro_pipeline.records.turns import round_robin
from hiro_pipeline.sandbox.programs import VALUE

_CALLS, _PLAIN_CALLS, _VALUES_OF_A_NAME, _TEXTS, _CLASSES, _SUBCLASSES = 15, 3, 3, 5, 12, 30
_ANNOTATIONS, _PARTS = 12, 60
_OF_TIME = re.compile(r"(?i)utc|^tz|timezone|timestamp|mktime|localtime|^(now|today|datetime)$")
_ANOTHER_TIME_ZONE = (
    "from os import environ",
    "from time import tzset",
    "environ['TZ'] = 'LOC-13:30'",
    "tzset()",
)
_OPERATIONS = (
    ("{0} + 2", "2 - {0}", "{0} * 2", "{0} / 2", "{0} // 2", "{0} % 2", "{0} ** -1", "-{0}", "round({0})"),
    ("{0} + {0}", "{0} - {0}", "{0} | {0}", "{0} & {0}", "{0} <= {0}", "{0} == None", "{0} != 1"),
    ("{0}[0]", "{0}[-1]", "{0}[:1]", "'a' in {0}", "list(itertools.islice(reversed({0}), 9))", "format({0})"),
    ("copy.copy({0}) == {0}", "copy.deepcopy({0})", "pickle.loads(pickle.dumps({0}))"),
)
_OPERATORS = {
    "eq": "==",
    "lt": "<",
    "contains": "in",
    "add": "+",
    "sub": "-",
    "mul": "*",
    "or": "|",
    "and": "&",
}
_OPERANDS = ("1", "0.5", "'1'", "None", "[1]", "(1, 2)", "{'a': 1}", "{1}", "(lambda *given: True)")


def sweep(
    parents: Sequence[Parent], others: Sequence[Parent], variations: Variations, changed: ChangedCode
) -> Iterator[Variation]:
    """`others` are the programs that do not reach the change."""
    parents, others = (sorted(some, key=lambda one: sum(map(len, one.program))) for some in (parents, others))
    calls = _calls(parents, changed)[:_CALLS]
    arguments = (
        variations.wrapped(parent, index, call, slot, node, wrapper)
        for parent, index, call in calls
        for slot, node in slots_of(call)[:4]
        for wrapper in WRAPPERS
    )
    keywords = (
        variations.with_keyword(parent, index, call, word, draw)
        for draw in (NEIGHBOUR, NONE, BORROWED, MADE_UP)
        for parent, index, call in sorted(calls, key=lambda site: bool(site[2].keywords))[:_PLAIN_CALLS]
        for word, _ in Counter(variations.keywords_of(final_name(call.func))).most_common()
    )
    mentioned_keywords = (
        variations.with_keyword(parent, index, call, word, draw)
        for draw in (BORROWED, NONE, MADE_UP, NEIGHBOUR)
        for parent, index, call in calls
        for word in dict.fromkeys(variations.keywords_of(final_name(call.func)))
        if word in changed.close_words
    )
    values = (
        _types(parents),
        _items([*_one_call_a_way(parents, changed), *calls]),
        _characters(parents, changed),
        _uses(parents, variations, changed),
        _annotations(parents),
        _in_other_time_zones(parents, changed),
        (parent.with_two_results(index, call) for parent, index, call in calls),
    )
    classes = (
        _subclasses(parents, changed),
        _hashes(parents, changed),
        _in_other_places([*parents, *others], variations, changed),
        _with_other_parts(parents, variations, changed),
    )
    in_turn = round_robin([arguments, keywords, mentioned_keywords, *values, *classes])
    return (replace(one, program=with_imports(one.program)) for one in in_turn)


def _calls(parents: Sequence[Parent], changed: ChangedCode) -> list[tuple[Parent, int, ast.Call]]:
    """One call of each shape that reaches the change, the nearest to it first."""
    shapes: dict[object, tuple[Parent, int, ast.Call]] = {}
    for parent in parents:
        for index, call in dict.fromkeys(parent.calls):
            kinds = (type(parent.resolved(index, one)) for one in call.args[:2])
            shape = final_name(call.func), *kinds, *(one.arg for one in call.keywords)
            works = index in parent.result.reaching and f"{index} {VALUE}" not in parent.result.raised
            if works and final_name(call.func) in changed.signatures:
                shapes.setdefault(shape, (parent, index, call))

    def distance(call: ast.Call) -> int:
        is_mentioned = any(one.arg in changed.close_words for one in call.keywords)
        return (len(parts_of(call)) or 2) - 3 * (final_name(call.func) in changed.names) - is_mentioned

    return sorted(shapes.values(), key=lambda site: distance(site[2]))


def _one_call_a_way(parents: Sequence[Parent], changed: ChangedCode) -> list[tuple[Parent, int, ast.Call]]:
    """The shortest call of a shape may run few changed lines. These run the most, each in another way."""
    by_way = {parent.lines: parent for parent in reversed(parents)}
    ways = sorted(by_way, key=len, reverse=True)[:_PLAIN_CALLS]
    return [site for way in ways for site in _calls([by_way[way]], changed)[:1]]


def _types(parents: Sequence[Parent]) -> Iterator[Variation]:
    """The first few values under each name that the change mentions, as values of other types."""
    taken = Counter[str]()
    for parent in parents:
        for index, name, node in parent.mentioned:
            taken[name] += 1
            statement = code(parent.program[index])
            for form in (*WRAPPERS, "'1'") if taken[name] <= _VALUES_OF_A_NAME else ():
                value = VariedValue(form.format(statement.of(node)), form, is_weak=True)
                yield parent.edited(index, statement.over(node, value.text), value, name)


def _items(calls: Sequence[tuple[Parent, int, ast.Call]]) -> Iterator[Variation]:
    """The last and the first items of the collections in the nearest calls, as values of other types."""
    for parent, index, call in calls:
        statement = code(parent.program[index])
        for slot, node in slots_of(call):
            items = node.values if isinstance(node, ast.Dict) else getattr(node, "elts", [])
            for item, form in product(
                items[2:][-1:] + items[:2], ("[{}]", "None", "({},)", "str({})", "''", "0")
            ):
                value = VariedValue(form.format(statement.of(item)), f"an item as {form}", is_weak=True)
                yield parent.edited(
                    index, statement.over(item, value.text), value, f"{final_name(call.func)} {slot}"
                )


def _characters(parents: Sequence[Parent], changed: ChangedCode) -> Iterator[Variation]:
    """Each awkward character in a text that gets to the change, those that the change names first."""
    by_way: dict[object, tuple[Parent, int, ast.Constant, str]] = {}
    for parent in parents:
        for place, site in enumerate(parent.arriving[:2]):
            by_way.setdefault((parent.lines, place), (parent, *site))
    for character in sorted(AWKWARD, key=lambda one: one not in changed.literals):
        for parent, index, node, piece in islice(by_way.values(), _TEXTS):
            text = str(node.value)
            end = text.rindex(piece) + max(word.end() for word in re.finditer(r"\w+", piece))
            value = VariedValue(repr(f"{text[:end]}{character}a{text[end:]}"), f"with {character!r}")
            yield parent.edited(index, code(parent.program[index]).over(node, value.text), value, "str")


def _annotations(parents: Sequence[Parent]) -> Iterator[Variation]:
    """One annotation of each kind, generic ones first, in each of its other forms."""
    kinds: dict[str, tuple[Parent, int, ast.expr]] = {}
    for parent in parents:
        for index, node in parent.annotations:
            kinds.setdefault(ast.unparse(node), (parent, index, node))
    sites = sorted(
        kinds.values(), key=lambda site: (not isinstance(site[2], ast.Subscript), -len(site[0].lines))
    )
    forms = (
        [
            parent.with_annotation(index, node, value)
            for value in types_near(code(parent.program[index]), node)
        ]
        for parent, index, node in sites[:_ANNOTATIONS]
    )
    return round_robin(forms)


def _in_other_time_zones(parents: Sequence[Parent], changed: ChangedCode) -> Iterator[Variation]:
    """Tests mostly run in UTC, where local time and universal time cannot be told apart."""
    for parent in parents[: 2 * _CALLS] if any(map(_OF_TIME.search, changed.words)) else ():
        yield parent.child((*_ANOTHER_TIME_ZONE, *parent.program), "time zone: another", is_weak=False)
        naive = map(_with_naive_times, parent.program)
        yield parent.child((*_ANOTHER_TIME_ZONE, *naive), "time zone: none given", is_weak=True)


def _with_naive_times(text: str) -> str:
    statement = code(text)
    zones = (one for one in statement.nodes if isinstance(one, ast.keyword) and one.arg in ("tz", "tzinfo"))
    return statement.spliced(*(statement.over(zone.value, "None") for zone in zones))


def _subclasses(parents: Sequence[Parent], changed: ChangedCode) -> Iterator[Variation]:
    """A user's subclass in the place of a changed class, once for each place and way through the change."""
    seen: set[object] = set()
    for parent in parents:
        for index, call, node in parent.classes:
            way = final_name(call.func), call.col_offset > 0, tuple(parent.result.lines.items())
            if final_name(node) in changed.changed_classes and way not in seen and len(seen) < _SUBCLASSES:
                seen.add(way)
                for method in (None, *changed.given_other_parameters(final_name(node))):
                    yield parent.with_a_subclass(index, node, method)


def _hashes(parents: Sequence[Parent], changed: ChangedCode) -> Iterator[Variation]:
    """Where equality or hashing changes, what a test compares must still hash alike if it is equal."""
    if {"__eq__", "__hash__"}.isdisjoint(function.name for *_, function in changed.new.functions):
        return
    for parent in parents[:_CALLS]:
        for index, statement in enumerate(map(code, parent.program)):
            match statement.node:
                case ast.Expr(ast.Compare(left, [ast.Eq()], [right])):
                    one, other = statement.of(left), statement.of(right)
                    law = f"{one} != {other} or hash({one}) == hash({other})"
                    yield parent.child((*parent.program[:index], law), "equal: hashed", is_weak=False)


def _in_other_places(
    parents: Sequence[Parent], variations: Variations, changed: ChangedCode
) -> Iterator[Variation]:
    """An object of a changed class, as each argument for which a test gives one of a related class."""
    seen: set[object] = set()
    for parent in parents:
        for index, outer in dict.fromkeys(parent.calls):
            for slot, given in slots_of(outer):
                for inner in (one for one in ast.walk(given) if isinstance(one, ast.Call)):
                    for name in variations.relatives(final_name(inner.func), changed.changed_classes)[
                        :_PLAIN_CALLS
                    ]:
                        if (
                            place := (final_name(outer.func), slot, name, len(parent.program) > 3)
                        ) not in seen:
                            seen.add(place)
                            yield variations.with_instance(parent, index, inner, name)


def _with_other_parts(
    parents: Sequence[Parent], variations: Variations, changed: ChangedCode
) -> Iterator[Variation]:
    """Where an object of a changed class is given another, each related class in that one's place."""
    sites = {
        final_name(outer.func): (parent, index, inner)
        for parent in reversed(parents)
        for index, outer, _ in parent.classes
        if final_name(outer.func) in changed.changed_classes and parent.lines
        for _, given in slots_of(outer)
        for inner in ast.walk(given)
        if isinstance(inner, ast.Call) and final_name(inner.func) in changed.classes
    }

    def overrides_nothing_near(name: str) -> bool:
        own = (one.name for one in changed.classes[name].body if isinstance(one, Function))
        return changed.close_words.isdisjoint(one.strip("_") for one in own)

    classes = sorted(changed.classes, key=overrides_nothing_near)
    parts = (
        [
            variations.with_instance(parent, index, inner, name)
            for name in variations.relatives(final_name(inner.func), classes)
        ]
        for parent, index, inner in islice(sites.values(), _PLAIN_CALLS)
    )
    return islice(round_robin(parts), _PARTS)


def _uses(parents: Sequence[Parent], variations: Variations, changed: ChangedCode) -> Iterator[Variation]:
    """Python's operators on one object of each of the target's classes, and then its setters and methods."""
    objects: dict[str, tuple[Parent, str]] = {}
    for parent in parents:
        for path, classes in parent.result.objects.items():
            objects.setdefault(classes[0], (parent, path))
    names = sorted(objects, key=lambda name: name not in changed.names)[:_CLASSES]
    for name in names:
        parent, path = objects[name]
        for forms in _OPERATIONS:
            program = (*parent.program, *(form.format(path) for form in forms))
            yield parent.child(program, f"{name}: {forms[0]}", is_weak=True)
        defined = {method.name for method in changed.methods(name)}
        for sign in (_OPERATORS[method] for method in _OPERATORS if f"__{method}__" in defined):
            pairs = (pair for other in _OPERANDS for pair in ((path, other), (other, path)))
            program = (*parent.program, *(f"{left} {sign} {right}" for left, right in pairs))
            yield parent.child(program, f"{name}: {sign} another type", is_weak=True)
    calls = [
        (parent, parent.places_after(path)[0], path, method)
        for parent, path in map(objects.__getitem__, names)
        for method in changed.public_methods(parent.result.objects[path])
    ]
    calls.sort(key=lambda call: (call[3].name not in changed.names, not call[3].decorator_list))
    # The values are drawn, so one try of each is little.
    yield from (variations.with_a_call(*call) for call in calls for _ in range(3))
