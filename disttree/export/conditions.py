"""Say in words which rows take each branch."""

from itertools import accumulate

import numpy as np

from disttree.export.vocabulary import Vocabulary, braced, shortened
from disttree.model import Model


class Conditions:
    def __init__(self, model: Model, most_categories: int | None = None, room: int | None = None) -> None:
        """`room`, for pictures, is the most characters for a name and for a list of categories."""
        self._model, self._tree, self._words = model, model.tree, Vocabulary(model)
        self._most, self._room = most_categories, room

    def __getitem__(self, node: int) -> str:
        """The test that leads to a node. Missing values are named where training had some."""
        tree = self._tree
        parent, branching = int(tree.parent[node]), tree.branching
        branch, feature = node - branching.first_child[parent], branching.feature[parent]
        name = shortened(self._words.name(feature), self._room)
        or_missing = " or missing" if branching.missing_branch[parent] == branch else ""
        if tree.tests_threshold[parent]:
            if tree.threshold[parent] == np.inf or branch == 2:
                return f"{name} is missing" if branch else f"{name} is not missing"
            return f"{name} {'>' if branch else '<='} {self._words.threshold(parent)}{or_missing}"
        codes, branches = branching.categories_at(parent)
        codes = codes[branches == branch]
        if not len(codes):
            return f"{name} is missing"
        words = self._fitting([self._words.categories(feature)[code] for code in codes[: self._most]])
        if len(codes) == 1 and words[0] not in ("missing", "not missing"):
            return f"{name} is {words[0]}{or_missing}"
        return f"{name} in {braced(words, len(codes))}{or_missing}"

    def _fitting(self, words: list[str]) -> list[str]:
        if self._room is None:
            return words
        n_fitting = sum(used <= self._room + 2 for used in accumulate(len(word) + 2 for word in words))
        return words[:n_fitting] or [shortened(words[0], self._room)]
