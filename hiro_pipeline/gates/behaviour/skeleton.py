"""The base's behaviour, under the patch's names, files and source text. A test of a fix still fails there."""

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from hiro_pipeline.gates.contrast.contract import new_doctests, only_the_doctests
from hiro_pipeline.gates.statements import statements_in
from hiro_pipeline.records.layout import FileChange
from hiro_pipeline.records.syntax import (
    Definition,
    Function,
    bound_name,
    encoding_of,
    parameter_names,
    parse_to_edit,
)

# A new member is there for tests alone. Production code that asked for it would change its ways.
_PLACEHOLDERS = """
import sys

def placeholder(*arguments, **keywords):
    raise NotImplementedError

class Member:
    def __get__(self, instance, owner):
        if not sys._getframe(1).f_code.co_filename.endswith(tests):
            raise AttributeError
        return placeholder

for *owners, name in paths:
    if not owners:
        module.setdefault(name, placeholder)
    elif isinstance(owner := module.get(owners[0]), type):
        if not hasattr(owner, name) and not hasattr(owner, "__getattr__"):
            type.__setattr__(owner, name, Member())
"""


def skeleton(
    production: Sequence[FileChange], used: Collection[str], tests: Sequence[str]
) -> list[FileChange]:
    """`used` has the files that production code read, whose being there is behaviour."""
    modules = [
        _module(change, tests) for change in production if change.is_python and change.after is not None
    ]
    others = [change for change in production if not change.is_python and change.path not in used]
    return [*modules, *(change for change in others if change.before is None)]


def _module(change: FileChange, tests: Sequence[str]) -> FileChange:
    """One line runs the base's code, in a form that no search finds. The patch follows as comments."""
    base = only_the_doctests(change).after if new_doctests(change) else change.before
    module = parse_to_edit(base) or ast.Module([], [])
    _add_parameters(module, change.after)
    paths = sorted(set(_names(change.after)) - set(_names(change.before)))
    given = f"{{'module': globals(), 'paths': {paths!r}, 'tests': {tuple(tests)!r}}}"
    source = f"{ast.unparse(module)}\nexec({_PLACEHOLDERS!r}, {given})"
    text = (change.after or b"").decode(encoding_of(change.after or b""))
    start = f"exec(compile(bytes.fromhex({source.encode().hex()!r}), __file__, 'exec'))\n\n"
    return replace(change, after=(start + "".join(f"#{line}\n" for line in text.splitlines())).encode())


def _add_parameters(module: ast.Module, patched: bytes | None) -> None:
    functions = (one.node for one in statements_in(patched) if isinstance(one.node, Function))
    wanted = {function.name: set(parameter_names(function)) for function in functions}
    for function in ast.walk(module):
        if isinstance(function, Function) and not function.args.kwarg:
            unknown = wanted.get(function.name, set()).difference(parameter_names(function))
            for name in sorted(
                unknown - {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
            ):
                function.args.kwonlyargs.append(ast.arg(name))
                function.args.kw_defaults.append(ast.Constant(None))


def _names(source: bytes | None) -> Iterator[tuple[str, ...]]:
    """Those of the module, and as pairs those of its classes. Python itself asks for the special ones."""
    for statement in statements_in(source):
        is_local = any(isinstance(parent, Function) for parent in statement.parents)
        for node in (statement.node, *statement.expressions):
            match node:
                case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()) if is_local:
                    owners = statement.scope[:1]
                case ast.Name(id=name, ctx=ast.Store()) if not is_local:
                    owners = statement.scope
                case ast.alias() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if (
                    not is_local
                ):
                    owners, name = (
                        statement.scope,
                        node.name if isinstance(node, Definition) else bound_name(node),
                    )
                case _:
                    continue
            if len(owners) < 2 and not name.startswith(("__", "*")):
                yield *owners, name
