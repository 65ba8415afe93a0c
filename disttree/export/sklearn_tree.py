"""What scikit-learn's own tools ask of a tree: its `tree_` and its paths."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import sklearn.tree
from scipy.sparse import csr_matrix
from sklearn.tree._tree import Tree as SklearnTree

from disttree._native import Int64s
from disttree.export.sklearn import fill_tree, float_thresholds, require_expressible
from disttree.model import Model, Tree


class ReadOnlyTree(SklearnTree):  # type: ignore[misc]
    """It is a copy, so a write to one of its arrays could not change the model."""

    def __getattribute__(self, name: str) -> Any:
        if isinstance(value := super().__getattribute__(name), np.ndarray):
            value.flags.writeable = False
        return value


_MADE: WeakKeyDictionary[Model, ReadOnlyTree] = WeakKeyDictionary()  # people read `tree_` once a node


def sklearn_tree_of(model: Model) -> ReadOnlyTree:
    """Nodes keep their numbers, and features are numbered as in `feature_names_in_`."""
    if model not in _MADE:
        require_expressible(model, "Use `to_text`, `to_svg`, `to_dot` or `to_frame`")
        position = {name: at for at, name in enumerate(model.importances)}
        columns = np.array([position[feature.name] for feature in model.features])
        _MADE[model] = fill_tree(ReadOnlyTree, model, columns, float_thresholds(model.tree), len(position))
    return _MADE[model]


def path_matrix(tree: Tree, ends: Int64s) -> csr_matrix:
    """(rows, nodes), with a 1 at each node from the root to the row's end."""
    starts = np.append(0, np.cumsum(tree.depth[ends] + 1))
    passed, nodes, places = np.empty(starts[-1], np.intp), ends, starts[1:] - 1
    while len(nodes):
        passed[places] = nodes
        nodes, places = tree.parent[nodes[nodes > 0]], places[nodes > 0] - 1
    return csr_matrix((np.ones(len(passed), np.intp), passed, starts), (len(ends), len(tree)))


def admit_to_exports(classifier: type, regressor: type) -> None:
    """Let `plot_tree` and `export_text`, which check their argument's class, take these.

    The regressor must not pass for scikit-learn's: `partial_dependence` would then name features to it by
    their places in X alone, which need not be their places in the model.
    """
    sklearn.tree.DecisionTreeClassifier.register(classifier)  # by which `export_text` knows to print classes
    for export in (sklearn.tree.plot_tree, sklearn.tree.export_text):
        accepted = getattr(export, "_skl_parameter_constraints", {}).get("decision_tree")
        if isinstance(accepted, list):
            accepted.append(regressor)
