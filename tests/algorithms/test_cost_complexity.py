"""Cost-complexity pruning equals scikit-learn's."""

import numpy as np
import pytest
import sklearn.tree

import disttree


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error"])
def test_the_path_and_its_trees_equal_scikit_learn(criterion):
    random = np.random.default_rng(2)
    x, weight = random.normal(size=(1500, 4)).astype(np.float32), random.uniform(0.5, 2, 1500)
    y, name = x[:, 0] * x[:, 1] + random.normal(0, 0.5, 1500), "DecisionTreeRegressor"
    if "error" not in criterion:
        y, name = np.digitize(y, [-0.3, 0.3]), "DecisionTreeClassifier"
    shared = {"criterion": criterion, "min_samples_leaf": 15, "min_impurity_decrease": 1e-9}
    ours, theirs = (
        getattr(disttree, name)(max_bins=None, **shared),
        getattr(sklearn.tree, name)(random_state=0, **shared),
    )
    path, expected = (each.cost_complexity_pruning_path(x, y, weight) for each in (ours, theirs))
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities, atol=1e-12)
    assert not hasattr(ours, "model_")
    for alpha in [*expected.ccp_alphas[::6], expected.ccp_alphas[-2], 1e9]:
        for each in (ours, theirs):
            each.set_params(ccp_alpha=alpha).fit(x, y, weight)
        assert ours.get_n_leaves() == theirs.get_n_leaves()
        np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-9)
