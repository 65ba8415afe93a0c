"""A model's names, categories and thresholds as printable words, spelled only when they are asked for."""

from collections.abc import Sequence

import numpy as np

from disttree.columns.words import value_words
from disttree.errors import InputError, counted, printable
from disttree.model.model import Model

_RARE = "<rare>"
_BLOCK = 1024  # thresholds are spelled for this many nodes at once


class Vocabulary:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._categories: dict[int, list[str]] = {}
        self._thresholds: dict[int, dict[int, str]] = {}

    def name(self, feature: int) -> str:
        return printable(self._model.features[feature].name)

    def categories(self, feature: int) -> list[str]:
        """The word for each code."""
        if feature not in self._categories:
            column = self._model.features[feature]
            words = value_words(column.categories or (), column.type)
            self._categories[feature] = [
                "",
                *(repr(word) if word == _RARE else word for word in words),
                _RARE,
            ]
        return self._categories[feature]

    def threshold(self, node: int) -> str:
        block = node // _BLOCK
        if block not in self._thresholds:
            self._thresholds[block] = self._spell_thresholds(block * _BLOCK)
        return self._thresholds[block][node]

    def _spell_thresholds(self, start: int) -> dict[int, str]:
        tree, words = self._model.tree, dict[int, str]()
        tests = start + np.flatnonzero(tree.tests_threshold[start : start + _BLOCK])
        features = tree.branching.feature[tests]
        for number in np.unique(features):
            nodes = tests[features == number]
            spelled = value_words(tree.threshold[nodes].tolist(), self._model.features[number].type)
            words.update(zip(nodes.tolist(), spelled, strict=True))
        return words


def braced(shown: Sequence[str], n_values: int) -> str:
    """`{a, b}`, or `{a, b and 3 more}`."""
    more = f" and {n_values - len(shown):,} more" if len(shown) < n_values else ""
    return f"{{{', '.join(shown)}{more}}}"


def rows_words(rows: float) -> str:
    """C4.5 divides rows, so a count may have a fraction."""
    return f"{rows:,.2f} rows".replace(".00 ", " ") if rows % 1 else counted(int(rows), "row")


def shortened(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def check_limit(name: str, limit: object, least: int) -> None:
    """Refuse a bad `max_depth`, `max_nodes` or `max_categories`."""
    is_whole = isinstance(limit, int | np.integer) and not isinstance(limit, bool)
    if limit is not None and not (is_whole and limit >= least):  # type: ignore[operator]
        raise InputError(f"`{name}` must be a whole number, {least} or more, not {limit!r}. None shows all.")
