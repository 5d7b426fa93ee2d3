"""Going through a test's source as if it ran, and noting what it claims.

Variables stand for the expressions that they hold, helpers are entered, and a loop over a written-out
table is gone through row by row. A branch on written-out values is decided. So no name and no layout
shows in a claim, and all that it leans on does.
"""

import ast
import operator
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

from hiro_pipeline.gates.promises.extensions import marked
from hiro_pipeline.gates.promises.folding import UNWRITTEN, folded, is_scalar, rebound_names
from hiro_pipeline.records.layout import is_an_assertion
from hiro_pipeline.records.syntax import Definition, Function, defaults_of, is_inert, root_name

ALWAYS = 0
_RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "IsNot": lambda value, other: other is None and value is not None,
    "In": lambda value, other: value in other,
    "true": lambda value, _: bool(value),
}


_DEEPEST_HELPER = 4
_VIEWS = ("items", "keys", "values")
_CHANGES_WHAT_FOLLOWS = re.compile(
    r"skip|skipTest|xfail|importorskip|exit|setattr|setitem|setenv|patch|object"
)
_EXPECTS_AN_EXCEPTION = re.compile(r"raises|warns|assert(Raises|Warns)(Regex)?")


@dataclass(frozen=True, eq=False)
class Value:
    """An expression with each variable replaced by what it holds. Equal expressions have one key."""

    key: int
    name: str = ""
    """The `skipif` of `pytest.mark.skipif(...)`."""
    literal: Any = UNWRITTEN
    items: tuple["Value", ...] | None = None
    """The elements of a written-out collection."""
    arguments: tuple["Value", ...] = ()
    keywords: Mapping[str, "Value"] = field(default_factory=dict)
    definition: Definition | None = None
    scope: "Scope | None" = None
    """The names around a definition, or those inside a module of the tests."""
    extensions: int = 0
    """A bit for each extended example that went into it."""
    is_settled: bool = False
    """It is sure to be its literal when the test runs."""

    @property
    def settled(self) -> object:
        return self.literal if self.is_settled else UNWRITTEN


Scope = MutableMapping[str, Value]


def made_of(*parts: object, name: str = "") -> Value:
    key = hash(tuple(part.key if isinstance(part, Value) else part for part in parts))
    return Value(key, name, extensions=_extensions_in(parts))


def constant(literal: object) -> Value:
    return Value(hash(repr(literal)), literal=literal, is_settled=True)


def _extensions_in(parts: Iterable[object]) -> int:
    return reduce(operator.or_, (part.extensions for part in parts if isinstance(part, Value)), 0)


def _unsettled(value: Value) -> Value:
    return replace(value, is_settled=False) if value.is_settled else value


def _is_an_answer(value: Value) -> bool:
    """It is written out, and says more than any wrong input may give: not empty, and not just yes or no."""
    if value.name in ("sorted", "list", "tuple", "set", "dedent") and len(value.arguments) == 1:
        return _is_an_answer(value.arguments[0])
    entries = value.keywords.get("items", value).items if not value.name else None
    return bool(entries) or (is_scalar(value.literal) and bool(value.literal) and value.literal is not True)


@dataclass(frozen=True)
class Claim:
    """An assertion, or a call that must not raise."""

    key: int
    condition: int = ALWAYS
    """All that can keep it from running or from failing: branches, exits, handlers, skips and mocks."""
    repeat: int = 0
    comparison: tuple[int, str, Any] | None = field(default=None, compare=False)
    """Its subject, its relation and its literal, where it has that form."""
    message: str = ""
    """What the exception that is expected around it must say, where that is plain text."""


@dataclass(frozen=True)
class Claims:
    pinned: Mapping[tuple[int, int], Any]
    """By subject and condition, the literal that it must equal."""
    messages: Mapping[Claim, Sequence[str]]
    """Each claim, less its message, with the messages that it is made with."""

    @classmethod
    def of(cls, claims: Iterable[Claim]) -> Self:
        made = frozenset(claims)
        compared = ((claim.condition, *claim.comparison) for claim in made if claim.comparison)
        pinned = {(subject, when): value for when, subject, sign, value in compared if sign == "Eq"}
        messages = defaultdict(list)
        for claim in made:
            messages[replace(claim, message="")].append(claim.message)
        return cls(pinned, messages)

    def imply(self, old: Claim) -> bool:
        """It is made again, perhaps with no condition or more message, or an equality replaces a bound."""
        for condition in (old.condition, ALWAYS):
            if any(
                old.message in new for new in self.messages.get(Claim(old.key, condition, old.repeat), ())
            ):
                return True
            subject, sign, literal = old.comparison or (0, "", None)
            if sign in _RELATIONS and not old.repeat and (subject, condition) in self.pinned:
                with suppress(TypeError):
                    return bool(_RELATIONS[sign](self.pinned[subject, condition], literal))
        return False


@dataclass(frozen=True)
class WithBlocks:
    """The `with` statements around a claim."""

    key: int = 0
    expects: bool = False
    """One of them expects an exception."""
    message: str = ""

    def holding(self, inner: "WithBlocks") -> "WithBlocks":
        return WithBlocks(
            _both(self.key, inner.key), self.expects or inner.expects, inner.message or self.message
        )


@dataclass
class ExtensionUses:
    """Where a test's extended examples go, with a bit for each."""

    used: int = 0
    pinned: int = 0
    """They are part of an equality with a written-out answer."""
    steering: int = 0
    """They are part of another assertion or comparison, a branch, a skip, a mock or an expected exception."""

    @property
    def may_loosen(self) -> bool:
        return bool(self.used & ~self.pinned | self.steering)

    def note_comparison(self, sign: str, sides: Sequence[Value]) -> None:
        if sign == "Eq" and any(map(_is_an_answer, sides)):
            self.pinned |= _extensions_in(sides)
        else:
            self.steering |= _extensions_in(sides)


@dataclass
class Frame:
    outer: Scope
    local: Scope = field(default_factory=dict)
    condition: int = ALWAYS
    exits: int = ALWAYS
    """The early exits that lie behind."""
    results: list[Value] = field(default_factory=list)
    rebound: frozenset[str] = frozenset()

    def holding(self, name: str, value: Value) -> Value:
        return _unsettled(value) if name in self.rebound else value

    def find(self, name: str) -> Value:
        return self.local.get(name) or self.outer.get(name) or made_of("name", name, name=name)


def _is_a_check(result: Value) -> bool:
    return result.name not in ("", "print", "skip", "skipTest", "xfail", "importorskip")


def _converts_nothing(function: Value, arguments: Sequence[Value]) -> bool:
    """As `int(1)`, in the row that keeps the old example when a test gains a row for each type."""
    kinds = [type(one.literal).__name__ for one in arguments if is_scalar(one.literal)]
    return len(arguments) == 1 and any(function.key == Frame({}).find(kind).key for kind in kinds)


def _plain_message(expecting: Value) -> str:
    """Its pattern, if that has no operator: a longer one that holds it is then sure to be stricter."""
    match [*expecting.arguments[1:], *expecting.keywords.values()]:
        case [Value(literal=str(text))] if expecting.keywords.keys() <= {"match"}:
            return "" if re.search(r"[][\\|?*+(){}^$]", text) else text
    return ""


def _what_may_raise(node: ast.stmt) -> ast.AST | None:
    """Less a call, which makes a claim wherever it stands."""
    match node:
        case ast.Expr(value=value) | ast.Assign(targets=[ast.Name()], value=value):
            return None if isinstance(value, ast.Call | ast.Await | ast.Constant) else value
        case ast.Assign() | ast.AugAssign() | ast.Import() | ast.ImportFrom():
            return node
    return None


def _says_nothing(part: ast.AST) -> bool:
    """Of the parts of a definition: its docstring, and `object` as a base."""
    return is_inert(part) or (isinstance(part, ast.Name) and part.id == "object")


def _both(first: int, second: int) -> int:
    return hash((first, second)) if first and second else first or second


@dataclass
class Walkthrough:
    data: Callable[[str], bool]
    """Whether a text names a data file that has been altered."""
    importer: Callable[[ast.Import | ast.ImportFrom], Scope]
    wholes: dict[ast.AST, tuple[Value, set[str]]]
    """The definitions of the modules that have been read as a whole, with the names in them."""
    members: Scope = field(default_factory=dict)
    """What `self` has."""
    ambient: int = ALWAYS
    """The skips and mocks so far, which outlast the helper that made them."""
    claims: set[Claim] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    extensions: ExtensionUses = field(default_factory=ExtensionUses)
    _context: WithBlocks = field(default_factory=WithBlocks)
    _in_a_loop: bool = False
    _repeats: Counter[Claim] = field(default_factory=Counter)
    _nested: dict[ast.AST, tuple[Value, set[str]]] = field(default_factory=dict)
    _entered: list[ast.AST] = field(default_factory=list)

    def call(self, function: Value, given: Mapping[str, Value], condition: int = ALWAYS) -> Value:
        node = function.definition
        assert isinstance(node, Function) and function.scope is not None
        frame = Frame(function.scope, {}, condition, rebound=rebound_names(node))
        frame.local = {name: frame.holding(name, value) for name, value in given.items()}
        for name, default in defaults_of(node.args).items():
            if name not in given:
                value = frame.holding(name, self.value(default, frame))
                frame.local[name] = _unsettled(value) if "**" in given else value
        self._entered.append(node)
        self.block(node.body, frame)
        self._entered.pop()
        # It may also end with no result.
        return _unsettled(frame.results[0]) if len(frame.results) == 1 else made_of(*frame.results)

    def block(self, statements: Sequence[ast.stmt], frame: Frame) -> None:
        for statement in statements:
            if self._context.expects and (suspect := _what_may_raise(statement)):
                self.claim(self.value(suspect, frame), frame)
            if hasattr(statement, "body") or isinstance(statement, ast.Match):
                self._compound(statement, frame)
            elif not is_inert(statement):
                self._simple(statement, frame)

    def restrict(self, cause: Value, condition: int = ALWAYS) -> None:
        self.ambient = hash((self.ambient, cause.key, condition))
        self.extensions.steering |= cause.extensions

    def claim(self, value: Value, frame: Frame, comparison: tuple[Value, str, object] | None = None) -> None:
        context = self._context
        compared = comparison and (_both(context.key, comparison[0].key), *comparison[1:])
        first = Claim(_both(context.key, value.key), self._condition(frame), 0, compared, context.message)
        self.claims.add(replace(first, repeat=self._repeats[first]))
        self._repeats[first] += 1

    def _condition(self, frame: Frame) -> int:
        return _both(self.ambient, _both(frame.condition, frame.exits))

    def _simple(self, node: ast.stmt, frame: Frame) -> None:
        match node:
            case ast.Assert(test=test):
                self._assert(test, frame)
            case ast.Import() | ast.ImportFrom():
                self._import(node, frame)
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                result = self.value(value, frame)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._bind(target, result, frame)
            case ast.AugAssign(target=target, op=sign, value=value):
                self._bind(target, self.value(ast.BinOp(target, sign, value), frame), frame)
            case ast.Return(value=value):
                self._give(self.value(value or ast.Constant(None), frame), frame)
                frame.exits = hash((frame.exits, frame.condition, "return"))
            case ast.Break() | ast.Continue():
                frame.exits = hash((frame.exits, frame.condition, type(node).__name__))
            case ast.Expr(value=value) if _is_a_check(result := self.value(value, frame)):
                self.claim(result, frame)
            case ast.Raise() | ast.Delete():
                self.claim(self.value(node, frame), frame)

    def _import(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        if node.names[0].name == "*":
            frame.local.update({name: _unsettled(value) for name, value in frame.local.items()})
        frame.local.update(self.importer(node))

    def _assert(self, test: ast.expr, frame: Frame) -> None:
        match test:
            case ast.BoolOp(op=ast.And(), values=parts):
                for part in parts:
                    self._assert(part, frame)
            case ast.Compare(left=left, ops=[sign], comparators=[right]):
                self._compare(self.value(left, frame), type(sign).__name__, self.value(right, frame), frame)
            case _:
                value = self.value(test, frame)
                self.extensions.steering |= value.extensions
                self.claim(value, frame, (value, "true", None))

    def _compare(self, left: Value, sign: str, right: Value, frame: Frame) -> None:
        self.extensions.note_comparison(sign, (left, right))
        sides = sorted((left.key, right.key)) if sign in ("Eq", "NotEq") else (left, right)
        comparison = None if right.literal is UNWRITTEN else (left, sign, right.literal)
        self.claim(made_of(sign, *sides), frame, comparison)

    def _compound(self, node: ast.stmt, frame: Frame) -> None:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                scope = ChainMap(frame.local, frame.outer) if self._entered else frame.local
                frame.local[node.name] = replace(made_of("definition"), definition=node, scope=scope)
            case ast.If() | ast.While():
                self._branch(node, frame)
            case ast.For() | ast.AsyncFor():
                self._loop(node, frame)
            case ast.With(items=items, body=body) | ast.AsyncWith(items=items, body=body):
                self._with(items, body, frame)
            case ast.Try() | ast.TryStar():
                self._try(node, frame)
            case ast.Match():
                self.claim(self.value(node, frame), frame)

    def _branch(self, node: ast.If | ast.While, frame: Frame) -> None:
        test = self.value(node.test, frame)
        self.extensions.steering |= test.extensions
        if isinstance(node, ast.If) and is_scalar(test.settled):
            return self.block(node.body if test.literal else node.orelse, frame)
        for branch, body in enumerate((node.body, node.orelse)):
            with self._under(made_of(test, branch), frame):
                self.block(body, frame)
        return None

    @contextmanager
    def _under(self, condition: Value, frame: Frame) -> Iterator[None]:
        around, frame.condition = frame.condition, _both(frame.condition, condition.key)
        yield
        frame.condition = around

    def _loop(self, node: ast.For | ast.AsyncFor, frame: Frame) -> None:
        table, was_in_a_loop = self.value(node.iter, frame), self._in_a_loop
        rows, self._in_a_loop = () if was_in_a_loop else table.items or (), True
        only_continues = not any(isinstance(part, ast.Break | ast.Return) for part in ast.walk(node))
        for row in rows:
            self._bind(node.target, row, frame)
            exits = frame.exits
            self.block(node.body, frame)
            frame.exits = exits if only_continues else frame.exits
        if not rows:
            with self._under(table, frame):
                self._bind(node.target, made_of("row", table), frame)
                self.block(node.body, frame)
        self._in_a_loop = was_in_a_loop
        self.block(node.orelse, frame)

    def _with(self, items: Sequence[ast.withitem], body: Sequence[ast.stmt], frame: Frame) -> None:
        if not items:
            return self.block(body, frame)
        ambient, around, item = self.ambient, self._context, items[0]
        manager = self.value(item.context_expr, frame)
        contexts, self.ambient = [WithBlocks(0 if manager.name == "subTest" else manager.key)], ambient
        if _EXPECTS_AN_EXCEPTION.fullmatch(manager.name) and manager.arguments:
            self.extensions.steering |= manager.extensions
            # To expect a message as well is also to expect the exception.
            kind = made_of("expects", manager.arguments[0], len(body))
            contexts = [WithBlocks(kind.key, expects=True)]
            if not around.message and (message := _plain_message(manager)):
                contexts.append(WithBlocks(made_of(kind, manager.name, "saying").key, True, message))
            elif manager.keywords or manager.arguments[1:]:
                contexts.append(WithBlocks(manager.key, expects=True))
        if item.optional_vars:
            self._bind(item.optional_vars, made_of("entered", contexts[0].key), frame)
        for context in contexts:
            self._context = around.holding(context)
            if context.expects:
                self.claim(made_of("expected"), frame)
            self._with(items[1:], body, frame)
        self._context = around
        return None

    def _try(self, node: ast.Try | ast.TryStar, frame: Frame) -> None:
        kinds = [self.value(handler.type or ast.Constant(None), frame) for handler in node.handlers]
        with self._under(made_of("caught", *kinds) if kinds else Value(ALWAYS), frame):
            self.block([*node.body, *node.orelse], frame)
        for handler, kind in zip(node.handlers, kinds, strict=True):
            with self._under(kind, frame):
                frame.local[handler.name or ""] = kind
                self.block(handler.body, frame)
        self.block(node.finalbody, frame)

    def _give(self, value: Value, frame: Frame) -> None:
        frame.results.append(made_of(value, frame.condition) if frame.results else value)

    def _bind(self, target: ast.expr, value: Value, frame: Frame) -> None:
        match target:
            case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                scope = frame.local if isinstance(target, ast.Name) else self.members
                # A flag of a module or a class is there to be set from elsewhere.
                is_a_flag = not self._entered and isinstance(value.literal, bool | None)
                value = _unsettled(value) if is_a_flag else frame.holding(name, value)
                is_in_doubt = frame.condition != ALWAYS and name in scope
                scope[name] = made_of(frame.condition, scope[name], value) if is_in_doubt else value
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                items = value.items if value.items and len(value.items) == len(parts) else None
                for position, part in enumerate(parts):
                    self._bind(part, items[position] if items else made_of(value, position), frame)
            case ast.Attribute(value=owner) | ast.Subscript(value=owner):
                stored = made_of("stored", self.value(target, frame), value)
                if self._entered and root_name(owner) in frame.outer and root_name(owner) not in frame.local:
                    self.restrict(stored, frame.condition)
                self._bind(owner, stored, frame)
            case ast.Starred(value=inner):
                self._bind(inner, value, frame)

    def value(self, node: ast.AST, frame: Frame) -> Value:
        value = self.named(node, frame)
        self.extensions.used |= value.extensions
        self.extensions.steering |= value.extensions if self._context.expects else 0
        return self._as_a_whole(value) if value.definition else value

    def named(self, node: ast.AST, frame: Frame) -> Value:
        match node:
            case ast.Name(id=name):
                value = frame.find(name)
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
                value = _unsettled(self.members.get(name) or made_of("self", name, name=name))
            case ast.Attribute(value=owner, attr=name):
                value = attribute(self.value(owner, frame), name)
            case _:
                return self._computed(node, frame)
        self.names.add(value.name)
        return value

    def _as_a_whole(self, value: Value) -> Value:
        """A class, or a function that is handed on: all its text counts, and all that it refers to."""
        node = value.definition
        assert node and value.scope is not None
        wholes = self._nested if isinstance(value.scope, ChainMap) else self.wholes
        if node not in wholes:
            # It may refer to itself.
            wholes[node] = made_of("itself"), set()
            walk = Walkthrough(
                self.data,
                self.importer,
                self.wholes,
                self.members if wholes is self._nested else {},
                _nested=self._nested,
            )
            parts = [part for part in ast.iter_child_nodes(node) if not _says_nothing(part)]
            wholes[node] = made_of(*(walk.value(part, Frame(value.scope)) for part in parts)), walk.names
        self.names |= wholes[node][1]
        return wholes[node][0]

    def _computed(self, node: ast.AST, frame: Frame) -> Value:
        match node:
            case ast.Constant(value=text):
                return made_of("altered") if isinstance(text, str) and self.data(text) else constant(text)
            case ast.Call() if extension := marked(node):
                value = self.value(extension[1], frame)
                return replace(value, extensions=value.extensions | 1 << extension[0])
            case ast.Call():
                return self._called(node, frame)
            case ast.Await(value=inner):
                return self.value(inner, frame)
            case ast.Yield(value=ast.expr() as inner) | ast.YieldFrom(value=inner):
                self._give(self.value(inner, frame), frame)
                return made_of("sent")
            case ast.NamedExpr(target=target, value=inner):
                self._bind(target, value := self.value(inner, frame), frame)
                return value
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                around = frame.local
                frame.local = ChainMap({}, around)
                for depth, loop in enumerate(node.generators):
                    self._bind(loop.target, made_of("element", depth), frame)
                value, frame.local = self._composed(node, frame), around
                return value
        return self._composed(node, frame)

    def _composed(self, node: ast.AST, frame: Frame) -> Value:
        children = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr_context)]
        parts = [self.value(part, frame) for part in children]
        operands = [
            part.settled for child, part in zip(children, parts, strict=True) if isinstance(child, ast.expr)
        ]
        if isinstance(node, ast.Compare | ast.comprehension):
            self.extensions.steering |= _extensions_in(parts)
        if (literal := folded(node, operands)) is not UNWRITTEN:
            return replace(constant(literal), extensions=_extensions_in(parts))
        words = [text for _, text in ast.iter_fields(node) if isinstance(text, str | int)]
        value = made_of(type(node).__name__, *words, *parts)
        match node, parts:
            case ast.List() | ast.Tuple() | ast.Set(), _:
                is_written = all(part.literal is not UNWRITTEN for part in parts)
                literal = [part.literal for part in parts] if is_written else UNWRITTEN
                is_settled = all(part.is_settled for part in parts)
                return replace(value, items=tuple(parts), literal=literal, is_settled=is_settled)
            case ast.Dict(keys=keys), _ if all(keys):
                pairs = zip(parts[: len(keys)], parts[len(keys) :], strict=True)
                rows = tuple(replace(made_of(*pair), items=pair) for pair in pairs)
                views = {"items": rows, "keys": parts[: len(keys)], "values": parts[len(keys) :]}
                return replace(value, keywords={n: replace(value, items=tuple(views[n])) for n in _VIEWS})
            case ast.IfExp(), [test, body, otherwise] if is_scalar(test.settled) and not test.extensions:
                return body if test.literal else otherwise
            case ast.BinOp(op=ast.Add()), [Value(items=tuple(first)), _, Value(items=tuple(second))]:
                return replace(value, items=first + second)
        return value

    def _called(self, node: ast.Call, frame: Frame) -> Value:
        function = self.named(node.func, frame)
        arguments = tuple(self.value(argument, frame) for argument in node.args)
        keywords = {keyword.arg or "**": self.value(keyword.value, frame) for keyword in node.keywords}
        if (given := self._parameters(function, node, arguments)) is not None:
            return replace(
                self.call(function, {**given, **keywords}, _both(frame.condition, frame.exits)), name=""
            )
        if function.name in _VIEWS and function.items:
            return function
        if _converts_nothing(function, arguments) and not keywords:
            return arguments[0]
        if function.name == "assertEqual" and len(arguments) > 1:
            self._compare(arguments[0], "Eq", arguments[1], frame)
            return made_of()
        name = function.name or "call"
        function = self._as_a_whole(function) if function.definition else function
        named = [made_of(word, keywords[word]) for word in sorted(keywords) if word not in ("msg", "reason")]
        value = made_of("call", function, *arguments, *named, name=name)
        self.extensions.steering |= value.extensions if is_an_assertion(node) else 0
        # A method may keep what it is given, as `found.append(one)` does.
        if (
            value.extensions
            and isinstance(node.func, ast.Attribute)
            and (owner := root_name(node.func)) in frame.local
        ):
            frame.local[owner] = replace(frame.local[owner], extensions=value.extensions)
        if self._entered and _is_a_check(value) and not _EXPECTS_AN_EXCEPTION.fullmatch(name):
            key, message = hash((self._context.key, value.key)), self._context.message
            self.claims.add(Claim(key, self._condition(frame), message=message))
        if self._entered and _CHANGES_WHAT_FOLLOWS.fullmatch(name):
            self.restrict(value, frame.condition)
        return replace(value, arguments=arguments, keywords=keywords)

    def _parameters(self, function: Value, call: ast.Call, arguments: Sequence[Value]) -> Scope | None:
        """None unless it is a plain helper of the tests, which can be entered."""
        node = function.definition
        if not isinstance(node, Function) or node in self._entered or len(self._entered) > _DEEPEST_HELPER:
            return None
        if any(
            ast.unparse(decorator) not in ("staticmethod", "classmethod") for decorator in node.decorator_list
        ):
            return None
        if node.args.vararg or node.args.kwarg or any(isinstance(part, ast.Starred) for part in call.args):
            return None
        return dict(zip(parameters_of(node), arguments, strict=False))


def parameters_of(function: Function) -> list[str]:
    parameters = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
    return [parameter.arg for parameter in parameters if parameter.arg not in ("self", "cls")]


def attribute(owner: Value, name: str) -> Value:
    if found := (owner.scope or {}).get(name) or (name in _VIEWS and owner.keywords.get(name)):
        return found if owner.scope else replace(found, name=name)
    return made_of(owner, name, name=name)


def imported(dotted: str) -> Value:
    """Something outside the tests, which is known by its name alone."""
    first, *rest = dotted.split(".")
    return reduce(attribute, rest, made_of("import", first, name=first))
