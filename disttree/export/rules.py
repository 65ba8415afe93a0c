"""A tree as a table of rules, with a row a leaf."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from disttree._native import Array
from disttree.export.clauses import EVERY_ROW, Clauses
from disttree.export.frame import predictions
from disttree.export.shares import ROWS, Shares
from disttree.export.style import spreads
from disttree.export.vocabulary import check_limit
from disttree.model import Model


def to_rules(
    model: Model, max_categories: int | None = None, held_out: Mapping[str, Array] = {}
) -> pd.DataFrame:
    """The rules with the most support come first. `held_out` has more columns, with a value for each node."""
    check_limit("max_categories", max_categories, 1)
    tree = model.tree
    rules = {
        node: " and ".join(clauses.values()) or EVERY_ROW
        for node, clauses in Clauses(model, max_categories).walk()
        if tree.is_leaf[node]
    }
    leaves = np.flatnonzero(tree.is_leaf)
    leaves = leaves[np.argsort(-tree.share[leaves], kind="stable")]
    columns = {
        "node": leaves,
        "rule": pd.Series([rules[leaf] for leaf in leaves.tolist()], dtype=object),
        "prediction": predictions(model, leaves)["prediction"],
        "rows": tree.rows[leaves],
        "support": tree.share[leaves],
    }
    if model.is_classifier:
        # An empty branch borrows its parent's prediction, and has no rows to bear it out.
        own_share = tree.value[leaves, model.node_class[leaves]]
        columns["confidence"] = np.where(tree.rows[leaves] > 0, own_share, np.nan)
    elif not model.is_score:
        columns["spread"] = spreads(model)[leaves]
    if (basis := Shares(model).basis) != ROWS:
        columns["shares_of"] = basis
    return pd.DataFrame(columns | {name: values[leaves] for name, values in held_out.items()})
