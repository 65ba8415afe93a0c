"""The way that one row takes through a tree, as a table with a row a step."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from disttree.columns import ordering_of, plain_type, value_words
from disttree.export.conditions import Conditions
from disttree.export.frame import predictions
from disttree.model import NONE, Model


def decision_path(model: Model, row: pa.RecordBatch) -> pd.DataFrame:
    """`row` is one row that a `TreePredictor` accepts. Where C4.5 divides it, every branch is listed."""
    tree, conditions = model.tree, Conditions(model)
    steps: list[tuple[int, str | None, Any, float]] = []
    waiting: list[tuple[int, str | None, Any, float]] = [(0, None, None, 1.0)]
    while waiting:
        steps.append(waiting.pop())
        node, _, _, fraction = steps[-1]
        if tree.is_leaf[node]:
            continue
        column = row.column(model.features[tree.branching.feature[node]].name)
        value = None if column.is_null(nan_is_null=True).true_count else _shown(column)
        own_branch = branch_of(model, node, None if value is None else column)
        branch = tree.branching.default_branch[node] if own_branch == NONE else own_branch
        first_child = int(tree.branching.first_child[node])
        if branch != NONE:
            route = "test" if own_branch != NONE else "default"
            waiting.append((first_child + int(branch), route, value, fraction))
        elif model.divides_rows:
            children = reversed(tree.branching.child_range(node))
            parts = ((child, fraction * tree.branch_share[child]) for child in children)
            waiting.extend((child, "divided", value, part) for child, part in parts if part > 0)

    node_list, routes, values, fractions = zip(*steps, strict=True)
    nodes = np.array(node_list)
    columns = {
        "node": nodes,
        "depth": tree.depth[nodes],
        "condition": pd.Series([None, *(conditions[node] for node in node_list[1:])], dtype=object),
        "value": pd.Series(values, dtype=object),
        "route": pd.Series(routes, dtype=object),
        "fraction": fractions,
        "rows": tree.rows[nodes],
    }
    return pd.DataFrame(columns | predictions(model, nodes))


def _shown(column: pa.Array) -> Any:
    if pa.types.is_time64(column.type):
        column = column.cast("time64[us]", safe=False)  # Python's times have no nanoseconds
    try:
        return column[0].as_py()
    except (OverflowError, ValueError):  # a date past the year 9999
        return value_words([_exact(column)], column.type)[0]


def _exact(column: pa.Array) -> Any:
    ordering = ordering_of(column.type)
    return ordering.exact(ordering.keys(column).values)[0]


def branch_of(model: Model, node: int, column: pa.Array | None) -> int:
    """The branch that training gave this value, if any. `column` is None for a missing value."""
    branching = model.tree.branching
    if column is None:
        return int(branching.missing_branch[node])
    if model.tree.tests_threshold[node]:
        return int(_exact(column) > model.tree.threshold[node])
    code = model.features[branching.feature[node]].category_coder(plain_type(column.type))(column)[0]
    codes, branches = branching.categories_at(node)
    found = branches[codes == code]
    return int(found[0]) if len(found) else NONE
