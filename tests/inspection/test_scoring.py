"""Each name of `scoring` gives what scikit-learn's scorer of that name gives."""

import math

import numpy as np
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from disttree.errors import InputError
from disttree.inspection.metrics import MetricSums, positive_class
from disttree.inspection.scoring import scorers_for, wanted_by

RANDOM = np.random.default_rng(0)
X, NOISE, WEIGHT = RANDOM.normal(size=(600, 1)), RANDOM.normal(size=600), RANDOM.lognormal(size=600)
RATES = ("precision", "recall", "f1")
FOR_ANY_CLASSES = ["accuracy", "balanced_accuracy", "neg_log_loss", "roc_auc_ovr"]
FOR_ANY_CLASSES += [f"{rate}_{average}" for rate in RATES for average in ("micro", "macro", "weighted")]
FOR_TWO_CLASSES = [*FOR_ANY_CLASSES, *RATES, "roc_auc", "average_precision", "neg_brier_score"]
FOR_NUMBERS = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


@pytest.mark.parametrize("classes", [(0, 1), (-1, 1), (1, 2), (0, 1, 2)])
def test_scorers_of_classes(classes):
    truth = np.digitize(X[:, 0] + NOISE, [0.5, 1.5][: len(classes) - 1])
    labels = np.array(classes)[truth]
    tree = DecisionTreeClassifier(max_depth=3).fit(X, labels)
    shares = tree.predict_proba(X)
    for name in FOR_TWO_CLASSES if len(classes) == 2 else FOR_ANY_CLASSES:
        scorers = scorers_for(name, True)
        options = {"wanted": wanted_by(scorers), "positive": positive_class(classes)}
        sums = MetricSums.of_classes(truth, shares.argmax(axis=1), 0, shares, WEIGHT, **options)
        expected = metrics.get_scorer(name)(tree, X, labels, sample_weight=WEIGHT)
        assert scorers["score"](sums) == pytest.approx(expected, rel=1e-12), name
        assert scorers["score"].greater_is_better
        assert bool(sums.curves) == (name.startswith("roc") or name == "average_precision")


@pytest.mark.parametrize("name", FOR_NUMBERS)
def test_scorers_of_numbers(name):
    truth, scorers = X[:, 0] + NOISE, scorers_for([name], False)
    tree = DecisionTreeRegressor(max_depth=3).fit(X, truth)
    sums = MetricSums.of_numbers(truth, tree.predict(X), WEIGHT, wanted=wanted_by(scorers))
    expected = metrics.get_scorer(name)(tree, X, truth, sample_weight=WEIGHT)
    assert scorers[name](sums) == pytest.approx(expected, rel=1e-12)


def test_cells_with_summed_weights_score_as_their_rows_do():
    leaves = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.5, 0.5]])
    counts, cells = np.array([7, 1, 3, 4, 0, 5, 0, 0]), np.arange(8)

    def scores(cell, weight):
        shares = leaves[cell // 2]
        return MetricSums.of_classes(cell % 2, shares.argmax(axis=1), 0, shares, weight).metrics()

    of_rows = scores(cells.repeat(counts), np.ones(counts.sum()))
    of_rows["calibration_error"] = pytest.approx(of_rows["calibration_error"])  # it rounds each product
    assert scores(cells, counts.astype(float)) == of_rows


def test_labels_signs_and_undefined_scores():
    scorers = scorers_for({"loss": "log_loss", "area": "auc"}, True)
    sums = MetricSums.of_classes(np.array([0]), np.array([0]), 0, np.array([[0.5, 0.5]]), np.ones(1))
    assert scorers["loss"](sums) == pytest.approx(math.log(2))
    assert not scorers["loss"].greater_is_better
    assert math.isnan(scorers["area"](sums))
    assert math.isnan(scorers["loss"](MetricSums()))
    assert [scorers_for(None, each)["score"].metric for each in (True, False)] == ["accuracy", "r2"]


@pytest.mark.parametrize(
    ("scoring", "words"),
    [("acuracy", "mean 'accuracy'"), (len, "not a function"), ("rmse", "for regression"), ([], "empty")],
)
def test_refusals(scoring, words):
    with pytest.raises(InputError, match=words):
        scorers_for(scoring, True)
