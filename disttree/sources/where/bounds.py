"""Rule files out by what their table records of them: partition values, and each column's bounds."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from disttree._native import Bools
from disttree.sources.where.matching import matches
from disttree.sources.where.syntax import Column, Filter, Joined, Literal, Test


@dataclass(frozen=True)
class FileBounds:
    """Columns with a row for each file. A bound that is missing is unknown."""

    n_files: int
    constant: dict[str, pa.Array]
    lowest: dict[str, pa.Array]
    highest: dict[str, pa.Array]

    def may_match(self, node: Filter) -> Bools:
        if isinstance(node, Joined):
            join = np.logical_and if node.needs_all else np.logical_or
            return np.asarray(join.reduce([self.may_match(part) for part in node.parts]))
        literals = [value for value in node.values if not isinstance(value, Column)]
        if len(literals) == len(node.values) and node.column in self.constant:
            return matches(node, pa.record_batch({node.column: self.constant[node.column]}))
        if not literals or node.operator in ("!=", "not in") or node.column not in self.lowest:
            return np.ones(self.n_files, bool)
        return np.asarray(~np.all([self._is_ruled_out(node, value) for value in literals], axis=0))

    def _is_ruled_out(self, test: Test, value: Literal) -> Bools:
        def holds(bounds: dict[str, pa.Array], operator: str) -> Bools:
            batch = pa.record_batch({test.column: bounds[test.column]})
            return matches(Test(test.column, operator, (value,)), batch)

        if test.operator in ("<", "<="):
            return holds(self.lowest, ">=" if test.operator == "<" else ">")
        if test.operator in (">", ">="):
            return holds(self.highest, "<=" if test.operator == ">" else "<")
        return holds(self.lowest, ">") | holds(self.highest, "<")
