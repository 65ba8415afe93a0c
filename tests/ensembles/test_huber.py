"""Huber boosting is Friedman's, and its rounds can be compared."""

import numpy as np
import pytest
import sklearn.ensemble
from scipy.special import huber

from disttree import GradientBoostingRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 30, (1201, 3)).astype(float)
Y = X[:, 0] / 5 + (X[:, 1] > 9) + RANDOM.standard_t(1.5, 1201)


def quantile(values, share):
    return np.quantile(values, share, method="averaged_inverted_cdf")


@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 6, "max_depth": None}])
def test_each_round_steps_from_the_median_within_its_own_transition(limits):
    model = GradientBoostingRegressor(3, loss="huber", alpha=0.8, learning_rate=0.5, **limits).fit(X, Y)
    scores = np.full(len(Y), np.median(Y))
    first = quantile(abs(Y - scores), 0.8)
    for leaves, recorded in zip(model.apply(X).reshape(len(X), -1).T, model.train_score_, strict=True):
        residuals = Y - scores
        transition = quantile(abs(residuals), 0.8)
        for own in leaves == np.unique(leaves)[:, None]:
            median = np.median(residuals[own])
            scores[own] += (median + np.clip(residuals[own] - median, -transition, transition).mean()) / 2
        assert recorded == pytest.approx(huber(first, Y - scores).mean(), rel=1e-9)
    np.testing.assert_allclose(model.predict(X), scores, atol=1e-9)


def test_it_is_near_scikit_learns_which_takes_the_lower_of_two_medians():
    shared = {"loss": "huber", "n_estimators": 5, "min_samples_leaf": 40}
    theirs = sklearn.ensemble.GradientBoostingRegressor(**shared).fit(X, Y)
    np.testing.assert_allclose(
        GradientBoostingRegressor(**shared).fit(X, Y).predict(X), theirs.predict(X), atol=0.01
    )


def test_validation_rows_are_scored_at_the_first_transition():
    model = GradientBoostingRegressor(4, loss="huber", n_iter_no_change=2)
    model.fit(X[:801], Y[:801], X_val=X[801:], y_val=Y[801:])
    first = quantile(abs(Y[:801] - np.median(Y[:801])), 0.9)
    assert model.validation_score_[-1] == pytest.approx(huber(first, Y[801:] - model.predict(X[801:])).mean())


@pytest.mark.parametrize("loss", ["huber", "absolute_error", "quantile", "poisson", "gamma"])
def test_leaves_that_are_refitted_or_cut_short_stay_monotone(loss):
    model = GradientBoostingRegressor(5, loss=loss, learning_rate=1.0, max_depth=5, monotonic_cst=[1, 0, -1])
    grid = np.stack(np.meshgrid(*[np.arange(30.0)] * 3, indexing="ij"), axis=-1)
    predicted = model.fit(X, abs(Y)).predict(grid.reshape(-1, 3)).reshape(30, 30, 30)
    assert np.diff(predicted, axis=0).min() >= 0 >= np.diff(predicted, axis=2).max()
    assert np.ptp(predicted, axis=0).max() > 1


def test_a_target_that_is_nearly_always_the_same_is_still_learnt():
    y = 5.0 * (X[:, 0] == 0)
    model = GradientBoostingRegressor(1, loss="huber", learning_rate=1.0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y)
