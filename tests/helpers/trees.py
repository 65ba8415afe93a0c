"""Fitted trees for the tests of pictures, reports and rules."""

import numpy as np
import pyarrow as pa

from disttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from disttree.model.model import Model
from disttree.model.schema import Feature, Target
from disttree.model.tree import NONE, Branching, Tree, breadth_first_children, parents, sum_upward
from tests.helpers import tables
from tests.helpers.sharing import shared

KINDS = ["cart", "id3", "c45", "variance", "mae"]

AWKWARD = [
    "</script><b>x</b>",
    "<img src=x onerror=f()>",
    "a\"b'c &amp; &#65;",
    "\\N\\G\\l\\\\ \\",
    "\x1b[31mred\x07\x9b",
    "]]> --> <!--",
    "$title ${x} {0}",
    "=1+1\u202e\n日本",
]
"""Each is short enough for a picture to show whole."""


@shared
def fitted(kind):
    if kind in ("variance", "mae"):
        return DecisionTreeRegressor(kind, max_depth=4).fit(tables.number_table(600), "amount")
    estimator = {"cart": DecisionTreeClassifier, "id3": ID3Classifier, "c45": C45Classifier}[kind]
    return estimator(max_depth=4).fit(tables.class_table(600), "label")


@shared
def awkward(text):
    """One split. The text names the column, a category and a class, and starts the target's name."""
    table = pa.table({text: [text, "plain"] * 2, f"{text}!": [text, "other"] * 2})
    return ID3Classifier(features=[text]).fit(table, f"{text}!")


def chain(depth):
    """Each split peels off the lowest `x`. Built directly, since growing it takes quadratic time."""
    n_children = np.append(np.tile([2, 0], depth), 0)
    return _built(n_children, np.arange(len(n_children)) / 2 + 0.5)


def full(depth):
    """Every level is full, and the leaves hold x = 0, 1, 2 and so on."""
    steps = [2 ** (depth - level) for level in range(depth + 1)]
    middles = np.concatenate([np.arange(0, 2**depth, step) + step / 2 - 0.5 for step in steps])
    return _built(np.repeat([2, 0], [2**depth - 1, 2**depth]), middles)


def _built(n_children, thresholds):
    is_leaf = n_children == 0
    zero_at_splits = np.where(is_leaf, NONE, 0)
    branching = Branching.leaves(len(n_children))._replace(
        n_children=n_children,
        first_child=breadth_first_children(n_children),
        feature=zero_at_splits,
        default_branch=zero_at_splits,
    )
    counts = np.eye(2, dtype=np.int64)[np.cumsum(is_leaf) % 2] * is_leaf[:, None]
    counts = sum_upward(counts, parents(n_children))
    rows = counts.sum(axis=1)
    value = counts / rows[:, None]
    gini = 1 - (value**2).sum(axis=1)
    tree = Tree(branching, np.where(is_leaf, None, thresholds), rows, rows / rows[0], gini, value)
    estimator, target = DecisionTreeClassifier(), Target("y", pa.bool_(), (False, True))
    estimator.model_ = Model(
        (Feature("x", pa.float64()),), target, tree, ("x",), "cart", {"criterion": "gini"}
    )
    return estimator
