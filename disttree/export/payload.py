"""What the HTML report knows: one payload for the model, and one for each of its trees."""

import json
from typing import Any

import numpy as np

from disttree.errors import printable
from disttree.export.cards import ROOM, top_nodes
from disttree.export.clauses import Clauses
from disttree.export.conditions import Conditions
from disttree.export.outcomes import ClassShares, Spreads
from disttree.export.vocabulary import rows_words
from disttree.jit import Array
from disttree.model.model import Model
from disttree.model.tree import sum_upward

Payload = dict[str, Any]

_ALGORITHMS = {"cart": "CART", "id3": "ID3", "c45": "C4.5"}
_FIRST_VIEW_NODES, _FIRST_VIEW_DEPTH = 17, 4


def model_payload(model: Model) -> Payload:
    """All that does not depend on which tree is shown."""
    task = "classification" if model.is_classifier else "regression"
    leaves = f"{model.n_leaves:,} {'leaf' if model.n_leaves == 1 else 'leaves'}"
    kind = f"{_ALGORITHMS[model.algorithm]} {task} tree"
    return {
        "target": printable(model.target.name or "y"),
        "facts": [kind, rows_words(model.tree.rows[0]), leaves, f"depth {model.depth:,}"],
        "features": [printable(feature.name) for feature in model.features],
        "importances": [model.importances[feature.name] for feature in model.features],
        "parameters": [[printable(name), _setting(value)] for name, value in model.parameters.items()],
        "fingerprint": model.fingerprint,
    }


def tree_payload(model: Model, max_depth: int | None, max_categories: int | None) -> Payload:
    """Lists with an entry a node, breadth first. `feature` indexes the model payload's features."""
    tree = model.tree
    nodes = np.arange(len(tree) if max_depth is None else np.count_nonzero(tree.depth <= max_depth))
    feature, parent = tree.branching.feature, tree.parent
    # A node needs only the clause that its own branch changed: the page gathers the rest on the way up.
    clauses = {
        node: merged[feature[parent[node]]] if node else ""
        for node, merged in Clauses(model, max_categories).walk(max_depth)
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
        "criterion": printable(str(model.parameters.get("criterion", "entropy"))).replace("_", " "),
        "firstView": top_nodes(tree, min(_FIRST_VIEW_DEPTH, tree.depth[nodes[-1]]), _FIRST_VIEW_NODES),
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
