"""The values that a parameter may take, and how the command line spells them."""

import math
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from disttree.errors import listed

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def _unchanged(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Domain:
    """A set of values. `a | b` takes the values of either."""

    words: str  # they complete "must be ..."
    holds: Callable[[Any], bool]
    parse: Callable[[str], Any] = str  # raises ValueError for text that spells no such value
    metavar: str = "WORD"
    convert: Callable[[Any], Any] = _unchanged  # from another form that Python callers may give

    def __or__(self, other: "Domain") -> "Domain":
        def parse(text: str) -> Any:
            with suppress(ValueError):
                return self.parse(text)
            return other.parse(text)

        return Domain(
            f"{self.words}, or {other.words}",
            lambda value: self.holds(value) or other.holds(value),
            parse,
            self.metavar,
            lambda value: other.convert(self.convert(value)),
        )


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_real(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and abs(value) < sys.float_info.max


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, whose arithmetic cannot overflow. Anything else is unchanged."""
    if type(value).__module__ != "numpy" or getattr(value, "ndim", None) != 0:
        return value
    return float(value) if value.dtype.kind == "f" else value.item()


def whole(least: int, most: float = math.inf) -> Domain:
    words = f"a whole number of at least {least}" + (f" and at most {most:,}" if most < math.inf else "")
    return Domain(words, lambda value: is_whole(value) and least <= value <= most, int, "N")


def real(words: str, is_in_range: Callable[[float], bool]) -> Domain:
    return Domain(words, lambda value: _is_real(value) and is_in_range(value), float, "X")


def one_of(*words: str) -> Domain:
    def holds(value: object) -> bool:
        return isinstance(value, str) and value in words

    return Domain(listed(words), holds, lambda text: words[words.index(text)])


def n_bytes(size: object) -> int | None:
    """From a number, or from text such as `500MB` or `2 GiB`. None for anything else."""
    number = float(size) if isinstance(size, Real) and _is_real(size) else 0.0
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
        number = float(match[1]) * (1024 if match[3] else 1000) ** power
    return int(number) if 1 <= number < 2**63 else None


def _seed_from(generator: Any) -> Any:
    draw = getattr(generator, "integers", None) or getattr(generator, "randint", None)
    return int(draw(2**31)) if draw and type(generator).__module__.startswith("numpy") else generator


def _as_list(value: Any) -> Any:
    if value is None:
        return None
    return list(map(plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _are_columns(items: Any) -> bool:
    return items is not None and all(isinstance(item, str) or is_whole(item) for item in items)


def _are_weights(weights: Any) -> bool:
    return isinstance(weights, Mapping) and all(
        _is_real(each) and (each == 0 or 1e-50 < float(each) < 1e50) for each in weights.values()
    )


def _as_directions(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_directions([each])[0] for name, each in value.items()}
    if not isinstance(value, Iterable) or isinstance(value, str):
        return value
    return [int(each) if _is_real(each) and each in (-1, 0, 1) else each for each in map(plain, value)]


def _are_directions(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(name, str) for name in value) and _are_directions(list(value.values()))
    return isinstance(value, list) and all(is_whole(each) and abs(each) <= 1 for each in value)


def _parse_directions(text: str) -> dict[str, int]:
    pairs = (pair.rsplit("=", 1) for pair in text.split(","))
    return {name.strip(): int(direction) for name, direction in pairs}


def _as_groups(value: Any) -> Any:
    """Each in one order, since a set has none."""
    if not isinstance(value, list | tuple) or not all(isinstance(each, Collection) for each in value):
        return value
    return [each if isinstance(each, str) else sorted(map(plain, each), key=str) for each in value]


def _are_groups(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, list) and _are_columns(each) for each in value)


def _parse_groups(text: str) -> list[list[str]]:
    return [[name.strip() for name in group.split(",")] for group in text.split(";")]


def _parse_none(text: str) -> None:
    if text.lower() != "none":
        raise ValueError(text)


def _parse_switch(text: str) -> bool:
    return bool(["false", "true"].index(text.lower()))


NONE = Domain("None", lambda value: value is None, _parse_none)
SWITCH = Domain("True or False", lambda value: isinstance(value, bool), _parse_switch)
NAME = Domain("a name", lambda value: isinstance(value, str), metavar="NAME")
NOT_NEGATIVE = real("0 or more", lambda x: x >= 0)
HESSIAN = real("0 or more, and below 1e100", lambda x: 0 <= x < 1e100)
FRACTION = real("a fraction above 0 and at most 1", lambda x: 0 < x <= 1)
PROPER_FRACTION = real("between 0 and 1", lambda x: 0 < x < 1)
SEED = Domain("a whole number of at least 0, a NumPy generator", whole(0).holds, int, "N", _seed_from)
COLUMN = Domain("a column's name", lambda value: isinstance(value, str))
COLUMNS = Domain("a list of column names", _are_columns, metavar="A,B", convert=_as_list)
WEIGHTS = Domain("a dict from class to a weight that is 0, or between 1e-50 and 1e50", _are_weights)
DIRECTIONS = Domain(
    "1, -1 or 0 for each feature: a list, or a dict by name (as a flag, age=1,debt=-1)",
    _are_directions,
    _parse_directions,
    "A=1,B=-1",
    _as_directions,
)
GROUPS = Domain(
    "a list of lists of features (as a flag, 'a,b;c,d')", _are_groups, _parse_groups, convert=_as_groups
)
THREADS = Domain("a number of threads", lambda value: is_whole(value) and value != 0, int, "N")
SIZE = Domain("a size such as '2GB', a number of bytes", lambda value: bool(n_bytes(value)), metavar="SIZE")
FOLDER = Domain(
    "a folder's path or URL", lambda at: isinstance(at, str | os.PathLike) and at != "", str, "DIR"
)


def amount(least: int) -> Domain:
    """As in scikit-learn, 1 is one of them and 1.0 is all of them."""
    fraction = Domain("a fraction", lambda value: not is_whole(value) and FRACTION.holds(value), float)
    return whole(least) | fraction
