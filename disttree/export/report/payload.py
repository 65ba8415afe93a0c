"""What the HTML report knows: one payload for the model, and one for each of its trees."""

import json
import math
from typing import Any

import numpy as np

from disttree._native import Array
from disttree.columns import value_words
from disttree.errors import printable
from disttree.export.clauses import Clauses
from disttree.export.conditions import Conditions
from disttree.export.pictures.cards import ROOM, top_nodes
from disttree.export.style import ClassStyle, RegressionStyle
from disttree.export.summary import facts, loss_curves
from disttree.model import Ensemble, Fitted, Model, sum_upward
from disttree.model.lineage import entries

Payload = dict[str, Any]

_FIRST_VIEW_NODES, _FIRST_VIEW_DEPTH = 17, 4
_IMPURITY_NAMES = {"poisson": "half the Poisson deviance", "friedman_mse": "squared error"}


def model_payload(model: Fitted) -> Payload:
    """All that does not depend on which tree is shown."""
    return {
        "target": printable(model.target.name or "y"),
        "facts": facts(model),
        "features": [printable(feature.name) for feature in model.features],
        "importances": [model.importances[feature.name] for feature in model.features],
        "parameters": [[printable(name), _setting(value)] for name, value in model.parameters.items()],
        "metadata": [list(map(printable, entry)) for entry in entries(model.metadata)],
        "fingerprint": model.fingerprint,
    }


def ensemble_payload(model: Ensemble, n_shown: list[int]) -> Payload:
    """`n_shown` is how many nodes of each tree the report holds."""
    names = [f"Tree {index}" for index in range(len(model.trees))]
    if model.is_boosted and len(model.prior) > 1:
        classes = value_words(model.target.classes or (), model.target.type)
        names = [f"{name}: {classes[index % len(classes)]}" for index, name in enumerate(names)]
    n_nodes = sum(map(len, model.trees))
    note = f"This report holds the top of each tree: {sum(n_shown):,} of {n_nodes:,} nodes."
    curves = [  # rounds from before a warm start may have no loss
        (name, [loss if loss is not None and math.isfinite(loss) else None for loss in curve])
        for name, curve in loss_curves(model).items()
    ]
    curves = [each for each in curves if set(each[1]) != {None}]
    return {"treeNames": names, "curves": curves, "note": note if sum(n_shown) < n_nodes else None}


def tree_payload(
    model: Model, max_depth: int | None, max_categories: int | None, max_nodes: int | None = None
) -> Payload:
    """Lists with an entry a node, breadth first. `feature` indexes the model payload's features."""
    tree = model.tree
    nodes = np.arange(len(tree) if max_depth is None else np.count_nonzero(tree.depth <= max_depth))
    if max_nodes is not None and len(nodes) > max_nodes:
        nodes = nodes[: tree.branching.first_child[tree.parent[max_nodes]]]  # siblings stay together
    depth = int(tree.depth[nodes[-1]])
    first_view = top_nodes(tree, min(_FIRST_VIEW_DEPTH, depth), _FIRST_VIEW_NODES)
    feature, parent = tree.branching.feature, tree.parent
    # A node needs only the clause that its own branch changed: the page gathers the rest on the way up.
    clauses = {
        node: merged[feature[parent[node]]] if node else ""
        for node, merged in Clauses(model, max_categories).walk(depth)
    }
    conditions = Conditions(model, max_categories, ROOM)
    numbers, criterion = nodes.tolist(), str(model.parameters.get("criterion", "entropy"))
    return {
        "parent": parent[nodes].tolist(),
        "feature": feature[nodes].tolist(),
        "below": (sum_upward(np.ones(len(tree), np.int64), parent)[nodes] - 1).tolist(),
        "title": [printable(model.target.name or "y"), *(conditions[node] for node in numbers[1:])],
        "clause": [clauses[node] for node in numbers],
        "rows": np.round(tree.rows[nodes], 2).tolist(),
        "share": _rounded(tree.share[nodes]),
        "impurity": _rounded(tree.impurity[nodes]),
        "gain": _rounded(tree.gain[nodes]),
        "isScore": model.is_score,
        "criterion": _IMPURITY_NAMES.get(criterion, printable(criterion).replace("_", " ")),
        "firstView": [node for node in first_view if node < len(nodes)],
    } | _styled(model, nodes)


def _styled(model: Model, nodes: Array) -> Payload:
    numbers = nodes.tolist()
    style = ClassStyle(model, nodes) if model.is_classifier else RegressionStyle(model, nodes)
    payload: Payload = {
        "legend": style.legend(),
        "sharesOf": style.shares.basis,
        "sizeName": "Weight" if style.shares.counts_weight else "Rows",
        "prediction": [style.prediction(node) for node in numbers],
        "evidence": [style.support(node) for node in numbers],
        "colour": [style.colour(node) for node in numbers],
    }
    if isinstance(style, RegressionStyle):
        bars = [[(round(a, 3), round(b, 3), colour) for a, b, colour in style.bar(node)] for node in numbers]
        return payload | {"spreadNames": style.names, "spread": list(map(style.spread, numbers)), "bar": bars}
    largest = [style.largest(node) for node in numbers]
    return payload | {
        # The page's cards have a fixed width, and its panel gives the rows.
        "evidence": [words.partition(", ")[0] for words in payload["evidence"]],
        "classes": list(zip(style.words, style.colours, strict=True)),
        "labels": largest,
        "labelShares": [_rounded(model.tree.value[node, labels]) for node, labels in enumerate(largest)],
    }


def _rounded(numbers: Array) -> list[float]:
    """Six digits are more than the page shows, and a third of the bytes."""
    return [float(f"{number:.6g}") for number in numbers.tolist()]


def _setting(value: object) -> str:
    is_nested = isinstance(value, list | dict)
    return printable(json.dumps(value, ensure_ascii=False) if is_nested else str(value))
