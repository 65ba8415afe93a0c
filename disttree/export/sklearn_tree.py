"""What scikit-learn's own tools ask of a tree: its `tree_`, its paths and its partial dependence."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix
from sklearn.tree._tree import Tree as SklearnTree

from disttree._native import Array, Floats, Int64s
from disttree.export.path import branch_of as own_branch
from disttree.export.sklearn import fill_tree, float_thresholds, require_expressible
from disttree.model import NONE, Model, Tree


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


def dependence_by_shares(model: Model, names: Sequence[str], grid: Array) -> Floats:
    """The mean prediction at each point of a grid of (points, names).

    A point follows its branch where one of these features is tested, and elsewhere goes down every branch
    with that branch's share of the training weight.
    """
    tree, means = model.tree, np.zeros(len(grid))
    values = {name: _distinct(column) for name, column in zip(names, grid.T, strict=True)}
    waiting = [(0, np.ones(len(grid)))]
    while waiting:
        node, weights = waiting.pop()
        children = tree.branching.child_range(node)
        if not children:
            means += weights * tree.value[node, 0]
        elif (name := model.features[tree.branching.feature[node]].name) not in values:
            waiting += [(child, weights * tree.branch_share[child]) for child in children]
        else:
            distinct, index = values[name]
            branches = np.full(len(distinct), NONE)
            for at in np.unique(index[weights > 0]).tolist():
                branches[at] = own_branch(model, node, distinct[at])
            taken = np.where(branches == NONE, tree.branching.default_branch[node], branches)[index]
            parts = ((child, weights * (taken == branch)) for branch, child in enumerate(children))
            waiting += [(child, part) for child, part in parts if part.any()]
    return means


def _distinct(column: Array) -> tuple[list[pa.Array | None], Int64s]:
    """Each value as a column of one row, or None if it is missing; and each point's place among them."""
    coded = pa.array(list(column), from_pandas=True).dictionary_encode()
    distinct = [coded.dictionary[at : at + 1] for at in range(len(coded.dictionary))]
    return [*distinct, None], coded.indices.fill_null(len(distinct)).to_numpy()
