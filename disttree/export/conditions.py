"""Say in words which rows take each branch."""

from functools import cached_property

import numpy as np

from disttree.columns.words import value_words
from disttree.errors import printable
from disttree.model.model import Model


class Conditions:
    def __init__(self, model: Model, most_categories: int | None = None) -> None:
        self._model, self._most = model, most_categories

    @cached_property
    def _threshold_words(self) -> dict[int, str]:
        tree, words = self._model.tree, dict[int, str]()
        has_value = tree.tests_threshold & (tree.threshold != np.inf)
        for number in np.unique(tree.branching.feature[has_value]):
            nodes = np.flatnonzero(has_value & (tree.branching.feature == number))
            spelled = value_words(tree.threshold[nodes].tolist(), self._model.features[number].type)
            words.update(zip(nodes.tolist(), spelled, strict=True))
        return words

    @cached_property
    def _category_words(self) -> list[list[str]]:
        """For each feature, the word for each code."""
        return [
            ["", *value_words(each.categories or (), each.type), "<rare>"] for each in self._model.features
        ]

    def __getitem__(self, node: int) -> str:
        """The test that leads to a node. Missing values are named where training had some."""
        tree = self._model.tree
        parent, branching = int(tree.parent[node]), tree.branching
        branch = node - branching.first_child[parent]
        name = printable(self._model.features[branching.feature[parent]].name)
        or_missing = " or missing" if branching.missing_branch[parent] == branch else ""
        if tree.tests_threshold[parent]:
            if parent not in self._threshold_words or branch == 2:
                return f"{name} is missing" if branch else f"{name} is not missing"
            return f"{name} {'>' if branch else '<='} {self._threshold_words[parent]}{or_missing}"
        listed = slice(branching.category_start[parent], branching.category_stop[parent])
        codes = branching.category_code[listed][branching.category_branch[listed] == branch]
        words = [self._category_words[branching.feature[parent]][code] for code in codes[: self._most]]
        if len(codes) <= 1:
            return f"{name} is {words[0]}{or_missing}" if words else f"{name} is missing"
        more = f" and {len(codes) - len(words):,} more" if len(words) < len(codes) else ""
        return f"{name} in {{{', '.join(words)}{more}}}{or_missing}"
