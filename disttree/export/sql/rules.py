"""The clauses of a rule as SQL. Joined by AND, they hold for just the rows that reach the rule's node."""

import math

import numpy as np

from disttree.export.clauses import AllowedValues, ValueRange
from disttree.export.sql import require_distinct_columns
from disttree.export.sql.branches import ColumnTests
from disttree.export.sql.dialect import Dialect
from disttree.model import NONE, Fitted, Tree


class SqlClauses:
    """For any of a model's trees. What the engine cannot say exactly raises an `InputError`."""

    def __init__(self, model: Fitted, sql: Dialect) -> None:
        require_distinct_columns(model, sql)
        self._features, self._sql = model.features, sql
        self._columns: dict[int, ColumnTests] = {}

    def spell(self, tree: Tree, feature: int, allowed: AllowedValues) -> str:
        if feature not in self._columns:
            self._columns[feature] = ColumnTests(self._features[feature], self._sql)
        column = self._columns[feature]
        if column.feature.is_categorical:
            has_code = np.full(column.feature.rare_code + 2, allowed.subset.is_complement)
            has_code[list(allowed.subset.codes)] = not allowed.subset.is_complement
            tests = [column.among(has_code, allowed.missing)]
        elif allowed.range is None or allowed.range == ValueRange():
            takes_all = allowed.range is not None
            tests = [column.beside(math.inf, takes_all, takes_all, allowed.missing)]
        else:
            tests = [
                column.beside(tree.threshold[node], is_top, not is_top, allowed.missing)
                for node, is_top in ((allowed.range.above, False), (allowed.range.up_to, True))
                if node != NONE
            ]
        return " AND ".join(f"({test})" if " OR " in test else test for test in tests)
