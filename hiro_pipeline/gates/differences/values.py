"""Values near a given one, as source."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from hiro_pipeline.gates.differences.source import Code
from hiro_pipeline.records.syntax import final_name

TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_PART = re.compile(r"(?=(\[[^\[\]]+\]|\([^()]+\)|<[^<>]+>|\{[^{}]+\}|^.+\n))", re.MULTILINE)
AWKWARD = (*" \n\t\\\"'.,:;-_/%{}[]()<>&#=*+0é\0", "\r\n", "ß", "日本", "  ")
_NUMBERS = (0, 1, -1, 2, 3, 10, 100, 1000)
_FLOATS = ("0.0", "-0.0", "0.5", "1e-09", "1e+30", "float('inf')", "float('nan')")

STRANGERS = {
    "None": "none|optional",
    "0": "int",
    "1": "int",
    "-1": "int",
    "2.5": "float",
    "True": "bool",
    "False": "bool",
    "''": "str",
    "'a'": "str",
    "'1'": "str",
    "b'a'": "bytes",
    "[]": "list|sequence|iterable",
    "[1, 2]": r"(list|sequence|iterable)\[(int|any)",
    "()": "tuple|sequence|iterable",
    "{}": "dict|mapping",
    "{'a': 1}": r"(dict|mapping)\[str, (int|any)",
    "io.BytesIO()": r"binaryio|io\[bytes|file.like|file object",
    "io.StringIO()": r"textio|io\[str|file.like|file object",
    "pathlib.Path(tempfile.mkdtemp(), 'a')": "path",
    "decimal.Decimal('1.5')": "decimal",
    "fractions.Fraction(1, 3)": "fraction",
    "datetime.date(2020, 2, 29)": r"date\b",
    "datetime.datetime(2020, 2, 29, 12)": "datetime",
    "datetime.datetime(2020, 2, 29, 12, tzinfo=datetime.timezone.utc)": "datetime",
    "datetime.timedelta(0)": "timedelta",
    "object()": "object$",
    "(n for n in [1, 2])": r"(iterable|iterator)\[(int|any)",
}
"""Common values, each with the words by which a function would claim to take it."""

_NEVER_CLAIMED = "(?!)"
WRAPPERS = {
    "iter({})": "iterable|iterator",
    "tuple({})": "iterable|sequence|tuple",
    "list({})": "iterable|sequence|list",
    "set({})": r"iterable|set\b",
    "[{}]": _NEVER_CLAIMED,
    "str({})": r"^str\b|\| str\b",
    "float({})": "float",
    "str.encode({})": "bytes",
    "{}[:0]": "",
    "{}[:1]": "",
    "None": "none|optional",
    "0": _NEVER_CLAIMED,
}

_GENERICS = {"List": "list", "Dict": "dict", "Tuple": "tuple", "Set": "set", "FrozenSet": "frozenset"}
_AROUND_A_TYPE = ("typing.Optional[{}]", "{} | None", "typing.Union[bytes, {}]", "typing.Annotated[{}, 'a']")
_OF_ITEMS = ("typing.Tuple[{}, ...]", "typing.Sequence[{}]", "typing.List[typing.Optional[{}]]", "set[{}]")


@dataclass(frozen=True)
class VariedValue:
    text: str
    label: str
    """How it was made. The search spreads its tries over the labels."""
    is_weak: bool = False
    """Nothing says that the code takes a value of this type, or of this size."""


@dataclass(frozen=True)
class Neighbours:
    random: Random
    literals: Sequence[object]
    """From the changed code."""
    texts: Sequence[str]
    """From the tests that reach the change."""
    followers: dict[str, list[str]]
    """For a token, what comes after it in the texts of any test."""

    def of(self, statement: Code, node: ast.expr) -> VariedValue | None:
        match node:
            case ast.Constant(value=bool(value)):
                return VariedValue(repr(not value), "the opposite")
            case ast.Constant(value=int(value) | float(value)):
                return self._number(value)
            case ast.Constant(value=str(value)):
                return self.within(value, value)
            case ast.Constant(value=bytes(value)):
                other = self.text(value.decode("latin-1"))
                return replace(other, text=repr(other.text.encode("latin-1", "replace")))
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return self._collection(node, [statement.of(item) for item in items])
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, map(statement.of, values), strict=True)
                return self._collection(
                    node, [f"{statement.of(k)}: {v}" if k else f"**{v}" for k, v in pairs]
                )
        return None

    def within(self, text: str, piece: str) -> VariedValue:
        """The text with something else in the place of this piece of it."""
        start, other = text.rindex(piece), self.text(piece)
        return replace(other, text=repr(text[:start] + other.text + text[start + len(piece) :]))

    def of_another_type(self, statement: Code, node: ast.expr) -> VariedValue:
        """Also deep inside an argument, where no signature says what is taken."""
        is_iterable = not isinstance(node, ast.Constant) or isinstance(node.value, str)
        forms = [
            "[{}]",
            "({},)",
            "None",
            "str({})",
            *(["iter({})", "iter({})", "tuple({})", "list({})"] * is_iterable),
        ]
        form = self.random.choice([*forms, self.random.choice([one for one in STRANGERS if "{" not in one])])
        return VariedValue(form.format(statement.of(node)), form, is_weak=True)

    def _number(self, value: float) -> VariedValue:
        choice = self.random.choice
        known = [one for one in self.literals if type(one) in (int, float) and isinstance(one, int | float)]
        edge, usual = choice(known or [0]), choice(_NUMBERS)
        options = {
            "zero": 0,
            "one more": value + 1,
            "one less": value - 1,
            "negated": -value,
            "scaled": value * choice((2, 10, 1000)),
            "halved": value // 2,
            "a float": value + choice((0.0, 0.5, -0.001)),
            # A small number may be a count, and one of that size would never end.
            "a power of ten": 10 ** self.random.randrange(40 if abs(value) >= 1000 else 4),
            f"{usual}": usual,
            f"near {edge}": edge + choice((-1, 0, 0, 1)),
        }
        label = choice([*options, "a special float"])
        if label not in options:
            text = choice(_FLOATS)
            return VariedValue(text, text, is_weak=isinstance(value, int) or "float" in text)
        number = options[label]
        is_unclaimed = type(number) not in (int, type(value)) or abs(number) > 1000 * max(
            abs(value), abs(edge), 1
        )
        return VariedValue(f"({number!r})" if number < 0 else repr(number), label, is_unclaimed)

    def text(self, value: str) -> VariedValue:
        """Not yet quoted."""
        random, choice = self.random, self.random.choice
        tokens = TOKEN.findall(value) or [""]
        known = [one for one in self.literals if isinstance(one, str) and one] or [" "]
        at = random.randrange(len(tokens))
        marked = [place for place, token in enumerate(tokens) if token in known or token.upper() in known]
        if marked and random.random() < 0.5:
            at = choice(marked)
        head, token, tail = "".join(tokens[:at]), tokens[at], "".join(tokens[at + 1 :])
        odd, word, other = choice(AWKWARD), choice(known), self._text_like(value)
        borrowed = choice(TOKEN.findall(other) or [""])
        follower = choice(self.followers.get(token) or [borrowed])
        if re.fullmatch(r"[0-9]{1,50}", token) and random.random() < 0.5:
            number = self._number(int(token))
            return VariedValue(
                head + number.text.strip("()") + tail, f"its number {number.label}", number.is_weak
            )
        end = min(at + random.randint(2, 6), len(tokens))
        span, rest = "".join(tokens[at:end]), "".join(tokens[end:])
        part, sign = (
            choice(_PART.findall(value) or [value]),
            choice(re.findall(r"\W", other + value) or [odd]),
        )
        glue = choice(("", " ", "\n", "\n\n"))
        options = {
            "empty": "",
            "blank": choice((" ", "\n")),
            "other case": choice((value.upper(), value.lower(), value.title())),
            "a word in other case": head + token.swapcase() + tail,
            "padded": choice((f" {value}", f"{value} ", f"{value}\n")),
            "twice": value + choice(("", " ", "\n")) + value,
            "cut short": head + token,
            "its end": token + tail,
            "a token less": head + tail,
            "a token enclosed": head + token.join(choice(("()", "[]", "{}", "''", '""'))) + tail,
            "a phrase less": head + rest,
            "a phrase twice": head + span + span + rest,
            "a line or bracket less": value.replace(part, "", 1),
            "one line or bracket": part,
            "a line or bracket twice": value.replace(part, part + glue + part, 1),
            f"{sign!r} for a token": head + sign + tail,
            f"with {sign!r}": head + token + sign + choice(("", "a")) + tail,
            "a token twice": head + token + token + tail,
            f"with {odd!r}": choice(
                (head + token + odd + tail, odd + value, value + odd, value[:1] + odd + value[1:])
            ),
            f"with {word!r}": head + token + choice((word, f" {word}")) + tail,
            f"{word!r} for a token": head + word + tail,
            f"just {word!r}": word,
            "a borrowed token": head + borrowed + tail,
            "a word more": f"{head}{token} {choice(re.findall(r'[A-Za-z]+', other) or ['a'])}{tail}",
            "a borrowed phrase": head + token + follower + tail,
            "another test's": other,
            "before another test's": value + glue + other,
            "after another test's": other + glue + value,
            "around another test's": head + token + other + tail,
            "ending as another test's": head + token + other.partition(token or " ")[2],
        }
        label = choice(list(options))
        return VariedValue(options[label], label)

    def _text_like(self, value: str) -> str:
        """Shared tokens are a sign of the same language."""
        tokens = set(TOKEN.findall(value))
        drawn = [text for text in self.random.choices(self.texts or [""], k=4) if text != value]
        return max(drawn, key=lambda text: _overlap(tokens, set(TOKEN.findall(text))), default="")

    def _collection(self, node: ast.expr, items: list[str]) -> VariedValue:
        at = self.random.randrange(len(items) or 1)
        options = {
            "empty": [],
            "one item": items[at : at + 1],
            "an item less": items[:at] + items[at + 1 :],
            "an item twice": items[: at + 1] + items[at:],
            "reversed": items[::-1],
            "twice": items * 2,
        }
        if not isinstance(node, ast.Dict):
            options["with None"] = [*items[:at], "None", *items[at + 1 :]]
            options["with a falsy item"] = [
                *items[:at],
                self.random.choice(("0", "''", "[]")),
                *items[at + 1 :],
            ]
        label = self.random.choice(list(options))
        return VariedValue(collection_like(node, options[label]), label, is_weak=label.startswith("with "))


def types_near(statement: Code, annotation: ast.expr) -> list[VariedValue]:
    """Other annotations, most of which the same data would fit."""
    text = statement.of(annotation)
    forms = {form: form.format(text) for form in _AROUND_A_TYPE} | {"quoted": repr(text), "Any": "typing.Any"}
    if isinstance(annotation, ast.Subscript):
        name, inner = final_name(annotation.value), ast.unparse(annotation.slice)
        spellings = _GENERICS | {builtin: f"typing.{alias}" for alias, builtin in _GENERICS.items()}
        if name in spellings:
            first = ast.unparse(next(iter(getattr(annotation.slice, "elts", ())), annotation.slice))
            own = {"spelt otherwise": f"{spellings[name]}[{inner}]", "bare": name.lower()}
            forms = own | {form: form.format(first) for form in _OF_ITEMS} | forms
    return [VariedValue(other, label, is_weak=True) for label, other in forms.items()]


def is_malformed(text: str) -> bool:
    """A bracket or a quote is left open, or it has a null. Few callers depend on such a text."""
    is_open = any(text.count(start) != text.count(end) for start, end in ("()", "[]", "{}"))
    return is_open or "\0" in text or any(text.count(quote) % 2 for quote in "'\"")


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def collection_like(node: ast.expr, items: Sequence[str]) -> str:
    text = ", ".join(items)
    if isinstance(node, ast.Tuple):
        return f"({text},)" if len(items) == 1 else f"({text})"
    if isinstance(node, ast.List):
        return f"[{text}]"
    return f"{{{text}}}" if items or isinstance(node, ast.Dict) else "set()"
