"""The TreeSHAP kernel, against Shapley's formula in NumPy."""

from itertools import permutations

import numpy as np
import pytest

from disttree import DecisionTreeRegressor

pytestmark = pytest.mark.quick


def expected_value(tree, X, known):
    """Rows follow the tests on known features, and divide by the training weight at the others."""
    reach = np.ones((len(tree), len(X)))
    for node in range(1, len(tree)):
        parent = tree.parent[node]
        feature, is_high = tree.branching.feature[parent], node > tree.branching.first_child[parent]
        follows = (X[:, feature] > tree.threshold[parent]) == is_high
        reach[node] = reach[parent] * (follows if feature in known else tree.rows[node] / tree.rows[parent])
    return tree.value[tree.is_leaf, 0] @ reach[tree.is_leaf]


def test_values_are_the_mean_gain_over_all_orders():
    X = np.random.default_rng(0).normal(size=(150, 3))  # two whole groups of lanes, and part of a third
    estimator = DecisionTreeRegressor(max_depth=5).fit(X, X[:, 0] * X[:, 1] + np.abs(X[:, 2]))
    tree, gains = estimator.model_.tree, np.zeros(X.shape)
    for order in permutations(range(3)):
        values = [expected_value(tree, X, order[:n_known]) for n_known in range(4)]
        gains[:, order] += np.diff(values, axis=0).T / 6
    np.testing.assert_allclose(estimator.explain(X).to_numpy()[:, :3], gains, atol=1e-12)
