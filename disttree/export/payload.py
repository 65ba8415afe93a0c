"""What the HTML report knows: one payload for the model, and one for each of its trees."""

import json
import math
from typing import Any

import numpy as np

from disttree.columns.words import value_words
from disttree.errors import printable
from disttree.export.cards import ROOM, top_nodes
from disttree.export.clauses import Clauses
from disttree.export.conditions import Conditions
from disttree.export.outcomes import ClassShares, Spreads
from disttree.export.summary import facts, loss_curves
from disttree.jit import Array
from disttree.model.ensemble import Ensemble, Fitted
from disttree.model.model import Model
from disttree.model.tree import sum_upward

Payload = dict[str, Any]

_FIRST_VIEW_NODES, _FIRST_VIEW_DEPTH = 17, 4


def model_payload(model: Fitted) -> Payload:
    """All that does not depend on which tree is shown."""
    return {
        "target": printable(model.target.name or "y"),
        "facts": facts(model),
        "features": [printable(feature.name) for feature in model.features],
        "importances": [model.importances[feature.name] for feature in model.features],
        "parameters": [[printable(name), _setting(value)] for name, value in model.parameters.items()],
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
    curves = [
        (name, curve)
        for name, curve in loss_curves(model).items()
        if all(loss is not None and math.isfinite(loss) for loss in curve)
    ]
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
    numbers = nodes.tolist()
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
        "criterion": printable(str(model.parameters.get("criterion", "entropy"))).replace("_", " "),
        "firstView": [node for node in first_view if node < len(nodes)],
    } | _outcomes(model, nodes)


def _outcomes(model: Model, nodes: Array) -> Payload:
    numbers = nodes.tolist()
    outcomes = ClassShares(model, nodes) if model.is_classifier else Spreads(model, nodes)
    payload: Payload = {
        "legend": outcomes.legend(),
        "prediction": [outcomes.prediction(node) for node in numbers],
        "evidence": [outcomes.evidence(node) for node in numbers],
        "colour": [outcomes.colour(node) for node in numbers],
    }
    if isinstance(outcomes, Spreads):
        return payload | {
            "spreadNames": outcomes.names,
            "spread": [outcomes.spread(node) for node in numbers],
            "bar": [
                [(round(start, 3), round(stop, 3), colour) for start, stop, colour in outcomes.bar(node)]
                for node in numbers
            ],
        }
    largest = [outcomes.largest(node) for node in numbers]
    return payload | {
        "classes": list(zip(outcomes.words, outcomes.colours, strict=True)),
        "labels": largest,
        "labelShares": [_rounded(model.tree.value[node, labels]) for node, labels in enumerate(largest)],
    }


def _rounded(numbers: Array) -> list[float]:
    """Six digits are more than the page shows, and a third of the bytes."""
    return [float(f"{number:.6g}") for number in numbers.tolist()]


def _setting(value: object) -> str:
    is_nested = isinstance(value, list | dict)
    return printable(json.dumps(value, ensure_ascii=False) if is_nested else str(value))
