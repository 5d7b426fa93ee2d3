"""The edits that bring new versions of definitions into a Python file, and leave all else in it alone."""

import ast
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from hiro_pipeline.builders.edits.edit import Edit, Operation
from hiro_pipeline.builders.edits.source import Source, indentation, shifted
from hiro_pipeline.builders.edits.symbols import span_of, symbols_in
from hiro_pipeline.builders.interface import Unusable
from hiro_pipeline.records.syntax import Definition, bound_name, is_inert, module_of
from hiro_pipeline.records.verdicts import Obstacle

Import = ast.Import | ast.ImportFrom

_ELISION = re.compile(
    r"\s*(\.\.\.\s*(#.*)?|#.*\.\.\..*|#.*\b(rest of the|remains? (the same|unchanged)|existing code)\b.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class WrittenStatement:
    """One statement of a model's code, with the lines that it was parsed from."""

    node: ast.stmt
    source: Sequence[str]

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def lines(self) -> list[str]:
        span = span_of(self.node)
        return list(self.source[span.start : span.stop])

    @property
    def uses(self) -> set[str]:
        return {part.id for part in ast.walk(self.node) if isinstance(part, ast.Name)}


def name_of(node: ast.stmt) -> str:
    """What it defines or assigns, or nothing."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return node.name if isinstance(node, Definition) else ""


def meaning_of(node: ast.stmt) -> str:
    """Equal for statements that differ only in comments, docstrings and layout."""
    node = deepcopy(node)
    for part in ast.walk(node):
        if isinstance(part, Definition):
            part.body = [statement for statement in part.body if not is_inert(statement)]
    return ast.dump(node)


def refuse_elisions(new: Sequence[str], old: Sequence[str]) -> None:
    kept = {line.strip() for line in old}
    if gap := next((line for line in new if _ELISION.fullmatch(line) and line.strip() not in kept), None):
        raise Unusable(Obstacle.MALFORMED_PLAN, f"The code leaves lines out, at {gap.strip()[:80]!r}.")


@dataclass(frozen=True)
class Merger:
    path: str
    source: Source

    def versions(self, written: WrittenStatement, owner: str = "") -> Iterator[Edit]:
        """Make this statement the file's version of its name, inside the class `owner` if there is one."""
        node, name = written.node, f"{owner}.{written.name}".lstrip(".")
        olds = [old for old in self._body(owner) if name_of(old) == written.name]
        if any(_is_same(old, node) for old in olds):
            return
        if isinstance(node, ast.ClassDef) and olds and isinstance(olds[-1], ast.ClassDef):
            yield from self._class(written, node, olds[-1], name)
            return
        refuse_elisions(written.lines, self.source.lines)
        text = "\n".join(written.lines)
        if not olds:
            yield Edit(Operation.APPEND, self.path, text, symbol=owner)
        elif isinstance(node, Definition):
            yield Edit(Operation.REPLACE_SYMBOL, self.path, text, symbol=name)
        elif len(olds) == 1:
            old = WrittenStatement(olds[0], self.source.lines).lines
            text = "\n".join(shifted(written.lines, indentation(written.lines), indentation(old)))
            yield Edit(Operation.MODIFY, self.path, text, "\n".join(old), owner)
        else:
            raise Unusable(Obstacle.STALE_ANCHOR, f"{self.path} sets {name} in {len(olds)} places.")

    def needs(self, placed: Sequence[WrittenStatement], spare: Sequence[WrittenStatement]) -> list[Edit]:
        """Add the imports, constants and helpers that the placed code uses. The rest only shows it off."""
        bound = {name for node in self._body("") for name in _bound_by(node)}
        bound |= {one.name for one in placed}
        taken: list[WrittenStatement] = []
        while wanted := {name for one in (*placed, *taken) for name in one.uses} - bound:
            bound |= wanted
            taken += filter(None, (_part_for(one, wanted) for one in spare))
        taken.sort(key=lambda one: one.node.lineno)
        imports = [ast.unparse(one.node) for one in taken if isinstance(one.node, Import)]
        helpers = ["\n".join(one.lines) for one in taken if not isinstance(one.node, Import)]
        return [*self._helpers(helpers, placed), *self._imports(imports)]

    def _class(
        self, written: WrittenStatement, new: ast.ClassDef, old: ast.ClassDef, name: str
    ) -> Iterator[Edit]:
        if not (new.bases or new.keywords or new.decorator_list) or _heading(new) == _heading(old):
            for member in filter(name_of, new.body):
                yield from self.versions(replace(written, node=member), name)
        elif missing := set(map(name_of, old.body)) - {"", *map(name_of, new.body)}:
            raise Unusable(Obstacle.MALFORMED_PLAN, f"The new {name} lacks {', '.join(sorted(missing))}.")
        else:
            refuse_elisions(written.lines, self.source.lines)
            yield Edit(Operation.REPLACE_SYMBOL, self.path, "\n".join(written.lines), symbol=name)

    def _helpers(self, texts: list[str], placed: Sequence[WrittenStatement]) -> list[Edit]:
        """They go above their first user, whose defaults or decorators may need them as the file loads."""
        names = {one.name for one in placed}
        users = (
            node.name
            for node in self._body("")
            if isinstance(node, Definition) and names & {node.name, *map(name_of, node.body)}
        )
        if user := next(users, None):
            return [Edit(Operation.INSERT_BEFORE, self.path, text, symbol=user) for text in texts]
        return [Edit(Operation.APPEND, self.path, text) for text in texts]

    def _imports(self, lines: list[str]) -> list[Edit]:
        return [Edit(Operation.ADD_IMPORT, self.path, line) for line in lines]

    def _body(self, owner: str) -> list[ast.stmt]:
        module = module_of(self.source.text)
        if owner:
            return [node for one in symbols_in(module) if one.name == owner for node in one.node.body]
        return list(_unconditional(module.body))


def _unconditional(body: Sequence[ast.AST]) -> Iterator[ast.stmt]:
    """With the statements under an `if` or a `try`, which bind the module's names too."""
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            yield from _unconditional(list(ast.iter_child_nodes(node)))
        elif isinstance(node, ast.stmt):
            yield node


def _bound_by(node: ast.stmt) -> list[str]:
    return list(map(bound_name, node.names)) if isinstance(node, Import) else [name_of(node)]


def _part_for(spare: WrittenStatement, wanted: set[str]) -> WrittenStatement | None:
    if not isinstance(spare.node, Import):
        return spare if spare.name in wanted else None
    node = deepcopy(spare.node)
    node.names = [alias for alias in node.names if bound_name(alias) in wanted]
    return replace(spare, node=node) if node.names else None


def _is_same(old: ast.stmt, new: ast.stmt) -> bool:
    if isinstance(old, Definition) and isinstance(new, Definition) and not new.decorator_list:
        old = deepcopy(old)
        old.decorator_list = []
    return meaning_of(old) == meaning_of(new)


def _heading(node: ast.ClassDef) -> list[str]:
    return list(map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list)))
