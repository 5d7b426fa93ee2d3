"""Finding the place that an edit names, or saying what came nearest."""

from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

from hiro_pipeline.builders.edits.edit import Edit
from hiro_pipeline.builders.edits.source import Source, indentation, lines_of, shifted
from hiro_pipeline.builders.edits.symbols import Symbol, ends_with, symbols_in
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.records.verdicts import Obstacle

_NEAR = 0.8
_OUTSIDE = "For lines outside any function, use modify with the path alone."


def find_symbol(source: Source, edit: Edit, decorators: Sequence[str] = ()) -> Symbol:
    """Decorators tell apart the definitions of one name, such as a property and its setter."""
    symbols = [symbol for symbol in symbols_in(module_of(source.text)) if not symbol.is_overload]
    found = [symbol for symbol in symbols if symbol.name == edit.symbol]
    found = found or [symbol for symbol in symbols if ends_with(symbol.name, edit.symbol)]
    if len({symbol.name for symbol in found}) == 1:
        found = [symbol for symbol in found if symbol.decorators == list(decorators)] or found
    if len(found) > 1:
        places = ", ".join(f"{symbol.name} at line {symbol.node.lineno}" for symbol in found)
        raise _miss(f"{edit.place} could be {places}. Give the full name, or use modify with the path alone.")
    if not found:
        nearest = get_close_matches(edit.symbol, [symbol.name for symbol in symbols], cutoff=0.4)
        hint = f" The nearest names: {', '.join(nearest)}." if nearest else ""
        raise _miss(f"{edit.path} has no function or class {edit.symbol}.{hint} {_OUTSIDE}")
    return found[0]


def scope_of(source: Source, edit: Edit) -> range:
    return find_symbol(source, edit).span if edit.symbol else range(len(source.lines))


def find_lines(source: Source, edit: Edit, scope: range) -> range | None:
    """The one run of whole lines that is the anchor: as written, or else moved sideways as a block."""
    anchor = lines_of(edit.anchor)
    wanted = _flush_left(anchor)
    words = [line.strip() for line in anchor]
    alike = [
        span
        for span in _spans(scope, len(anchor))
        if source.lines[span.start].strip() == words[0] and _flush_left(_at(source, span)) == wanted
    ]
    found = [span for span in alike if _at(source, span) == anchor] or alike
    if len(found) > 1:
        raise ambiguous(edit, len(found))
    return found[0] if found else None


def find_near(source: Source, edit: Edit, scope: range) -> range | None:
    """The run of lines that is much like the anchor, where no other one is as like it."""
    (likeness, span), *others = _by_likeness(source, edit, scope)
    return span if likeness >= _NEAR and not (others and others[0][0] == likeness) else None


def ambiguous(edit: Edit, times: int) -> Unusable:
    return _miss(
        f"These lines occur {times} times in {edit.place}:\n{edit.anchor}\n"
        f"Quote more lines, or name the function, as in {edit.path}::Class.method."
    )


def stale(source: Source, edit: Edit, scope: range) -> Unusable:
    _, span = _by_likeness(source, edit, scope)[0]
    nearest = "\n".join(_at(source, span))
    return _miss(
        f"These lines are not in {edit.place}:\n{edit.anchor}\n"
        f"The nearest text, at line {span.start + 1}, is:\n{nearest}"
    )


def _by_likeness(source: Source, edit: Edit, scope: range) -> list[tuple[float, range]]:
    matcher = SequenceMatcher(None, b=" ".join(edit.anchor.split())[:1000], autojunk=False)

    def likeness(span: range, *, roughly: bool) -> float:
        matcher.set_seq1(" ".join(" ".join(_at(source, span)).split())[:1000])
        return matcher.quick_ratio() if roughly else matcher.ratio()

    spans = _spans(scope, min(len(lines_of(edit.anchor)), len(scope)))
    # The exact ratio is too slow for every line of a long file.
    likely = sorted(spans, key=lambda span: -likeness(span, roughly=True))[:30]
    return sorted(((likeness(span, roughly=False), span) for span in likely), key=lambda pair: -pair[0])


def _spans(scope: range, size: int) -> list[range]:
    return [range(start, start + size) for start in range(scope.start, scope.stop - size + 1)]


def _at(source: Source, span: range) -> list[str]:
    return list(source.lines[span.start : span.stop])


def _flush_left(lines: Sequence[str]) -> list[tuple[bool, str]]:
    margin = indentation(lines)
    moved = shifted(lines, margin, "")
    return [
        (line.startswith(margin) or not line.strip(), new.rstrip())
        for line, new in zip(lines, moved, strict=True)
    ]


def _miss(message: str) -> Unusable:
    return Unusable(Obstacle.STALE_ANCHOR, message)
