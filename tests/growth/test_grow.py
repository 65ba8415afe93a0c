"""One dataset serves many fits, and one `grow()` serves every algorithm and view."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import disttree
from disttree._native.tuning import tuned
from disttree.algorithms import ALGORITHMS
from disttree.algorithms.base import algorithm_class
from disttree.algorithms.cart import Cart, CartSplitter
from disttree.algorithms.parameters import Parameters
from disttree.dataset import View
from disttree.dataset.dataset import open_dataset
from disttree.dataset.sampling import Sampling
from disttree.growth.grow import grow
from disttree.training.fit import fit
from tests.helpers import tables

pytestmark = [pytest.mark.quick, pytest.mark.filterwarnings("ignore:.*never cuts")]

CLASSES, NUMBERS = tables.class_table(600), tables.number_table(600)
# Each drives small data down another path: no hand-off, a block for each feature, coarse bins to refine.
TUNINGS = [{"hand_off_rows": 0}, {"block_bytes": 100}, {"hand_off_rows": 0, "guide_bins": 4}]


def assert_same_trees(tree, other):
    assert_array_equal(tree.branching.feature, other.branching.feature)
    for name in ("threshold", "rows", "value"):
        assert_array_equal(getattr(tree, name), getattr(other, name))


def test_a_dataset_serves_fit_after_fit():
    estimators = [
        disttree.DecisionTreeClassifier(max_depth=5),
        disttree.RandomForestClassifier(3, max_depth=3, random_state=1),
        disttree.GradientBoostingClassifier(2),
        disttree.DecisionTreeClassifier("entropy", max_leaf_nodes=7),
    ]
    with open_dataset(CLASSES, "label", None, Parameters("cart", False), with_row_ids=True) as dataset:
        for each in estimators * 2:
            settings = {name: getattr(each, name) for name in each._declared_names()}
            model = fit(dataset, Parameters(each._algorithm, False, **settings))
            assert model.fingerprint == each.fit(CLASSES, "label").fingerprint_


def fold_of(amounts):
    return np.floor(amounts * 1000) % 3


class OtherFolds(Sampling):
    def rows(self, shard, key):
        return np.flatnonzero(fold_of(shard.target) != key).astype(np.uint32)


@pytest.mark.parametrize("limit", [{"max_depth": 4}, {"max_leaf_nodes": 6}, {"min_impurity_decrease": 0.01}])
@pytest.mark.parametrize("tuning", [{}, TUNINGS[0]])
def test_folds_grown_as_views_equal_separate_fits(limit, tuning):
    parameters = Parameters("cart", True, max_bins=None, **limit)
    views = [View(sampling=OtherFolds(), key=fold) for fold in range(3)]
    with tuned(**tuning), open_dataset(NUMBERS, "amount", None, parameters) as dataset:
        grown = grow(dataset, Cart(dataset, parameters), views)
    for fold, (tree, _) in enumerate(grown):
        others = NUMBERS.filter(fold_of(NUMBERS["amount"].to_numpy()) != fold)
        alone = disttree.DecisionTreeRegressor(max_bins=None, **limit).fit(others, "amount")
        assert len(tree) > 3
        assert_same_trees(tree, alone.model_.tree)


def grown(parameters, make=None, **tuning):
    with tuned(**tuning), open_dataset(CLASSES, "label", None, parameters) as dataset:
        return grow(dataset, (make or algorithm_class(parameters))(dataset, parameters))[0].tree


@pytest.mark.parametrize("max_bins", [16, None])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_search_gives_an_algorithm_the_same_tree(name, max_bins):
    parameters = Parameters(name, False, max_depth=4, max_bins=max_bins)
    for tuning in TUNINGS:
        assert_same_trees(grown(parameters, **tuning), grown(parameters))


class WorstFeatureSplitter(CartSplitter):
    def choose(self, scores, nodes):
        costs = np.where(np.isfinite(scores[:, :, 0]), scores[:, :, 0], -np.inf)
        return super().choose(
            np.where(costs < costs.max(axis=1)[:, None], np.inf, scores[:, :, 0])[..., None], nodes
        )


class WorstFeature(Cart):
    def make_splitter(self, dataset, parameters):
        return WorstFeatureSplitter(dataset, "gini", 1)


@pytest.mark.parametrize("max_bins", [16, None])
@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_rule_of_ones_own_sees_every_feature(max_bins, tuning):
    def gain(tree):
        return tree.gain[0]

    stumps = [
        disttree.DecisionTreeClassifier(max_depth=1, max_bins=max_bins, features=[name]).fit(CLASSES, "label")
        for name in CLASSES.drop_columns("label").column_names
    ]
    found = grown(Parameters("cart", False, max_depth=1, max_bins=max_bins), WorstFeature, **tuning)
    assert gain(found) == min(gain(stump.model_.tree) for stump in stumps)
