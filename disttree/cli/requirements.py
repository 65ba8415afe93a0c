"""The tests that `--require` takes."""

import difflib
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import typer

from disttree.cli.config import is_shared
from disttree.cli.options import split_list
from disttree.errors import InputError, listed

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_NAME = r"[a-z_]\w*"
_BOUND = rf"-?{_NUMBER}|(?:{_NUMBER}\s*\*\s*{_NAME}|{_NAME}(?:\s*\*\s*{_NUMBER})?)(?:\s*[-+]\s*{_NUMBER})?"
_REQUIREMENT = re.compile(rf"\s*(\w[\w -]*?)\s*(>=|<=|>|<)\s*({_BOUND})\s*")
_PARTS = re.compile(rf"(?:({_NUMBER})\*)?({_NAME})(?:\*({_NUMBER}))?(.*)")
_ALIASES = {"logloss": "log_loss", "roc_auc": "auc", "r²": "r2"}
_ALIAS = re.compile(rf"(?<![^_])({'|'.join(_ALIASES)})(?![^_])")  # a whole name, or as in against_roc_auc
DRIFT_NAMES = ("psi", "prediction_psi", "missing_share", "missing_rise", "unseen_share", "out_of_range_share")
CHECK_NAMES = (*DRIFT_NAMES, "rows")


class Requirement(NamedTuple):
    """It holds `metric` to a number, or to `factor` times the metric `other`, plus that number."""

    metric: str
    comparison: str
    bound: str  # as it was written
    number: float
    other: str | None = None
    factor: float = 1.0

    @staticmethod
    def parsed(text: str, example: str) -> "Requirement":
        if not (match := _REQUIREMENT.fullmatch(text.lower())):
            raise InputError(f"--require is {text!r}. Write it like {example!r}, with the quotes.")
        written = (_own_name(match[1]), match[2], bound := "".join(match[3].split()))
        if not (parts := _PARTS.fullmatch(bound)):
            return Requirement(*written, float(bound))
        return Requirement(
            *written, float(parts[4] or 0), _own_name(parts[2]), float(parts[1] or parts[3] or 1)
        )

    @staticmethod
    def of(text: str, known: Sequence[str], example: str) -> "Requirement":
        requirement = Requirement.parsed(text, example)
        for name in requirement.names:
            if name not in known:
                nearest = difflib.get_close_matches(name, known, n=1)
                hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
                raise InputError(f"--require names {name!r}. {hint}Choose from {listed(known)}.")
        return requirement

    @property
    def names(self) -> list[str]:
        return [self.metric] if self.other is None else [self.metric, self.other]

    def checked(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """A bound that names a metric is given too, as the number that it came to."""
        value, bound = metrics[self.metric], None
        if self.other is None:
            bound = self.number
        elif metrics[self.other] is not None:
            bound = self.factor * metrics[self.other] + self.number
        is_met = value is not None and bound is not None and _COMPARISONS[self.comparison](value, bound)
        result = {"require": f"{self.metric}{self.comparison}{self.bound}", "value": value, "met": is_met}
        return result if self.other is None else result | {"bound": bound}


def _own_name(written: str) -> str:
    return _ALIAS.sub(lambda match: _ALIASES[match[1]], re.sub("[ -]", "_", written))


def requirements_in(texts: list[str] | None, known: Sequence[str], example: str) -> list[Requirement]:
    requirements = [Requirement.of(text, known, example) for text in split_list(texts)]
    if texts and not requirements:
        raise InputError(f"--require is empty, so it would pass anything. Write it like {example!r}.")
    return requirements


def for_this_command(context: typer.Context, texts: list[str] | None) -> list[str] | None:
    """The callback of `--require`. It drops the tests at the top of a config file that are another command's.

    There, tests of drift are `check`'s, and those of metrics and rows are `evaluate`'s. A test that neither
    knows stays, and so is refused.
    """
    if not (is_shared(context, "require") and (tests := split_list(texts))):
        return texts
    theirs = _evaluation_names() if context.info_name == "check" else DRIFT_NAMES
    return [text for text in tests if not _is_among(text, theirs)] or None


def _evaluation_names() -> Sequence[str]:
    from disttree.inspection.against.names import comparison_names
    from disttree.inspection.metrics import CLASS_METRICS, HUBER, NUMBER_METRICS

    metrics = (*CLASS_METRICS, *NUMBER_METRICS, HUBER)
    return ("rows", *metrics, *comparison_names(metrics))


def _is_among(text: str, known: Sequence[str]) -> bool:
    try:
        return set(Requirement.parsed(text, "").names) <= set(known)
    except InputError:
        return False


def unmet(results: Sequence[Mapping[str, Any]]) -> str:
    """The requirements that failed, each with its value."""
    return ", ".join(f"{each['require']} ({_found(each)})" for each in results if not each["met"])


def _found(result: Mapping[str, Any]) -> str:
    value = f"it is {shown(result['value'], '.6g')}"
    return f"{value}, and the bound is {shown(result['bound'], '.6g')}" if "bound" in result else value


def shown(value: float | None, form: str) -> str:
    return "undefined" if value is None else format(value, form)
