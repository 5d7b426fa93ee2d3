"""The doctests that a patch adds. They are tests, but they stand in the very files that it fixes."""

import ast
from collections.abc import Iterator

from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import Definition, module_of, parse, parse_to_edit

Documentable = ast.Module | Definition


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
