"""Telling a test module from production code with a name like one, such as `ab_test.py`."""

import ast
import re
from functools import lru_cache

from hiro_pipeline.domain.syntax import parse

_FRAMEWORKS = re.compile(r"(pytest|unittest|doctest|hypothesis|\w+\.test(s|ing)?)(\.|$)")


@lru_cache(maxsize=256)
def defines_tests(source: bytes) -> bool:
    """What cannot be read is taken at its name."""
    module = parse(source)
    return module is None or any(map(_belongs_to_a_test, ast.walk(module)))


def _belongs_to_a_test(node: ast.AST) -> bool:
    match node:
        case ast.Import(names=aliases):
            return any(_FRAMEWORKS.match(alias.name) for alias in aliases)
        case ast.ImportFrom(module=str(module)):
            return bool(_FRAMEWORKS.match(module))
        case ast.ClassDef(name=name, bases=bases):
            parents = [ast.unparse(base) for base in bases]
            return any("TestCase" in base or (name.startswith("Test") and "Test" in base) for base in parents)
        case ast.FunctionDef(name=name, args=arguments) | ast.AsyncFunctionDef(name=name, args=arguments):
            # `test_odd(value)`, which asserts nothing, is a predicate.
            return name.startswith("test") and (
                not arguments.args or any(map(is_an_assertion, ast.walk(node)))
            )
    return False


def is_an_assertion(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name.lstrip("_").startswith(
                ("assert", "check", "expect", "verify", "raises", "warns", "fail")
            )
    return isinstance(node, ast.Assert)
