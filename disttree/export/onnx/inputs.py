"""Take a model's columns in their own types, and turn them into one table of floats that route alike.

ONNX has no null. A float says so with NaN. Any other column has a second, optional input of booleans.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import TEXT, TICK_NANOSECONDS, Kind, Value, describe_type, ordering_of
from disttree.errors import InputError
from disttree.export.onnx.graph import Graph, tensor
from disttree.model import Feature, Tree
from disttree.model.float_routing import WHOLE_FLOATS, float_floors

ROWS = "rows"
_DAY_NANOSECONDS = 86_400 * TICK_NANOSECONDS["s"]


def stored_dtype(arrow_type: pa.DataType) -> np.dtype[np.generic]:
    """Dates, times and decimals are counts of their unit. A column that had no values is floats."""
    if pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type):
        numeric: type[np.generic] = arrow_type.to_pandas_dtype()
        return np.dtype(numeric)
    if pa.types.is_temporal(arrow_type) or pa.types.is_decimal(arrow_type):
        return np.dtype(np.int64)
    return np.dtype({TEXT: object, pa.bool_(): np.bool_}.get(arrow_type, np.float64))


def stored_values(values: Sequence[Value], arrow_type: pa.DataType, owner: str) -> Array:
    """Each value, or the last of the type below it, as a tensor holds it."""
    dtype = stored_dtype(arrow_type)
    if dtype.kind not in "iu":
        return np.array(values, dtype)
    try:
        return np.array([Fraction(value) // _unit(arrow_type) for value in values], dtype)
    except OverflowError:
        raise InputError(
            f"Cannot write exact ONNX: {owner} needs a number that does not fit 64 bits. "
            "Convert it to floats and train again, or use `to_sql`."
        ) from None


def _unit(arrow_type: pa.DataType) -> Fraction:
    if pa.types.is_date(arrow_type):
        return Fraction(_DAY_NANOSECONDS)
    return Fraction(ordering_of(arrow_type).unit)  # type: ignore[attr-defined]


def describe(arrow_type: pa.DataType) -> str:
    if pa.types.is_decimal(arrow_type):
        return f"{arrow_type}, times 1e{arrow_type.scale}"
    if pa.types.is_temporal(arrow_type):
        return f"{arrow_type}, as a count of {'days' if pa.types.is_date(arrow_type) else arrow_type.unit}"
    return describe_type(arrow_type)


def unused_name(name: str, taken: set[str]) -> str:
    """Adds underscores for as long as the name is taken, and then takes it."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


class Inputs:
    """The inputs of any number of trees on these features. `table` has a column for each tested feature."""

    def __init__(
        self, graph: Graph, features: Sequence[Feature], trees: Sequence[Tree], taken: set[str]
    ) -> None:
        self._graph = graph
        if any(not each.name for each in features):
            raise InputError(
                "Cannot write ONNX: an input cannot have an empty name. Name the column and train again."
            )
        self.columns, self.masks = {}, {}
        for each in features:
            dtype = stored_dtype(each.type)
            self.columns[each.name] = tensor(each.name, dtype, [ROWS], describe(each.type))
            if dtype.kind != "f":
                name = unused_name(f"{each.name}.missing", taken)
                self.masks[each.name] = tensor(name, np.bool_, [None], "true where the value is missing")
                graph.constant([False], name)  # an input with a constant of its name is optional

        self.rows = graph.positions(features[0].name)

        feature = np.concatenate([tree.branching.feature for tree in trees])
        threshold = np.concatenate([tree.threshold for tree in trees])
        self.tested = np.unique(feature[feature >= 0])
        cuts, columns = np.full(len(feature), np.inf), []
        for number in self.tested:
            if features[number].is_categorical:
                column = self._category_codes(features[number])
            else:
                nodes = np.flatnonzero((feature == number) & (threshold != np.inf))
                column, cuts[nodes] = self._ordered(features[number], threshold[nodes])
            if features[number].name in self.masks:
                column = graph("Where", self.masks[features[number].name].name, np.nan, column)
            columns.append(graph("Unsqueeze", column, [1]))
        self.table = graph("Reshape", graph("Concat", *columns, axis=1), [-1]) if columns else ""  # row-major
        self.thresholds = cuts  # of the trees' nodes, end to end

    def _ordered(self, feature: Feature, thresholds: Array) -> tuple[str, Array]:
        """A column of floats, and the thresholds that make the same tests of it."""
        graph = self._graph
        if pa.types.is_floating(feature.type):
            return graph.cast(feature.name, np.float64), float_floors(thresholds)
        cuts = stored_values(thresholds.tolist(), feature.type, f"column {feature.name!r}")
        if np.all(np.abs(cuts.astype(np.float64)) < WHOLE_FLOATS):
            return graph.cast(feature.name, np.float64), cuts
        distinct, ranks = np.unique(cuts, return_inverse=True)
        return graph.cast(self._rank(feature.name, distinct), np.float64), ranks

    def _rank(self, column: str, cuts: Array) -> str:
        """How many of the sorted cuts lie below each value, by a binary search."""
        graph, n_steps = self._graph, len(cuts).bit_length()
        largest = np.inf if cuts.dtype.kind == "f" else np.iinfo(cuts.dtype).max
        padded = graph.constant(np.append(cuts, np.full(2**n_steps - len(cuts), largest, cuts.dtype)))
        rank = graph.filled(graph("Shape", column), 0)
        for step in reversed([2**power for power in range(n_steps)]):
            is_above = graph("Greater", column, graph("Gather", padded, graph("Add", rank, step - 1)))
            rank = graph("Where", is_above, graph("Add", rank, step), rank)
        return rank

    def _category_codes(self, feature: Feature) -> str:
        graph, values = self._graph, (*(feature.categories or ()), *feature.rare)
        codes = np.minimum(np.arange(len(values)) + 1, feature.rare_code).tolist()
        unknown = feature.rare_code if feature.unlisted_are_rare else feature.unseen_code
        keys = stored_values(values, feature.type, f"column {feature.name!r}")
        if not pa.types.is_floating(feature.type):
            is_text = feature.kind is Kind.STRING
            column = feature.name if is_text else graph.cast(feature.name, np.int64)
            listed = (keys if is_text else keys.astype(np.int64)).tolist()
            return graph.cast(graph.looked_up(column, listed, codes, unknown), np.float64)
        # The operator for look-ups would round its keys to float32.
        order, column = np.argsort(keys), graph.cast(feature.name, np.float64)
        keys = keys[order].astype(np.float64)
        rank = self._rank(column, keys)
        is_listed = graph("Equal", column, graph("Gather", np.append(keys, np.nan), rank))
        found = graph("Gather", np.append(np.array(codes)[order], 0.0), rank)
        code = graph("Where", is_listed, found, float(unknown))
        return graph("Where", graph("IsNaN", column), np.nan, code)
