"""Say in SQL which rows take which of a split's branches."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import Exact
from disttree.export.sql.dialect import Dialect
from disttree.model import NONE, Feature, Tree, default_children, missing_children


class Branches:
    """A split's *exits* are its children and, for rows that have no branch, the split itself."""

    def __init__(self, tree: Tree, features: Sequence[Feature], sql: Dialect) -> None:
        self.tree, self.sql = tree, sql
        nodes, branching = np.arange(len(tree)), tree.branching
        missing, default = missing_children(branching), default_children(branching)
        self.missing_exit: list[int] = np.where(missing == NONE, nodes, missing).tolist()
        self._default_exit = np.where(default == NONE, nodes, default)
        tested = np.unique(branching.feature[~tree.is_leaf]).tolist()
        self._columns = {number: ColumnTests(features[number], sql) for number in tested}

    def values(self, column: int) -> list[str]:
        """Each node's value, as a literal."""
        values, places = np.unique(self.tree.value[:, column], return_inverse=True)
        literals = [self.sql.double(value) for value in values.tolist()]
        return [literals[place] for place in places]

    def exits(self, node: int) -> list[int]:
        unseen_ends_here = not self.tree.tests_threshold[node] and self._default_exit[node] == node
        is_exit = bool(unseen_ends_here or self.missing_exit[node] == node)
        return [*self.tree.branching.child_range(node), *[node] * is_exit]

    def condition(self, node: int, exits: Collection[int]) -> str:
        """True for the rows that take one of these exits, and false or null for the others."""
        branching = self.tree.branching
        column, first = self._columns[branching.feature[node]], int(branching.first_child[node])
        with_missing = self.missing_exit[node] in exits
        if self.tree.tests_threshold[node]:
            return column.beside(self.tree.threshold[node], first in exits, first + 1 in exits, with_missing)
        codes, branches = branching.categories_at(node)
        exit_of_code = np.full(column.feature.rare_code + 2, self._default_exit[node])
        exit_of_code[codes] = first + branches
        return column.among(np.isin(exit_of_code, list(exits)), with_missing)


class ColumnTests:
    def __init__(self, feature: Feature, sql: Dialect) -> None:
        self.feature, self._sql = feature, sql
        self._operand, name = sql.operand(feature), sql.column(feature)
        self._null = self._missing = f"{name} IS NULL"
        self._present, self._and_not_nan = f"{name} IS NOT NULL", ""
        if sql.has_nan and pa.types.is_floating(feature.type):
            self._missing += f" OR {name} = {sql.double(math.nan)}"
            self._present = f"{name} <> {sql.double(math.nan)}"
            self._and_not_nan = f" AND {self._present}"
        self._bounds: dict[Exact, str] = {}

    def beside(self, threshold: Exact, low: bool, high: bool, missing: bool) -> str:
        if low == high or threshold == math.inf:
            return self._all_or_none(low, missing)
        if threshold not in self._bounds:
            self._bounds[threshold] = self._sql.bound(threshold, self.feature)
        test = f"{self._operand} {'<=' if low else '>'} {self._bounds[threshold]}"
        return self._completed(test, high, missing)

    def among(self, has_code: Array, missing: bool) -> str:
        """Lists the values that do not go the way of those that the model has never heard of."""
        feature = self.feature
        unlisted = bool(has_code[feature.rare_code if feature.unlisted_are_rare else feature.unseen_code])
        categories = feature.categories or ()
        values = [categories[index] for index in np.flatnonzero(has_code[1 : feature.rare_code] != unlisted)]
        values += feature.rare if has_code[feature.rare_code] != unlisted else ()
        if not values:
            return self._all_or_none(unlisted, missing)
        return self._completed(self._sql.membership(feature, values, unlisted), unlisted, missing)

    def _completed(self, test: str, nan_passes: bool, missing: bool) -> str:
        """A null passes no test, and a NaN some. Both must go the way of missing values."""
        if missing:
            return f"{test} OR {self._null if nan_passes else self._missing}"
        return test + self._and_not_nan if nan_passes else test

    def _all_or_none(self, values: bool, missing: bool) -> str:
        if values == missing:
            return "1 = 1" if values else "1 = 0"
        return self._present if values else self._missing
