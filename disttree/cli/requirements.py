"""The tests that `--require` takes."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from disttree.cli.options import split_list
from disttree.errors import InputError, listed

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_REQUIREMENT = re.compile(r"\s*(\w[\w -]*?)\s*(>=|<=|>|<)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?|[a-z_]+)\s*")
_ALIASES = {"logloss": "log_loss", "roc_auc": "auc", "r²": "r2"}


class Requirement(NamedTuple):
    metric: str
    comparison: str
    bound: str  # a number, or another metric

    @staticmethod
    def of(text: str, known: Sequence[str], example: str) -> "Requirement":
        if not (match := _REQUIREMENT.fullmatch(text.lower())):
            raise InputError(f"--require is {text!r}. Write it like {example!r}, with the quotes.")
        metric = _ALIASES.get(match[1], re.sub("[ -]", "_", match[1]))
        for name in (metric, *re.findall("^[a-z_]+", match[3])):
            if name not in known:
                raise InputError(f"--require names {name!r}. Choose from {listed(known)}.")
        return Requirement(metric, match[2], match[3])

    def checked(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        value = metrics[self.metric]
        bound = metrics[self.bound] if self.bound in metrics else float(self.bound)
        is_met = None not in (value, bound) and _COMPARISONS[self.comparison](value, bound)
        return {"require": "".join(self), "value": value, "met": is_met}


def requirements_in(texts: list[str] | None, known: Sequence[str], example: str) -> list[Requirement]:
    requirements = [Requirement.of(text, known, example) for text in split_list(texts)]
    if texts and not requirements:
        raise InputError(f"--require is empty, so it would pass anything. Write it like {example!r}.")
    return requirements


def unmet(results: Sequence[Mapping[str, Any]]) -> str:
    """The requirements that failed, each with its value."""
    failed = [each for each in results if not each["met"]]
    return ", ".join(f"{each['require']} (it is {shown(each['value'], '.6g')})" for each in failed)


def shown(value: float | None, form: str) -> str:
    return "undefined" if value is None else format(value, form)
