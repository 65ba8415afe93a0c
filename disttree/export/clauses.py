"""Merge the tests on the way to a node into one clause for each feature.

Unlike a condition, which describes the training rows, a clause is exact for any row: it also says where
the missing values and unseen categories go that training never brought to a split.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from disttree.columns import Kind
from disttree.export.vocabulary import Vocabulary, braced
from disttree.model import NONE, Model

EVERY_ROW = "every row"
# A value that would read as part of the rule stands in braces, even alone.
_MISLEADING = re.compile(r"^(missing$|not\b)| (and|or)\b|[()]")


class ValueRange(NamedTuple):
    """The values above one node's threshold and up to another's."""

    above: int = NONE
    up_to: int = NONE


class CodeSubset(NamedTuple):
    """Some category codes, or every value but these."""

    codes: frozenset[int] = frozenset()
    is_complement: bool = True

    def meet(self, other: "CodeSubset") -> "CodeSubset":
        if self.is_complement and other.is_complement:
            return CodeSubset(self.codes | other.codes, True)
        if self.is_complement:
            return CodeSubset(other.codes - self.codes, False)
        return CodeSubset(
            self.codes - other.codes if other.is_complement else self.codes & other.codes, False
        )


class AllowedValues(NamedTuple):
    """What one feature may be in a row that has come this far."""

    range: ValueRange | None = ValueRange()  # None if no value will do
    subset: CodeSubset = CodeSubset()
    missing: bool = True


class Clauses:
    def __init__(self, model: Model, most_categories: int | None = None) -> None:
        self._model, self._tree = model, model.tree
        self._words, self._most = Vocabulary(model), most_categories

    def walk(self, max_depth: int | None = None) -> Iterator[tuple[int, dict[int, str]]]:
        """Each node, with its clauses by feature, in the order that the features are first tested."""
        tree = self._tree
        waiting: list[tuple[int, dict[int, AllowedValues], dict[int, str]]] = [(0, {}, {})]
        while waiting:
            node, allowed, clauses = waiting.pop()
            yield node, clauses
            if tree.is_leaf[node] or tree.depth[node] == max_depth:
                continue
            feature = int(tree.branching.feature[node])
            for branch, child in enumerate(tree.branching.child_range(node)):
                narrowed = self._narrow(allowed.get(feature, AllowedValues()), node, branch)
                clause = self.spell(feature, narrowed)
                waiting.append((child, allowed | {feature: narrowed}, clauses | {feature: clause}))

    def steps(self, n_nodes: int) -> Iterator[tuple[int, AllowedValues]]:
        """For the nodes from 1 up to this number: the feature that the parent tests, and what it may be."""
        branching, parents = self._tree.branching, self._tree.parent[:n_nodes].tolist()
        allowed: dict[int, dict[int, AllowedValues]] = {0: {}}
        for node, parent in enumerate(parents[1:], 1):
            feature, branch = int(branching.feature[parent]), node - int(branching.first_child[parent])
            narrowed = self._narrow(allowed[parent].get(feature, AllowedValues()), parent, branch)
            if not self._tree.is_leaf[node]:
                allowed[node] = allowed[parent] | {feature: narrowed}
            if branch == branching.n_children[parent] - 1:
                del allowed[parent]
            yield feature, narrowed

    def _narrow(self, allowed: AllowedValues, node: int, branch: int) -> AllowedValues:
        branching = self._tree.branching
        seen, default = branching.missing_branch[node], branching.default_branch[node]
        missing = allowed.missing and branch == (default if seen == NONE else seen)
        if self._tree.tests_threshold[node]:
            return AllowedValues(self._narrow_range(allowed.range, node, branch), missing=missing)
        (codes, branches), is_default = branching.categories_at(node), bool(branch == default)
        subset = CodeSubset(frozenset(codes[(branches == branch) != is_default].tolist()), is_default)
        return AllowedValues(subset=allowed.subset.meet(subset), missing=missing)

    def _narrow_range(self, values: ValueRange | None, node: int, branch: int) -> ValueRange | None:
        if values is None or branch == 2:
            return None
        threshold, cut = self._tree.threshold, self._tree.threshold[node]
        is_past_top = cut >= (np.inf if values.up_to == NONE else threshold[values.up_to])
        is_past_bottom = values.above != NONE and cut <= threshold[values.above]
        if branch == 0:
            return None if is_past_bottom else values if is_past_top else values._replace(up_to=node)
        return None if is_past_top else values if is_past_bottom else values._replace(above=node)

    def spell(self, feature: int, allowed: AllowedValues) -> str:
        name = self._words.name(feature)
        if self._model.features[feature].is_categorical:
            subset = self._plainest(feature, allowed.subset)
            takes_all, takes_none = subset == CodeSubset(), subset == CodeSubset(is_complement=False)
            test = "" if takes_all or takes_none else f"{name} {self._spell_subset(feature, subset)}"
        else:
            takes_all = allowed.range == ValueRange()
            test = "" if takes_all or allowed.range is None else self._spell_range(name, allowed.range)
        if test:
            return f"({test} or missing)" if allowed.missing else test
        if takes_all:
            return f"{name} is anything" if allowed.missing else f"{name} is not missing"
        return f"{name} is missing" if allowed.missing else f"{name} in {{}}"

    def _plainest(self, feature: int, subset: CodeSubset) -> CodeSubset:
        """Once training has seen both booleans, `is not true` can only mean `is false`."""
        column = self._model.features[feature]
        if subset.is_complement and column.kind is Kind.BOOLEAN and len(column.categories or ()) == 2:
            return CodeSubset(frozenset({1, 2}) - subset.codes, False) if subset.codes else subset
        return subset

    def _spell_range(self, name: str, values: ValueRange) -> str:
        if values.up_to == NONE:
            return f"{name} > {self._words.threshold(values.above)}"
        start = "" if values.above == NONE else f"{self._words.threshold(values.above)} < "
        return f"{start}{name} <= {self._words.threshold(values.up_to)}"

    def _spell_subset(self, feature: int, subset: CodeSubset) -> str:
        words = [self._words.categories(feature)[code] for code in sorted(subset.codes)[: self._most]]
        if len(subset.codes) == 1 and not _MISLEADING.search(words[0]):
            return f"{'is not' if subset.is_complement else 'is'} {words[0]}"
        return f"{'not in' if subset.is_complement else 'in'} {braced(words, len(subset.codes))}"
