"""Where boosting begins: offsets, class weights and `init`."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy.optimize import brentq
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone

from disttree import (
    Dataset,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    GridSearchCV,
    RandomForestClassifier,
    cross_validate,
)
from tests.helpers import tables
from tests.helpers.claims import claims

CLAIMS = claims(600).to_pandas()
POISSON = GradientBoostingRegressor(3, loss="poisson")


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "quantile", "huber"])
def test_without_a_link_an_offset_only_moves_the_target(loss):
    frame = CLAIMS.assign(known=1e6 * CLAIMS["log_years"], cost=CLAIMS["cost"] + CLAIMS["age"])
    model = GradientBoostingRegressor(3, loss=loss, features=["age", "region"])
    moved = clone(model).fit(frame.assign(cost=frame["cost"] - frame["known"]), "cost", "w").predict(frame)
    found = model.fit(frame, "cost", "w", offset="known").predict(frame)
    np.testing.assert_allclose(found, moved + frame["known"], atol=1e-3)


@pytest.mark.parametrize("power", [1.0, 1.4, 2.0])
def test_with_a_log_link_it_is_an_exposure(power):
    """The rate, weighted by the exposure to the power 2 - p, has the same likelihood."""
    frame, years = CLAIMS.assign(cost=CLAIMS["cost"] + 1), np.exp(CLAIMS["log_years"])
    model = GradientBoostingRegressor(4, loss="tweedie", tweedie_power=power, features=["age", "region"])
    rates = clone(model).fit(frame, frame["cost"].to_numpy() / years, frame["w"] * years ** (2 - power))
    found = model.fit(frame, "cost", "w", offset="log_years").predict(frame)
    np.testing.assert_allclose(found, rates.predict(frame) * years, rtol=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (30, 0), (1, 500), (3, -40)])
def test_the_first_log_odds_are_the_best_beside_the_offsets(scale, shift):
    frame = CLAIMS.assign(log_years=scale * CLAIMS["log_years"] + shift, cost=CLAIMS["cost"] > 0)
    model = GradientBoostingClassifier(2).fit(frame, "cost", "w", offset="log_years")
    best = brentq(lambda x: frame["w"] @ (expit(x + frame["log_years"]) - frame["cost"]), -600, 600)
    assert model.model_.prior[0] == pytest.approx(best, abs=1e-8)
    if scale == 1:
        expected = metrics.log_loss(frame["cost"], model.predict_proba(frame), sample_weight=frame["w"])
        assert model.train_score_[-1] == pytest.approx(expected)


def test_validation_data_has_its_own_offsets():
    other, model = claims(200).to_pandas(), clone(POISSON).set_params(n_iter_no_change=3)
    model.fit(CLAIMS, "cost", offset="log_years", X_val=other)
    assert list(model.feature_names_in_) == ["age", "region", "w"]
    expected = metrics.mean_poisson_deviance(other["cost"], model.predict(other))
    assert model.validation_score_.min() == pytest.approx(expected)
    with pytest.raises(DisttreeError, match="the offset, in the validation data"):
        model.fit(CLAIMS, "cost", offset="log_years", X_val=other.drop(columns="log_years"))


def test_folds_searches_and_a_dataset_take_the_offset():
    frame, model = CLAIMS.assign(fold=np.arange(600) % 2), clone(POISSON).set_params(max_bins=None)
    found = cross_validate(model, frame, "cost", cv="fold", offset="log_years", return_estimator=True)
    for at in range(2):
        trained, tested = (CLAIMS[own] for own in (frame["fold"] != at, frame["fold"] == at))
        alone = clone(model).fit(trained, "cost", offset="log_years")
        assert found["estimator"][at].fingerprint_ == alone.fingerprint_
        assert found["test_score"][at] == pytest.approx(
            metrics.r2_score(tested["cost"], alone.predict(tested))
        )
    expected = clone(POISSON).fit(CLAIMS, "cost", offset="log_years").fingerprint_
    search = GridSearchCV(POISSON, {"max_depth": [3]}, cv=2).fit(CLAIMS, "cost", offset="log_years")
    assert search.best_estimator_.fingerprint_ == expected
    with Dataset(CLAIMS, "cost", offset="log_years") as data:
        assert clone(POISSON).fit(data).fingerprint_ == expected
        with pytest.raises(DisttreeError, match="Only boosting takes an offset"):
            DecisionTreeRegressor().fit(data)
        with pytest.raises(DisttreeError, match="A Dataset has its own offset"):
            clone(POISSON).fit(data, offset="w")


def test_a_search_compares_only_deviances_of_one_power():
    model, grid = GradientBoostingRegressor(2, loss="tweedie"), {"tweedie_power": [1.2, 1.8]}
    search = GridSearchCV(model, grid, cv=2, scoring="poisson_deviance").fit(
        CLAIMS, "cost", offset="log_years"
    )
    expected = metrics.mean_poisson_deviance(CLAIMS["cost"], search.predict(CLAIMS))
    assert search.score(CLAIMS) == pytest.approx(-expected)
    with pytest.raises(DisttreeError, match="different powers"):
        search.set_params(scoring="tweedie_deviance").fit(CLAIMS, "cost")


def test_a_checkpoint_is_of_its_own_offsets(tmp_path):
    model = clone(POISSON).set_params(checkpoint=tmp_path)
    model.fit(CLAIMS, "cost", offset="log_years")
    assert model.fit(CLAIMS[::-1], "cost", offset="log_years").report_["resumed_after_trees"] == 3
    other = CLAIMS.assign(log_years=CLAIMS["log_years"].to_numpy()[::-1])
    assert "resumed_after_trees" not in model.fit(other, "cost", offset="log_years").report_


@pytest.mark.parametrize(
    ("values", "offset", "message"),
    [
        ([0, np.nan, 0], "o", "the offset 'o' has a value that is missing"),
        ([0, -np.inf, 0], "o", "the offset 'o' has a value that is infinite"),
        (["a", "b", "c"], "o", "The offset 'o' is string"),
        ([1, 365, 30], "o", "reaches 365.*logarithm of the exposure"),
        ([0, 0, 0], "y", "both the target and the offset"),
        ([0, 0, 0], "oo", "'oo'"),
        ([0, 0, 0], np.zeros(3), "must be a column's name"),
    ],
)
def test_a_bad_offset_is_refused(values, offset, message):
    with pytest.raises(DisttreeError, match=message):
        clone(POISSON).fit(pd.DataFrame({"x": [1, 2, 3], "o": values, "y": [1, 0, 2]}), "y", offset=offset)


def test_three_classes_take_no_offset():
    with pytest.raises(DisttreeError, match="3 classes have one each"):
        GradientBoostingClassifier().fit(np.eye(3), [0, 1, 2], offset="x0")


def test_zero_starts_as_in_scikit_learn_however_far_the_target_is():
    x = np.random.default_rng(0).integers(0, 20, (300, 2))
    y, shared = 1000 + np.sin(x @ [0.2, 0.1]), {"n_estimators": 3, "init": "zero"}
    theirs = sklearn.ensemble.GradientBoostingRegressor(**shared).fit(x, y)
    np.testing.assert_allclose(GradientBoostingRegressor(**shared).fit(x, y).predict(x), theirs.predict(x))


@pytest.mark.parametrize("weight", [None, 2.0, np.arange(500) % 4 + 0.3], ids=["none", "equal", "varied"])
@pytest.mark.parametrize("class_weight", ["balanced", {"low": 7.5, "high": 0.1}])
def test_class_weights_are_the_same_weights_by_row(class_weight, weight):
    table = tables.class_table(500)
    labels, index, counts = np.unique(table["label"].to_numpy(), return_inverse=True, return_counts=True)
    by_class = (
        500 / (3 * counts) if class_weight == "balanced" else [class_weight.get(each, 1) for each in labels]
    )
    weight = None if weight is None else weight * np.ones(500)
    by_row = np.take(by_class, index) * (1 if weight is None else weight)
    model = GradientBoostingClassifier(3, l2_regularization=2, n_iter_no_change=3)
    expected = clone(model).fit(table, "label", by_row, X_val=table).model_
    found = model.set_params(class_weight=class_weight).fit(table, "label", weight, X_val=table).model_
    assert (found.fingerprint, found.history) == (expected.fingerprint, expected.history)


def test_rows_that_are_held_out_keep_their_class_weights():
    y = np.arange(2000) % 10 == 0
    model = GradientBoostingClassifier(1, class_weight={True: 900}, n_iter_no_change=1).fit(
        np.ones((2000, 1)), y
    )
    assert model.validation_score_[0] == pytest.approx(model.train_score_[0], rel=0.3)


def test_each_tree_of_a_forest_can_balance_its_own_sample():
    table = tables.class_table(200)
    roots = {
        name: [tree.value[0] for tree in model.fit(table, "label").model_.trees]
        for name in ("balanced", "balanced_subsample")
        if (model := RandomForestClassifier(3, max_depth=2, class_weight=name)) is not None
    }
    np.testing.assert_allclose(roots["balanced_subsample"], 1 / 3)
    assert not np.allclose(roots["balanced"], 1 / 3)
    for kind in (DecisionTreeClassifier, GradientBoostingClassifier):
        with pytest.raises(DisttreeError, match="'balanced'"):
            kind(class_weight="balanced_subsample").fit(table, "label")
