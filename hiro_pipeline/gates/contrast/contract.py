"""Which tests and doctests a patch adds or changes: the ones that are to show its fix."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Definition, bound_name, is_inert, module_of, parse, parse_to_edit

_EVERY_TEST = "*"
_AMBIENT = re.compile(r"pytestmark|pytest_\w+|(?i:(setup|teardown)_?(module|function)?)")

Definitions = dict[str, list[ast.AST]]


Documentable = ast.Module | Definition


def changed_tests(change: FileChange) -> list[str]:
    """Places such as `path::Class::test`. A test changes with anything in its file that it leans on."""
    before, after = parse(change.before), parse(change.after)
    if change.after is None:
        return []
    if change.before is None or before is None or after is None:
        return [change.path]
    old, new = _definitions(before), _definitions(after)
    changed = {name for name in old.keys() | new.keys() if _dump(old, name) != _dump(new, name)}
    users = defaultdict(set)
    for name, nodes in new.items():
        for reference in _references(nodes):
            users[reference].add(name)
    affected = set(changed)
    while affected := {user for name in affected for user in users[name]} - changed:
        changed |= affected
    if _EVERY_TEST in changed:
        return [change.path]
    return sorted(f"{change.path}::{name}" for name in changed & new.keys())


def _definitions(module: ast.Module) -> Definitions:
    definitions: Definitions = defaultdict(list)
    for statement in module.body:
        for name, node in _bindings(statement):
            definitions[_EVERY_TEST if _AMBIENT.fullmatch(name) else name].append(node)
    return dict(definitions)


def _bindings(statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    match statement:
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            origin = getattr(statement, "module", None)
            for alias in aliases:
                yield bound_name(alias), ast.Constant(f"{origin}.{alias.name}")
        case ast.ClassDef():
            yield from _members(statement)
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            is_automatic = any("autouse" in ast.dump(decorator) for decorator in statement.decorator_list)
            yield _EVERY_TEST if is_automatic else name, statement
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            yield name, statement
        case _ if not is_inert(statement):
            yield _EVERY_TEST, statement


def _members(owner: ast.ClassDef) -> Iterator[tuple[str, ast.AST]]:
    """The class stands for all that its tests share: its header, set-up and helpers."""
    for node in [*owner.decorator_list, *owner.bases, *owner.keywords, ast.Pass()]:
        yield owner.name, node
    for member in owner.body:
        if isinstance(member, Definition) and member.name.startswith("test"):
            yield f"{owner.name}::{member.name}", member
        elif not is_inert(member):
            yield owner.name, member


def _dump(definitions: Definitions, name: str) -> list[str]:
    return [ast.dump(node) for node in definitions.get(name, [])]


def _references(nodes: list[ast.AST]) -> set[str]:
    """Fixtures are asked for by parameter or by string, so those count as names too."""
    names = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(id=name) | ast.arg(arg=name) | ast.Constant(value=str(name)) if name.isidentifier():
                names.add(name)
    return names


def new_doctests(change: FileChange) -> list[tuple[ast.Module, str]]:
    """The code of each new example in a module that the base has too, and the output that it expects."""
    if not (change.is_python and change.before and change.after and b">>>" in change.after):
        return []
    before, after = (
        {example for _, owner in owners_in(module_of(source)) for example in _examples(owner)}
        for source in (change.before, change.after)
    )
    added = sorted(after - before)
    return [(code, output) for source, output in added if (code := parse(source.encode(errors="replace")))]


def only_the_doctests(change: FileChange) -> FileChange:
    """The base's code under the patch's examples."""
    module, patched = parse_to_edit(change.before), dict(owners_in(module_of(change.after)))
    if module is None:
        return FileChange(change.path, change.before, change.before)
    for name, owner in list(owners_in(module)):
        if name in patched and _examples(patched[name]):
            owner.body[: 0 if ast.get_docstring(owner) is None else 1] = patched[name].body[:1]
    return FileChange(change.path, change.before, ast.unparse(module).encode())


def owners_in(node: ast.AST, name: str = "") -> Iterator[tuple[str, Documentable]]:
    """Each thing that can have a docstring, under its dotted name."""
    if isinstance(node, Documentable):
        name = f"{name}.{getattr(node, 'name', '')}"
        yield name, node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from owners_in(child, name)


def examples_in(text: str) -> set[tuple[str, str]]:
    """The code of each doctest in a text, with the output that it expects."""
    # It brings pdb and unittest with it, and most patches have no doctest.
    from doctest import DocTestParser

    try:
        return {(example.source, example.want) for example in DocTestParser().get_examples(text)}
    except ValueError:  # What doctest cannot parse, it never runs.
        return set()


def _examples(owner: Documentable) -> set[tuple[str, str]]:
    return examples_in(ast.get_docstring(owner, clean=False) or "")
