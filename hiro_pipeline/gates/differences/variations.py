"""Drawing one small change to a program: a literal, an argument, a keyword, or a step more or less."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random

from hiro_pipeline.gates.differences.changed_code import ChangedCode
from hiro_pipeline.gates.differences.parents import FOLLOWING, NO_CALL, Loan, Parent, Variation, borrowed
from hiro_pipeline.gates.differences.source import (
    code,
    parts_of,
    positional,
    with_imports,
)
from hiro_pipeline.gates.differences.values import (
    STRANGERS,
    TOKEN,
    WRAPPERS,
    Neighbours,
    VariedValue,
    types_near,
)
from hiro_pipeline.records.syntax import Function, final_name
from hiro_pipeline.sandbox.programs import Program, ProgramResult

_DRAWS = 3
BORROWED, NEIGHBOUR, MADE_UP, NONE = 0.0, 0.5, 0.7, 1.0
"""Where each kind of value begins, in a draw from 0 to 1."""


class Variations:
    def __init__(
        self, programs: Sequence[Program], parents: Sequence[Parent], changed: ChangedCode, random: Random
    ) -> None:
        self._changed, self._random = changed, random
        self._tried: Counter[str] = Counter()
        self._loans: dict[tuple[str, str], dict[str, Loan]] = defaultdict(dict)
        """By the name called and the position or keyword. The name is empty for a keyword of any call."""
        self._keywords: dict[str, dict[str, None]] = defaultdict(dict)
        self._choices: dict[str, list[str]] = {}
        self._texts: dict[str, None] = {}
        self._made: dict[str, dict[str, Loan]] = defaultdict(dict)
        """By class, the calls that make one."""
        places = {text: (program, index) for program in programs for index, text in enumerate(program)}
        for program, index in places.values():
            self._collect(program, index)
        given = (getattr(node, "value", None) for parent in parents for _, node in parent.literals)
        texts = [text for text in dict.fromkeys(given) if isinstance(text, str) and text in self._texts]
        self.neighbours = Neighbours(random, changed.literals, texts, _followers(self._texts))
        self._ways: dict[Callable[[Parent], Variation | None], int] = {
            self._literal: 11,
            self._argument: 5,
            self._keyword: 6,
            self._fewer_arguments: 1,
            self._by_position: 1,
            self._named_argument: 1,
            self._steps: 1,
            self._after_another_input: 2,
            self._use_of_an_object: 4,
            self._other_class: 2,
            self._annotation: 6 * changed.reads_annotations,
        }

    def of(self, parent: Parent) -> Variation | None:
        """Of a few draws, the kind that has been tried least. An input of a doubtful type waits longer."""
        way = self._random.choices(list(self._ways), list(self._ways.values()))[0]
        drawn = [one for _ in range(_DRAWS) if (one := way(parent)) and one.program != parent.program]
        best = min(drawn, key=lambda one: self._tried[one.labels[-1]] + 3 * one.is_weak, default=None)
        if best is None:
            return None
        self._tried[best.labels[-1]] += 1
        return replace(best, program=with_imports(best.program))

    def wrapped(
        self, parent: Parent, index: int, call: ast.Call, slot: str, node: ast.expr, wrapper: str
    ) -> Variation:
        statement, name = code(parent.program[index]), final_name(call.func)
        is_claimed = re.search(WRAPPERS[wrapper], self._claim(name, slot))
        value = VariedValue(wrapper.format(statement.of(node)), wrapper, is_weak=not is_claimed)
        return parent.edited(index, statement.over(node, value.text), value, f"{name} {slot}")

    def _collect(self, program: Program, index: int) -> None:
        statement = code(program[index])

        def lend(name: str, slot: str, node: ast.expr) -> None:
            text = statement.of(node)
            if isinstance(node, ast.Name):
                text = ast.unparse(Parent(Variation(program), _UNRUN, self._changed).resolved(index, node))
            self._loans[name, slot].setdefault(text, Loan(text, program, index))

        for node in statement.nodes:
            match node:
                case ast.Call(func=function):
                    if (name := final_name(function)) in self._changed.classes:
                        self._made[name].setdefault(call := statement.of(node), Loan(call, program, index))
                    for slot, value in slots_of(node):
                        lend(final_name(function), slot, value)
                        if not slot.isdigit():
                            lend("", slot, value)
                            self._keywords[final_name(function)][slot] = None
                case ast.Assign(targets=[ast.Attribute(attr=name) | ast.Name(id=name)], value=value):
                    lend("", name, value)
                case ast.Constant(value=str(text)) if len(text) < 400:
                    self._texts[text] = None

    def _literal(self, parent: Parent) -> Variation | None:
        if parent.arriving and self._random.random() < 0.4:
            index, text, piece = self._random.choice(parent.arriving)
            value = self.neighbours.within(str(text.value), piece)
            return parent.edited(index, code(parent.program[index]).over(text, value.text), value, "str")
        if not parent.literals:
            return None
        mentioned = [(index, node) for index, _, node in parent.mentioned]
        index, node = self._random.choice(parent.literals + mentioned * 3)
        statement = code(parent.program[index])
        near = self.neighbours.of(statement, node)
        other = self.neighbours.of_another_type(statement, node)
        value = near if near and self._random.random() < 0.7 else other
        kind = type(getattr(node, "value", node)).__name__
        return parent.edited(index, statement.over(node, value.text), value, kind)

    def _argument(self, parent: Parent) -> Variation | None:
        index, call = self._random.choice(parent.calls or [(0, NO_CALL)])
        spread = [node.value for node in call.args if isinstance(node, ast.Starred)]
        if spread and self._random.random() < 0.5:
            form = self._random.choice(
                ("map(iter, {})", "map(tuple, {})", "list({})[:1]", "list({})[:0]", "list({}) * 2")
            )
            statement, name = code(parent.program[index]), final_name(call.func)
            value = VariedValue(
                form.format(statement.of(spread[0])),
                form,
                "map" in form and "iter" not in self._claim(name, _REST),
            )
            return parent.edited(index, statement.over(spread[0], value.text), value, f"{name} *")
        if not (slots := slots_of(call)):
            return None
        slot, node = self._random.choice(slots)
        statement, name = code(parent.program[index]), final_name(call.func)
        if self._random.random() < 0.25:
            return self.wrapped(parent, index, call, slot, node, self._random.choice(list(WRAPPERS)))
        value, loan = self._value_for(parent, index, call, slot)
        return parent.edited(index, statement.over(node, value.text), value, f"{name} {slot}", loan)

    def _keyword(self, parent: Parent) -> Variation | None:
        calls = self._random.choices(parent.calls, k=_DRAWS) if parent.calls else []
        options = [(at, call, word) for at, call in calls for word in self.keywords_of(final_name(call.func))]
        return self.with_keyword(parent, *self._random.choice(options)) if options else None

    def with_keyword(
        self, parent: Parent, index: int, call: ast.Call, word: str, draw: float | None = None
    ) -> Variation | None:
        name, statement = final_name(call.func), code(parent.program[index])
        if word in {self._parameter(name, slot)[0] for slot, _ in slots_of(call)}:
            return None
        value, loan = self._value_for(parent, index, call, word, draw)
        splice = statement.called_with(call, [*statement.arguments(call), f"{word}={value.text}"])
        return parent.edited(index, splice, value, f"{name} {word}", loan)

    def _fewer_arguments(self, parent: Parent) -> Variation | None:
        index, call = self._random.choice(parent.calls or [(0, NO_CALL)])
        if not parts_of(call):
            return None
        statement = code(parent.program[index])
        arguments = statement.arguments(call)
        at = self._random.randrange(max(len(call.args) - 1, 0), len(arguments))
        what = (
            f"{final_name(call.func)} {arguments.pop(at).partition('=')[0] if at >= len(call.args) else at}"
        )
        return parent.edited(index, statement.called_with(call, arguments), VariedValue("", "left out"), what)

    def _by_position(self, parent: Parent) -> Variation | None:
        """As the base's signature orders them, with its defaults in between."""
        index, call = self._random.choice(parent.calls or [(0, NO_CALL)])
        name, statement = final_name(call.func), code(parent.program[index])
        given = {self._parameter(name, slot)[0]: statement.of(node) for slot, node in slots_of(call)}
        arguments = []
        for function in self._changed.signatures.get(name, ())[:1]:
            for parameter in positional(function.args):
                default = self._parameter(name, parameter.arg)[2]
                if parameter.arg not in given and not isinstance(default, ast.Constant):
                    break
                arguments.append(given.pop(parameter.arg, "") or ast.unparse(default or NO_CALL))
        if len(arguments) <= len(call.args):
            return None
        splice = statement.called_with(call, [*arguments, *(f"{key}={text}" for key, text in given.items())])
        return parent.edited(index, splice, VariedValue("", "by position"), name)

    def _named_argument(self, parent: Parent) -> Variation | None:
        """What has a name is looked at afterwards: was it changed, handed back, or read further?"""
        index, call = self._random.choice(parent.calls or [(0, NO_CALL)])
        program, statement = parent.program, code(parent.program[index])
        slots = [
            (slot, node) for slot, node in slots_of(call) if not isinstance(node, ast.Constant | ast.Lambda)
        ]
        if not (slots and isinstance(statement.node, ast.Expr | ast.Assign)):
            return None
        (slot, node), name = self._random.choice(slots), final_name(call.func)
        form = self._random.choice(("{}", "list({})", "iter({})"))
        is_weak = form != "{}" and not re.search(WRAPPERS[form], self._claim(name, slot))
        steps = f"given = {form.format(statement.of(node))}", statement.spliced(statement.over(node, "given"))
        named = (*program[:index], *steps, *program[index + 1 : index + FOLLOWING])
        return parent.child(named, f"{name} {slot}: named {form}", is_weak=is_weak)

    def _steps(self, parent: Parent) -> Variation | None:
        """A second call finds remembered state, and a call less finds what an object does while empty."""
        program = parent.program
        index, call = self._random.choice(parent.calls or [(0, NO_CALL)])
        if parent.calls and self._random.random() < 0.3:
            return parent.with_two_results(index, call)
        options = {
            "again": (*program[: index + 1], *program[index:]),
            "again at the end": (*program, program[index]),
        }
        if not code(program[index]).binds:
            options["skipped"] = (*program[:index], *program[index + 1 :])
        label = self._random.choice(list(options))
        return parent.child(options[label], f"{final_name(call.func)}: {label}", is_weak=False)

    def _after_another_input(self, parent: Parent) -> Variation | None:
        """A call is first made with something else, which the object or module may wrongly remember."""
        varied, program = self._random.choice((self._literal, self._argument))(parent), parent.program
        if varied is None:
            return None
        new = [at for at, text in enumerate(varied.program) if text not in program]
        index = next((at for at, text in enumerate(program) if text not in varied.program), None)
        if not new or index is None or index not in parent.result.reaching:
            return None
        both = (*varied.program[: new[-1] + 1], *program[index : index + FOLLOWING])
        return replace(varied, program=both, labels=(*varied.labels[:-1], f"first {varied.labels[-1]}"))

    def _annotation(self, parent: Parent) -> Variation | None:
        if not parent.annotations:
            return None
        index, node = self._random.choice(parent.annotations)
        value = self._random.choice(types_near(code(parent.program[index]), node))
        return parent.with_annotation(index, node, value)

    def _other_class(self, parent: Parent) -> Variation | None:
        if not parent.classes:
            return None
        index, call, node = self._random.choice(parent.classes)
        relatives = self.relatives(final_name(node), self._made) if node is call.func else []
        if relatives and self._random.random() < 0.7:
            return self.with_instance(parent, index, call, self._random.choice(relatives))
        return parent.with_a_subclass(index, node)

    def relatives(self, name: str, among: Iterable[str]) -> list[str]:
        """The other classes that share a base with it, and that some test makes."""
        family = set(self._changed.ancestry(name))
        return [
            one
            for one in among
            if one != name and one in self._made and family.intersection(self._changed.ancestry(one))
        ]

    def with_instance(self, parent: Parent, index: int, call: ast.Call, name: str) -> Variation:
        """An object of that class, made as a test makes it, in the place of this one."""
        loan = min(
            self._random.choices(list(self._made[name].values()), k=_DRAWS), key=lambda one: len(one.text)
        )
        value = VariedValue(loan.text, f"a {name}", is_weak=True)
        splice = code(parent.program[index]).over(call, loan.text)
        return parent.edited(index, splice, value, final_name(call.func), loan)

    def _use_of_an_object(self, parent: Parent) -> Variation | None:
        """Copy one of the target's objects, call a method of it, or set a property."""
        if not parent.result.objects:
            return None
        path, classes = self._random.choice(list(parent.result.objects.items()))
        root, methods = parent.root_of(path), self._changed.public_methods(classes)
        methods += [one for one in methods if one.name in self._changed.names] * 5
        at = self._random.choice(parent.places_after(path))
        if methods and self._random.random() < 0.85:
            return self.with_a_call(parent, at, path, self._random.choice(methods))
        form = self._random.choice(("copy.copy({})", "copy.deepcopy({})", "pickle.loads(pickle.dumps({}))"))
        copied = (*parent.program[:at], f"{root} = {form.format(root)}", *parent.program[at:])
        return parent.child(copied, f"{classes[0]}: {form}", is_weak=True)

    def with_a_call(self, parent: Parent, at: int, path: str, method: Function) -> Variation:
        """A method is called twice, since the first call may leave something behind. A property is set."""
        call, program = ast.Call(ast.Name(method.name), [], []), parent.program
        if "setter" in map(final_name, method.decorator_list):
            value, loan = self._value_for(parent, at, call, self._random.choice(("0", method.name)))
            given, steps = [(value, loan)], [f"{path}.{method.name} = {value.text}"]
            label = f"{method.name} = {value.label}"
        else:
            required = range(len(positional(method.args)) - len(method.args.defaults))
            rounds = [[self._value_for(parent, at, call, str(slot)) for slot in required] for _ in range(2)]
            steps = [f"{path}.{method.name}({', '.join(value.text for value, _ in one)})" for one in rounds]
            given, label = [*rounds[0], *rounds[1]], f"{method.name}()"
        longer = (*program[:at], *borrowed((loan for _, loan in given), program[:at]), *steps, *program[at:])
        is_weak = any(value.is_weak for value, _ in given)
        return parent.child(longer, f"{parent.result.objects[path][0]}: {label}", is_weak=is_weak)

    def _value_for(
        self, parent: Parent, index: int, call: ast.Call, slot: str, draw: float | None = None
    ) -> tuple[VariedValue, Loan | None]:
        """By `draw`, from 0 to 1: another test's value, a neighbouring argument, or one that is made up."""
        random, name = self._random, final_name(call.func)
        parameter, annotation, default = self._parameter(name, slot)
        own = list({**self._loans.get((name, slot), {}), **self._loans.get((name, parameter), {})}.values())
        loans = own if own and random.random() < 0.8 else list(self._loans.get(("", parameter), {}).values())
        claim, draw = self._claim(name, slot), random.random() if draw is None else draw
        if loans and draw < NEIGHBOUR:
            loan = random.choice(loans)
            return VariedValue(loan.text, f"borrowed {hash_of(loan.text) % 8}", is_weak=loan not in own), loan
        beside = [node for other, node in slots_of(call) if other != slot]
        if beside and NEIGHBOUR <= draw < MADE_UP:
            node = random.choice(beside)
            if items := getattr(parent.resolved(index, node), "elts", None):
                return VariedValue(
                    ast.unparse(random.choice(items)), "an item of its neighbour", is_weak=True
                ), None
            return VariedValue(ast.unparse(node), "as its neighbour", is_weak=True), None
        named = [
            one for one in ast.walk(annotation or NO_CALL) if isinstance(one, ast.Constant) and one.value
        ]
        if "literal[" in claim and named and draw < 0.9:
            return VariedValue(text := ast.unparse(random.choice(named)), text), None
        if default and draw < NONE and random.random() < 0.6:
            usual = code(ast.unparse(default))
            if near := self.neighbours.of(usual, getattr(usual.node, "value", NO_CALL)):
                return near, None
        claimed = [text for text, words in STRANGERS.items() if re.search(rf"\b({words})", claim)]
        texts = claimed if claimed and random.random() < 0.6 else ["None", "None", *STRANGERS]
        text = random.choice(texts) if draw < NONE else "None"
        return VariedValue(text, text, is_weak=text not in claimed or annotation is None), None

    def keywords_of(self, name: str) -> list[str]:
        """The nearer to the change a word is mentioned, the more often it is listed."""
        if name in self._choices:
            return self._choices[name]
        words = dict(self._keywords.get(name, {}))
        for function in self._changed.signatures.get(name, ())[:3]:
            words |= {one.arg: None for one in (*positional(function.args), *function.args.kwonlyargs)}
            if function.args.kwarg and name in self._changed.names:
                words |= {word: None for word in sorted(self._changed.words) if ("", word) in self._loans}
        near, close = self._changed.words, self._changed.close_words
        self._choices[name] = [
            word
            for word in words
            if word[0] != "_"
            for _ in range(1 + 2 * (word in near) + 7 * (word in close))
        ]
        return self._choices[name]

    def _parameter(self, name: str, slot: str) -> tuple[str, ast.expr | None, ast.expr | None]:
        """The name, the annotation and the default, as far as the base's source tells."""
        for function in self._changed.signatures.get(name, ()):
            given, arguments = positional(function.args), function.args
            defaults: dict[ast.arg, ast.expr | None] = {}
            defaults.update(zip(reversed(given), reversed(arguments.defaults), strict=False))
            defaults.update(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
            for place, one in enumerate([*given, *arguments.kwonlyargs]):
                if slot == one.arg or (slot == str(place) and one in given):
                    return one.arg, one.annotation, defaults.get(one)
            if slot.isdigit() and arguments.vararg:
                return arguments.vararg.arg, arguments.vararg.annotation, None
        return slot, None, None

    def _claim(self, name: str, slot: str) -> str:
        """What the function says that it takes there: the annotation, or else what its docstring says."""
        parameter, annotation, _ = self._parameter(name, slot)
        if annotation:
            return ast.unparse(annotation).lower()
        docstrings = " ".join(
            ast.get_docstring(one) or "" for one in self._changed.signatures.get(name, ())[:3]
        )
        said = re.search(rf"\b{parameter}\b[*`]*( \(|:).{{,120}}", " ".join(docstrings.split()))
        return f"{parameter} {said[0] if said else ''}".lower()


_REST = "99"
"""A position that only `*args` takes."""
_UNRUN = ProgramResult()


def hash_of(text: str) -> int:
    """Unlike `hash`, the same in every process."""
    return sum(text.encode())


def slots_of(call: ast.Call) -> list[tuple[str, ast.expr]]:
    positional = [(str(at), node) for at, node in enumerate(call.args) if not isinstance(node, ast.Starred)]
    return positional + [(one.arg, one.value) for one in call.keywords if one.arg]


def _followers(texts: Iterable[str]) -> dict[str, list[str]]:
    """The next word or two, or a whole bracket."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    phrase = re.compile(r"\s*(\[[^\[\]]*\]|\([^()]*\)|\W?\w+|\W)")
    for text in texts:
        for token in TOKEN.finditer(text):
            if following := phrase.match(text, token.end()):
                found[token[0]][following[0]] = None
    return {token: list(phrases) for token, phrases in found.items()}
