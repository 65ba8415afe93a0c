"""Parse a filter. `not` is pushed down to the tests, each of which is false where its value is missing."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from disttree.errors import InputError

_TOKEN = re.compile(
    r"""\s*(?:(?P<time>\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?)
    |(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?(?![\w.]))
    |(?P<word>(?i:in)(?=\[)|\w[\w.]*(?:\[\d+])?)
    |(?P<quoted>'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`)
    |(?P<sign><=|>=|<>|!=|==|&&|\|\||[<>=()\[\],&|~!])
    |(?P<other>\S))""",
    re.VERBOSE,
)
_SYNONYMS = {"==": "=", "<>": "!=", "&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not"}
_PAIRS = {"=": "!=", "<": ">=", ">": "<=", "in": "not in", "is null": "is not null"}
_OPPOSITE = _PAIRS | {second: first for first, second in _PAIRS.items()}
_MIRRORED = {"=": "=", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_KEYWORDS = ("and", "or", "not", "in", "is", "null", "between")
_DEEPEST = 50


class Column(NamedTuple):
    name: str


Literal = str | bool | Decimal


@dataclass(frozen=True)
class Test:
    column: str
    operator: str
    values: tuple[Literal | Column, ...] = ()


@dataclass(frozen=True)
class Joined:
    needs_all: bool
    parts: tuple["Test | Joined", ...]


Filter = Test | Joined


def tests_in(node: Filter | bool) -> Iterator[Test]:
    if isinstance(node, Test):
        yield node
    elif isinstance(node, Joined):
        for part in node.parts:
            yield from tests_in(part)


def columns_in(node: Filter | bool) -> list[str]:
    operands = (each for test in tests_in(node) for each in (Column(test.column), *test.values))
    return list(dict.fromkeys(each.name for each in operands if isinstance(each, Column)))


def simplified(node: Filter | bool, outcome: Callable[[Test], Filter | bool]) -> Filter | bool:
    """What is left of a filter once some of its tests are known to be true or false."""
    if not isinstance(node, Joined):
        return node if isinstance(node, bool) else outcome(node)
    parts = [simplified(part, outcome) for part in node.parts]
    if any(part is not node.needs_all for part in parts if isinstance(part, bool)):
        return not node.needs_all
    left = tuple(part for part in parts if not isinstance(part, bool))
    return Joined(node.needs_all, left) if left else node.needs_all


def _negated(node: Filter) -> Filter:
    if isinstance(node, Test):
        return Test(node.column, _OPPOSITE[node.operator], node.values)
    return Joined(not node.needs_all, tuple(map(_negated, node.parts)))


def _complement(node: Filter) -> Filter:
    """True for every row that fails the filter. Unlike its negation, that includes missing values."""
    if isinstance(node, Joined):
        return Joined(not node.needs_all, tuple(map(_complement, node.parts)))
    if not node.values:
        return _negated(node)
    return Joined(False, (_negated(node), *(Test(name, "is null") for name in columns_in(node))))


def split_filters(where: str | None, held: str) -> tuple[str, str]:
    """Of the rows that pass `where`, the filter for those that fail `held`, and for those that pass it."""
    for each in (where, held):
        if each is not None:
            parse(each)  # by itself, so that an error quotes the user's own text
    rest = f"({held}) is not true"
    return (rest, held) if where is None else (f"({where}) and {rest}", f"({where}) and ({held})")


def parse(text: str) -> Filter:
    parser = _Parser(text)
    node = parser.either(0)
    parser.expect("", "`and`, `or` or the end")
    return node


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        found = [(match.lastgroup or "", match) for match in _TOKEN.finditer(text)]
        tokens = [_Token(kind, match[kind], match.start(kind)) for kind, match in found]
        self._waiting = [_Token("end", "", len(text)), *reversed(tokens)]

    def _error(self, wanted: str) -> InputError:
        token = self._waiting[-1]
        found = f"{token.text[:40]!r} at character {token.at + 1}" if token.text else "its end"
        return InputError(
            f"Cannot read the filter {self._text[:200]!r}: expected {wanted}, but found {found}. "
            "Write it like \"month <= 11 and carrier in ('AA', 'UA')\"."
        )

    def _take(self, *words: str) -> str | None:
        word = self._waiting[-1].text.lower()
        word = _SYNONYMS.get(word, word)
        if word not in words:
            return None
        self._waiting.pop()
        return word

    def expect(self, word: str, wanted: str = "") -> None:
        if self._take(word) is None:
            raise self._error(wanted or f"`{word}`")

    def either(self, depth: int) -> Filter:
        alternatives: list[list[Filter]] = [[self._factor(depth)]]
        while joiner := self._take("and", "or"):
            alternatives += [[]] if joiner == "or" else []
            alternatives[-1].append(self._factor(depth))
        return Joined(False, tuple(Joined(True, tuple(parts)) for parts in alternatives))

    def _factor(self, depth: int) -> Filter:
        if depth > _DEEPEST:
            raise self._error(f"at most {_DEEPEST} levels of brackets")
        if self._take("not"):
            return _negated(self._factor(depth + 1))
        if self._take("("):
            node = self.either(depth + 1)
            self.expect(")")
            return self._truth_of(node) if self._take("is") else node
        return self._test()

    def _truth_of(self, node: Filter) -> Filter:
        """`(...) is not true` and its like, which are never unknown."""
        is_negated = self._take("not")
        if (truth := self._take("true", "false")) is None:
            raise self._error("`true` or `false`")
        failing = _complement(node if truth == "true" else _negated(node))
        return failing if is_negated else _negated(failing)

    def _test(self) -> Filter:
        left = self._operand(is_first=True)
        if operator := self._take(*_MIRRORED):
            right = self._operand(is_first=not isinstance(left, Column))
            if isinstance(left, Column):
                return Test(left.name, operator, (right,))
            if not isinstance(right, Column):
                raise self._error("a column on one side of the comparison before this")
            test = Test(right.name, _MIRRORED[operator], (left,))
            operator = self._take("<", "<=", ">", ">=")  # 1 < x <= 5
            return Joined(True, (test, Test(right.name, operator, (self._operand(),)))) if operator else test
        if not isinstance(left, Column):
            raise self._error("a comparison")
        if self._take("is"):
            operator = "is not null" if self._take("not") else "is null"
            self.expect("null")
            return Test(left.name, operator)
        is_negated = self._take("not")
        node: Filter = Test(left.name, "=", (True,))
        if self._take("between"):
            low = self._operand()
            self.expect("and")
            node = Joined(True, (Test(left.name, ">=", (low,)), Test(left.name, "<=", (self._operand(),))))
        elif self._take("in"):
            node = Test(left.name, "in", self._list())
        elif is_negated:
            raise self._error("`in` or `between`")
        return _negated(node) if is_negated else node

    def _list(self) -> tuple[Literal | Column, ...]:
        opening = self._take("(", "[")
        if not opening:
            raise self._error("a list in brackets")
        values: list[Literal | Column] = []
        while not values or self._take(","):
            values.append(self._operand())
            if isinstance(values[-1], Column):
                raise self._error(f"{values[-1].name!r} to be in quotes")
        self.expect(")" if opening == "(" else "]")
        return tuple(values)

    def _operand(self, is_first: bool = False) -> Literal | Column:
        """Double quotes hold a name where a test starts, as in SQL, and text elsewhere, as in Python."""
        kind, text, _ = self._waiting[-1]
        if kind not in ("time", "number", "word", "quoted") or text.lower() in _KEYWORDS:
            hint = " (for missing ones, write `is null`)" if text.lower() == "null" else ""
            raise self._error(f"a value{hint}")
        self._waiting.pop()
        if kind == "quoted":
            inside = text[1:-1].replace(2 * text[0], text[0])
            return Column(inside) if text[0] == "`" or (text[0] == '"' and is_first) else inside
        if kind != "word":
            return Decimal(text) if kind == "number" else text
        if text.lower() in ("date", "timestamp", "time") and self._waiting[-1].text.startswith("'"):
            return self._operand()
        return text.lower() == "true" if text.lower() in ("true", "false") else Column(text)
