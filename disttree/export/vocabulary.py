"""A model's names, categories and thresholds as printable words, spelled only when they are asked for."""

from collections.abc import Sequence

import numpy as np

from disttree.columns.words import threshold_words, value_words
from disttree.errors import InputError, printable
from disttree.model import Model

_RARE = "<rare>"


class Vocabulary:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._categories: dict[int, list[str]] = {}
        self._thresholds: dict[int, str] = {}

    def name(self, feature: int) -> str:
        return printable(self._model.features[feature].name)

    def categories(self, feature: int) -> list[str]:
        """The word for each code."""
        if feature not in self._categories:
            column = self._model.features[feature]
            words = value_words(column.categories or (), column.type)
            listed = [repr(word) if word == _RARE else word for word in words]
            self._categories[feature] = ["", *listed, _RARE]
        return self._categories[feature]

    def threshold(self, node: int) -> str:
        if node not in self._thresholds:
            tree = self._model.tree
            feature = self._model.features[tree.branching.feature[node]]
            self._thresholds[node] = threshold_words(tree.threshold[node], feature.type)
        return self._thresholds[node]


def braced(shown: Sequence[str], n_values: int) -> str:
    """`{a, b}`, or `{a, b and 3 more}`."""
    more = f" and {n_values - len(shown):,} more" if len(shown) < n_values else ""
    return f"{{{', '.join(shown)}{more}}}"


def shortened(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def check_limit(name: str, limit: object, least: int) -> None:
    """Refuse a bad `max_depth`, `max_nodes` or `max_categories`."""
    is_whole = isinstance(limit, int | np.integer) and not isinstance(limit, bool)
    if limit is not None and not (is_whole and limit >= least):  # type: ignore[operator]
        raise InputError(f"`{name}` must be a whole number, {least} or more, not {limit!r}. None shows all.")
