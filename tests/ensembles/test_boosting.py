"""Boosting takes the right steps, never diverges, and stops early by the same rule at any scale."""

import numpy as np
import pyarrow as pa
import pytest
import sklearn.ensemble
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.base import clone

import disttree
from disttree import (
    DisttreeWarning,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from disttree._native.tuning import tuned
from disttree.ensembles import state as grove
from tests.helpers import tables
from tests.helpers.command import run
from tests.helpers.faults import interrupt

pytestmark = pytest.mark.filterwarnings("ignore:.*identifier")


def rare_classes(n_rows, n_classes, share, seed=0, noise=0.5):
    """The common classes follow the first feature. The rare ones are noise, with at least a row each."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n_rows, 6))
    n_common = min(2, n_classes - 1)
    y = (x[:, 0] + noise * random.normal(size=n_rows) > 0) * (n_common - 1)
    is_rare = random.random(n_rows) < share
    y[is_rare] = random.integers(n_common, n_classes, is_rare.sum())
    y[:n_classes] = np.arange(n_classes)
    return x, y


@pytest.mark.parametrize(
    ("n_classes", "share", "rate", "rounds", "noise", "heaviest"),
    [
        (5, 0.004, 0.1, 100, 0.5, 1),
        (5, 0.004, 1.0, 30, 0.5, 1),
        (2, 0.004, 0.1, 60, 0.5, 1),
        (2, 0.0, 1.0, 20, 0.5, 1),
        (30, 0.004, 0.3, 12, 0.5, 1),
        (30, 0.0, 1.0, 8, 0.5, 1),
        (4, 0.004, 1.0, 20, 0.0, 1),
        (5, 0.004, 0.3, 30, 0.5, 1000),
    ],
)
def test_rare_classes_cost_no_more_than_in_xgboost(n_classes, share, rate, rounds, noise, heaviest):
    xgboost = pytest.importorskip("xgboost")
    x, y = rare_classes(5000, n_classes, share, 0, noise)
    new_x, new_y = rare_classes(10_000, n_classes, share, 1, noise)
    weight = np.random.default_rng(2).choice([1, heaviest], len(y), p=[0.9, 0.1])
    ours = GradientBoostingClassifier(rounds, learning_rate=rate).fit(x, y, weight)
    theirs = xgboost.XGBClassifier(n_estimators=rounds, learning_rate=rate, max_depth=3, n_jobs=1)
    theirs.fit(x, y, sample_weight=weight)
    assert np.diff(ours.train_score_).max() <= 1e-9
    losses = [metrics.log_loss(new_y, model.predict_proba(new_x)) for model in (ours, theirs)]
    assert losses[0] <= 1.1 * losses[1] + 2 / len(new_y)  # with a class of one row, that row is all the loss


@settings(max_examples=30)
@given(
    n_classes=st.integers(2, 30),
    share=st.sampled_from([0.0, 0.01, 0.3]),
    rate=st.sampled_from([0.1, 0.5, 1.0]),
    noise=st.sampled_from([0.0, 1.0]),
    weights=st.sampled_from([(1, 1), (1, 1e6), (1e-9, 1e-6), (1e9, 3e9)]),
    depth=st.sampled_from([1, 3, 6]),
)
def test_the_training_loss_never_rises(n_classes, share, rate, noise, weights, depth):
    x, y = rare_classes(300, n_classes, share, n_classes, noise)
    weight = np.random.default_rng(0).choice(weights, len(y), p=[0.95, 0.05])
    model = GradientBoostingClassifier(6, learning_rate=rate, max_depth=depth).fit(x, y, weight)
    shares = np.bincount(y, weight) / weight.sum()
    assert np.diff(model.train_score_, prepend=-shares @ np.log(shares)).max() <= 1e-6


def test_a_damped_fit_is_the_same_however_it_is_cut_or_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(grove, "_WORK_FOR_A_SAVE", 0)
    x, y = rare_classes(1500, 4, 0.004)
    model = GradientBoostingClassifier(6, learning_rate=0.5, checkpoint=tmp_path)
    expected = clone(model).set_params(checkpoint=None).fit(x, y)
    assert expected.model_.history["damped_from_round"] < 3
    with tuned(batch_rows=200, hand_off_rows=0):
        assert interrupt(model, x[::-1], y[::-1], 3)
    assert model.fit(x, y).report_["resumed_after_trees"] == 12
    assert model.fingerprint_ == expected.fingerprint_


@pytest.mark.parametrize("limits", [{"max_delta_step": 0.4}, {"min_child_weight": 40}])
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_the_limits_on_a_leaf_mean_what_they_do_in_xgboost(limits, kind):
    xgboost = pytest.importorskip("xgboost")
    random = np.random.default_rng(0)
    x = random.integers(0, 30, (1500, 3)).astype(float)
    y = x[:, 0] * x[:, 1] / 200 + x[:, 2] / 10 + random.normal(size=1500)
    y, ours = (y > 5, GradientBoostingClassifier) if kind == "Classifier" else (y, GradientBoostingRegressor)
    shared = {"n_estimators": 5, "learning_rate": 0.3, "max_depth": 4}
    theirs = getattr(xgboost, f"XGB{kind}")(reg_lambda=1, base_score=y.mean(), tree_method="exact", **shared)
    theirs.set_params(**{"min_child_weight": 1e-3} | limits).fit(x, y)
    method = "predict_proba" if kind == "Classifier" else "predict"
    limited, free = (ours(l2_regularization=1, **shared, **each).fit(x, y) for each in (limits, {}))
    np.testing.assert_allclose(getattr(limited, method)(x), getattr(theirs, method)(x), atol=1e-4)
    assert abs(getattr(limited, method)(x) - getattr(free, method)(x)).max() > 0.01


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "quantile"])
def test_early_stopping_ignores_the_targets_unit(loss):
    x = np.random.default_rng(0).normal(size=(900, 3))
    y = x[:, 0] + x[:, 1] * x[:, 2] / 2
    model = GradientBoostingRegressor(60, loss=loss, learning_rate=0.3, n_iter_no_change=2, tol=0.02)
    rounds = [
        model.fit(x[:600], y[:600] * unit, X_val=x[600:], y_val=y[600:] * unit).n_estimators_
        for unit in (1, 2.0**-20, 2.0**20)
    ]
    assert 3 < rounds[0] == rounds[1] == rounds[2] < 60


def test_a_small_target_keeps_its_rounds_on_held_out_rows():
    x = np.random.default_rng(0).normal(size=(2000, 3))
    model = GradientBoostingRegressor(50, n_iter_no_change=5).fit(x, x[:, 0] / 100)
    assert model.n_estimators_ > 40
    assert model.score(x, x[:, 0] / 100) > 0.997


def test_validation_data_that_stops_nothing_gets_a_warning():
    table = tables.class_table(100)
    with pytest.warns(DisttreeWarning, match="every round is kept. Set `n_iter_no_change`"):
        assert len(GradientBoostingClassifier(2).fit(table, "label", X_val=table).validation_score_) == 2


def test_leaves_that_the_depth_forbids_get_a_warning(tmp_path):
    table = tables.class_table(100)
    with pytest.warns(DisttreeWarning, match="`max_depth` of 3 allows only 8 leaves"):
        GradientBoostingClassifier(1, max_leaf_nodes=9).fit(table, "label")
    assert GradientBoostingClassifier(1, max_leaf_nodes=8).fit(table, "label").report_["warnings"] == []
    flags = ["--target", "label", "--out", tmp_path / "m.json", "--max-leaf-nodes", 2000]
    assert (
        "of 10 allows only 1,024" in run("train", tables.write_parts(table, tmp_path / "in", 1), *flags).err
    )


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_boosting_equals_scikit_learns_histogram_boosting(n_classes):
    random = np.random.default_rng(0)
    x, weight = random.integers(0, 40, (3000, 4)).astype(float), random.random(3000) + 0.5
    y = x[:, 0] * x[:, 1] / 400 + x[:, 2] / 20 + random.normal(0, 1, 3000)
    x[random.random(3000) < 0.1, 1] = np.nan
    kind, shared = "Classifier" if n_classes else "Regressor", {"max_depth": 3, "min_samples_leaf": 30}
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y
    ours = getattr(disttree, f"GradientBoosting{kind}")(12, learning_rate=0.2, **shared)
    theirs = getattr(sklearn.ensemble, f"HistGradientBoosting{kind}")(max_iter=12, **shared)
    theirs.set_params(learning_rate=0.15 if n_classes == 4 else 0.2)  # it lacks the factor (K - 1) / K
    for model in (ours, theirs):
        model.set_params(l2_regularization=0 if n_classes == 4 else 3).fit(x, y, weight)
    answers = [model.predict_proba(x) if n_classes else model.predict(x) for model in (ours, theirs)]
    np.testing.assert_allclose(*answers, atol=1e-5)
    loss = metrics.log_loss if n_classes else metrics.mean_squared_error
    assert ours.train_score_[-1] == pytest.approx(loss(y, answers[0], sample_weight=weight), rel=1e-10)


@pytest.mark.parametrize(("loss", "alpha"), [("absolute_error", 0.5), ("quantile", 0.83)])
def test_a_leaf_steps_to_the_quantile_of_its_residuals(loss, alpha):
    table = tables.number_table(1001)
    y, model = (
        table["amount"].to_numpy(),
        GradientBoostingRegressor(1, loss=loss, alpha=alpha, learning_rate=1),
    )
    predicted, leaves = model.fit(table, "amount").predict(table), model.apply(table)[:, 0]
    for leaf in np.unique(leaves):
        wanted = np.quantile(y[leaves == leaf], alpha, method="averaged_inverted_cdf")
        assert predicted[leaves == leaf] == pytest.approx(wanted)
    scale = 2 if loss == "absolute_error" else 1
    assert model.train_score_[0] == pytest.approx(
        scale * metrics.mean_pinball_loss(y, predicted, alpha=alpha)
    )


def test_thousands_of_categories_do_not_overfit_but_real_ones_count():
    random = np.random.default_rng(0)
    x, noise, shop = (
        random.normal(size=40_000),
        random.integers(0, 3000, 40_000),
        random.integers(0, 300, 40_000),
    )
    y = x + (shop % 7 == 0) + random.normal(size=40_000)
    table = pa.table({"x": x, "noise": noise.astype(str), "shop": shop.astype(str), "y": y})
    model = GradientBoostingRegressor(60, max_categories=3000).fit(table[:30_000], "y")
    assert np.mean((model.predict(table[30_000:]) - y[30_000:]) ** 2) < 1.04
    assert model.feature_importances_[1] < 0.005


@pytest.mark.filterwarnings("ignore:.*never saw")
def test_early_stopping_keeps_the_best_round_and_the_curve():
    table, other = tables.class_table(400), tables.class_table(400, seed=1)
    other = other.set_column(1, "count", [other["count"].to_numpy() + 0.4]).set_column(
        2, "colour", [["pink", "red"] * 200]
    )
    model = GradientBoostingClassifier(200, learning_rate=0.5, n_iter_no_change=3, tol=0)
    curve = model.fit(table, "label", X_val=other, y_val="label").validation_score_
    assert (model.n_estimators_, len(curve)) == (curve.argmin() + 1, curve.argmin() + 4)
    assert curve.min() == pytest.approx(
        metrics.log_loss(other["label"].to_numpy(), model.predict_proba(other)), rel=1e-10
    )
    model.set_params(validation_fraction=0.25).fit(table, "label")
    assert model.model_.trees[0].rows[0] == pytest.approx(300, abs=30)
    assert model.n_estimators_ == model.validation_score_.argmin() + 1 < 50
