"""Scores are the same to the last bit, however the rows are cut or ordered."""

from fractions import Fraction
from functools import reduce
from math import prod

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestRegressor,
)
from disttree._io.progress import silent
from disttree._native.tuning import tuned
from disttree.algorithms.parameters import Parameters
from disttree.inspection.curves import RocCurve
from disttree.inspection.evaluation import evaluate
from disttree.inspection.exact_sums import GroupSums, sum_of_products
from disttree.inspection.metrics import MetricSums
from disttree.training.pruning.by_validation import choose_subtree, pruning_scorer
from tests.helpers import tables

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.tuples(FLOATS, FLOATS, FLOATS), min_size=1, max_size=8), st.integers(1, 3))
def test_a_sum_of_products_is_that_of_fractions(rows, n_factors):
    expected = sum(prod(map(Fraction, row[:n_factors])) for row in rows)
    assert sum_of_products(*np.array(rows).T[:n_factors]) == expected


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1e300)), max_size=10), st.integers(0, 10))
def test_sums_by_group_are_those_of_fractions(rows, cut):
    group, values = np.array(rows).reshape(-1, 2).T
    whole = GroupSums.of(group, 3, values)
    merged = GroupSums.of(group[cut:], 3, values[cut:]).merge(GroupSums.of(group[:cut], 3, values[:cut]))
    assert merged.floats().tolist() == whole.floats().tolist()
    expected = [float(sum(map(Fraction, values[group == each]))) for each in range(3)]
    assert whole.floats().tolist() == pytest.approx(expected, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("scale", "offset", "heavy"), [(1, 1e12, 1), (2.0**-600, 0, 1), (2.0**490, 0, 1e308)]
)
def test_r2_at_any_scale(scale, offset, heavy):
    truth, predicted = (offset + scale * np.array(each) for each in ([0.0, 1, 4, 5], [0.0, 0, 5, 5]))
    parts = (MetricSums.of_numbers(truth[[row]], predicted[[row]], np.array([heavy])) for row in range(4))
    assert reduce(MetricSums.merge, parts).metrics()["r2"] == 15 / 17


def noisy_table(seed):
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, 1200))
    label = np.digitize(x + noise, [-1, 1])
    return pa.table({"x": x, "amount": 1e3 * (x + noise), "label": label, "w": random.lognormal(0, 3, 1200)})


def whole_and_in_parts(measure, table, folder):
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    whole = measure(table)
    with tuned(batch_rows=64, partition_rows=100, shard_bytes=2000):
        return whole, measure(tables.write_parts(shuffled, folder, 12))


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (DecisionTreeClassifier(), "label"),
        (DecisionTreeRegressor(), "amount"),
        (DecisionTreeRegressor("mae"), "amount"),
    ],
    ids=["classes", "squared", "absolute"],
)
def test_metrics_and_pruning_by_validation(estimator, target, weight, tmp_path):
    model = estimator.set_params(max_depth=5, features=["x"]).fit(noisy_table(0), target)._model

    def measure(data):
        result = evaluate(model, data, target, weight)
        scorer = pruning_scorer(None, Parameters("cart", not model.is_classifier, **model.parameters))
        pruned, choice = choose_subtree(model, (data, target, weight), scorer, None, silent)
        assert choice.unpruned_score == pytest.approx(result.metrics[choice.metric], rel=1e-12)
        score = estimator.score(data, target, weight)
        return score, result.metrics, np.asarray(result.sums.confusion).tolist(), choice, pruned.fingerprint

    whole, in_parts = whole_and_in_parts(measure, noisy_table(1), tmp_path)
    assert whole == in_parts


def test_the_out_of_bag_score(tmp_path):
    forest = RandomForestRegressor(n_estimators=25, max_depth=3, oob_score=True, features=["x"])
    whole, in_parts = whole_and_in_parts(
        lambda data: forest.fit(data, "amount").oob_score_, noisy_table(0), tmp_path
    )
    assert whole == in_parts > 0.3


@given(st.lists(st.integers(0, 5000), max_size=4), st.sampled_from([300, 10_000]))
def test_auc_is_the_same_however_the_rows_are_cut(cuts, limit):
    random = np.random.default_rng(0)
    probability, weight = random.beta(0.3, 0.3, 5000), np.ones(5000)
    truth = random.random(5000) < probability
    whole = RocCurve.of(probability, truth, weight, limit)
    merged = RocCurve.of(probability[:0], truth[:0], weight[:0], limit)
    for rows in np.split(np.arange(5000), sorted(cuts)):
        merged = merged.merge(RocCurve.of(probability[rows], truth[rows], weight[rows], limit))
    assert len(merged.keys) <= limit
    assert merged.area == whole.area
    assert whole.area == pytest.approx(
        metrics.roc_auc_score(truth, probability), abs=1e-3 if limit < 5000 else 1e-12
    )
