"""`HistGradientBoosting*`: the one booster, under scikit-learn's names and defaults."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import disttree
from disttree import (
    DisttreeError,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 6, (400, 3)).astype(float)
Y = X[:, 0] + 3 * (X[:, 1] % 2) + RANDOM.normal(size=400)


def test_it_is_the_booster_of_the_other_classes():
    own = HistGradientBoostingRegressor("quantile", quantile=0.3, max_iter=3, categorical_features=[1])
    shape = {"max_depth": None, "max_leaf_nodes": 31, "min_samples_leaf": 20}
    other = GradientBoostingRegressor(3, loss="quantile", alpha=0.3, categorical=[1], **shape)
    assert own.fit(X, Y).predict(X).tolist() == other.fit(X, Y).predict(X).tolist()


@pytest.mark.parametrize("given", [["x1"], np.array([1]), [False, True, False], np.arange(3) == 1], ids=str)
def test_categories_by_name_position_or_mask(given):
    model = HistGradientBoostingRegressor(max_iter=1, categorical_features=given).fit(X, Y)
    assert model.is_categorical_.tolist() == [False, True, False]


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_iter=2),
        HistGradientBoostingRegressor("quantile", quantile=0.9, max_iter=2, categorical_features=["x1"]),
        HistGradientBoostingClassifier(max_iter=2, class_weight={1: 2.0}, early_stopping=True),
    ],
    ids=repr,
)
def test_it_is_saved_and_pickled_as_itself(model, tmp_path):
    y = (Y > 4).astype(int)
    model.fit(X, y).save(tmp_path / "model.json")
    for other in (disttree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (type(other), other.get_params()) == (type(model), model.get_params())
        assert not {"n_estimators", "alpha", "categorical"} & set(vars(other))
        assert other.fingerprint_ == model.fingerprint_ == clone(other).fit(X, y).fingerprint_
        np.testing.assert_array_equal(other.validation_score_, model.validation_score_)


def test_a_search_takes_its_names():
    model = HistGradientBoostingRegressor("quantile", quantile=0.5, max_leaf_nodes=4)
    search = disttree.GridSearchCV(model, {"max_iter": [1, 4], "quantile": [0.1, 0.5]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"max_iter": 4, "quantile": 0.5}
    best = model.set_params(**search.best_params_)
    assert search.best_score_ == disttree.cross_validate(best, X, Y, cv=2)["test_score"].mean()
    assert search.best_estimator_.fingerprint_ == best.fit(X, Y).fingerprint_


def test_a_search_that_stops_early_keeps_its_rounds():
    model = HistGradientBoostingRegressor(early_stopping=True, learning_rate=0.8, n_iter_no_change=2)
    search = disttree.GridSearchCV(model, {"max_leaf_nodes": [8]}, cv=2).fit(X, Y)
    best = search.best_estimator_
    assert best.n_iter_ == best.max_iter == search.cv_results_["n_estimators"][0] < 100
    assert clone(best).fit(X, Y).fingerprint_ == best.fingerprint_


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"max_iter": 0}, "`max_iter` is 0"),
        ({"quantile": 2}, "`quantile` is 2"),
        ({"loss": "quantile"}, "`quantile` is None"),
        ({"categorical_features": "x1"}, "`categorical_features` is 'x1'"),
        ({"categorical_features": ["x9"]}, "named in `categorical_features`"),
        ({"categorical_features": [True, False]}, "mask of length 2, but X has 3"),
        ({"n_estimators": 5}, "called `max_iter`"),
        ({"cat_features": [1]}, "called `categorical_features`"),
    ],
)
def test_errors_use_its_names(parameters, words):
    with pytest.raises(DisttreeError, match=words):
        HistGradientBoostingRegressor(**parameters).fit(X, Y)
