"""Public signatures that a patch breaks. Source is only read: nothing of the target is imported here."""

import ast
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import griffe

from hiro_pipeline.gates.differences.changed_code import ChangedCode, functions_in
from hiro_pipeline.gates.differences.source import names_bound
from hiro_pipeline.records.syntax import module_of
from hiro_pipeline.sandbox.programs import Program, module_name

_Kind = griffe.BreakageKind
_SENTENCES = {
    _Kind.PARAMETER_MOVED: "the parameter {parameter} of {path} has moved",
    _Kind.PARAMETER_REMOVED: "{path} has lost its parameter {parameter}",
    _Kind.PARAMETER_CHANGED_KIND: "the parameter {parameter} of {path} can no longer be passed as before",
    _Kind.PARAMETER_CHANGED_REQUIRED: "the parameter {parameter} of {path} is now required",
    _Kind.PARAMETER_ADDED_REQUIRED: "{path} has a new required parameter, {parameter}",
    _Kind.OBJECT_REMOVED: "the public name {path} is gone",
    _Kind.CLASS_REMOVED_BASE: None,
}
_EVERY_CLASS_HAS = {name for name, one in (vars(object) | vars(type)).items() if callable(one)} - {
    "__ne__",
    "__dir__",
}
"""So `hasattr` cannot tell that a class lost one. Python derives `!=`, and a module may define `__dir__`."""


@dataclass(frozen=True)
class BrokenSignature:
    sentence: str | None
    """None for a lost base class, which is shown and is no doubt."""
    program: Program
    """Shows it when run."""
    may_be_inherited: bool = False
    """A name that the source lost may still come from a library's class, or from a `__getattr__`."""


def broken_signatures(
    changed: ChangedCode, import_paths: Sequence[str], mentions: Iterable[bytes]
) -> list[BrokenSignature]:
    """`mentions` are the base's docs, tests and packaging files, any of which may offer a name to users."""
    modules = [change for change in changed.changes if change.is_python]
    if all(_outline(change.before) <= _outline(change.after) for change in modules):
        return []
    # What griffe has to say about docstrings and aliases is not about the patch.
    logging.getLogger("griffe").setLevel(logging.CRITICAL)
    after = {**changed.sources, **{change.path: change.after for change in modules}}
    packages = (source for path, source in changed.sources.items() if path.endswith("__init__.py"))
    published = b"\n".join([*packages, *mentions]).decode(errors="replace")
    found: dict[object, BrokenSignature] = {}
    for package in sorted({module_name(change.path, import_paths).partition(".")[0] for change in modules}):
        old, new = (_package(package, sources, import_paths) for sources in (changed.sources, after))
        with suppress(griffe.GriffeError, RecursionError):
            for breakage in griffe.find_breaking_changes(old, new) if package[0] != "_" else ():
                for broken in () if _is_internal(breakage.obj.path, old, published) else _described(breakage):
                    found.setdefault(broken.sentence or broken.program, broken)
    return sorted(found.values(), key=lambda one: one.sentence is None)


def _outline(source: bytes | None) -> set[str]:
    """While all of this stays, nothing is broken, and the package need not be read."""
    module = module_of(source)
    functions = (f"{owner}.{one.name}({ast.dump(one.args)})" for owner, one in functions_in(module))
    exported = (ast.dump(node) for node in module.body if "__all__" in names_bound(node))
    classes = (node for node in module.body if isinstance(node, ast.ClassDef))
    bases = (f"{one.name}({ast.dump(base)})" for one in classes for base in one.bases)
    return {*functions, *exported, *bases, *names_bound(module)}


def _package(name: str, sources: Mapping[str, bytes | None], import_paths: Sequence[str]) -> griffe.Module:
    """`griffe.visit` takes text, so it has no way to import anything, as `griffe.load` has."""
    collection = griffe.ModulesCollection()
    modules: dict[str, griffe.Module] = {}
    paths = {module_name(path, import_paths): path for path, source in sources.items() if source is not None}
    inside = [dotted.split(".") for dotted in paths if dotted.partition(".")[0] == name]
    for dotted in sorted({name, *(".".join(one[: at + 1]) for one in inside for at in range(len(one)))}):
        parent, _, last = dotted.rpartition(".")
        path = paths.get(dotted, f"{dotted}/__init__.py")
        text = ast.unparse(module_of(sources.get(path)))
        module = griffe.visit(
            last, Path(path), text, parent=modules.get(parent), modules_collection=collection
        )
        (modules[parent] if parent else collection).set_member(last, module)
        modules[dotted] = module
    return modules[name]


def _is_internal(path: str, base: griffe.Module, published: str) -> bool:
    """A helper in a submodule of a package that lists its exports, unless anything offers it to users."""
    try:
        thing = base.modules_collection[path]
    except (KeyError, griffe.GriffeError):
        return False
    module = thing.parent
    if thing.is_alias or not (thing.is_function and module and module.is_module and module.parent):
        return False
    if not module.package.exports or thing.is_exported or module.is_exported:
        return False
    name, last, dotted = map(re.escape, (thing.name, module.name, module.path))
    offers = rf"\b{name}\b|\b{last} import \*|(automodule::|:::) *{dotted}\b|:recursive:"
    return not re.search(offers, published)


def _described(breakage: griffe.Breakage) -> Iterator[BrokenSignature]:
    thing = breakage.obj
    is_data = (
        not thing.is_alias and thing.is_attribute and not (thing.is_exported or "property" in thing.labels)
    )
    if breakage.kind not in _SENTENCES or is_data:
        return
    path = thing.path.removesuffix(".__init__")
    parameter = getattr(breakage.old_value or breakage.new_value, "name", "")
    module = thing.parent
    while module and not module.is_module:
        module = module.parent
    if module is None or (breakage.kind is not _Kind.OBJECT_REMOVED and parameter.startswith("_")):
        return
    template, is_removed = _SENTENCES[breakage.kind], breakage.kind is _Kind.OBJECT_REMOVED
    if is_removed and thing.name == "__init__":
        template = "{path} has lost its __init__, and takes other parameters"
    shows = _showing(breakage, path, parameter)
    helpers = (f"import {name}" for name in ("importlib", "inspect") if f"{name}." in shows)
    program = (*helpers, f"import {module.path}", shows)
    yield BrokenSignature(template and template.format(parameter=parameter, path=path), program, is_removed)


def _showing(breakage: griffe.Breakage, path: str, parameter: str) -> str:
    owner, _, name = path.rpartition(".")
    match breakage.kind:
        case _Kind.OBJECT_REMOVED if not breakage.obj.is_alias and breakage.obj.is_module:
            return f"importlib.import_module({path!r}).__name__"
        case _Kind.OBJECT_REMOVED if name in _EVERY_CLASS_HAS and breakage.obj.name != "__init__":
            return f"any({name!r} in vars(base) for base in {owner}.__mro__[:-1])"
        case _Kind.OBJECT_REMOVED if breakage.obj.name != "__init__":
            return f"hasattr({owner}, {name!r})"
        case _Kind.CLASS_REMOVED_BASE:
            return f"[base.__name__ for base in {path}.__mro__ if base.__name__[0] != '_']"
        case _Kind.PARAMETER_MOVED:
            return f"list(inspect.signature({path}).parameters).index({parameter!r})"
    return f"str(inspect.signature({path}))"
