"""Sampling rows by their gradients, and quantizing those."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from disttree import GradientBoostingClassifier, GradientBoostingRegressor, cross_validate
from disttree.ensembles.gradient_draws import GradientDraw
from disttree.errors import InputError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30_000, 5))
Y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + RANDOM.normal(size=len(X)) / 2
TRAIN, TEST = slice(20_000), slice(20_000, None)
BOTH = {"gradient_subsample": 0.3, "gradient_bits": 4}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("gradient", "hessian", "chance"), [(-0.3, 0.2, 0.35), (1e-9, 1e-3, 0.1), (2.7, 0.1, 1)]
)
def test_a_draw_keeps_the_expected_sums(gradient, hessian, chance):
    n_rows, draw = 400_000, GradientDraw(1.0, 0.25, 0.1, gradient_unit=0.5, hessian_unit=2.0**-8)
    identity = np.arange(n_rows, dtype=np.uint64)
    *drawn, is_drawn = draw.applied(identity, 7, np.full(n_rows, gradient), np.full(n_rows, hessian))
    assert is_drawn.mean() == pytest.approx(chance, abs=0.003)
    assert (drawn[0] * is_drawn).mean() == pytest.approx(gradient, abs=0.003)
    assert (drawn[1] * is_drawn).mean() == pytest.approx(hessian, rel=0.02)
    assert not (drawn[0] % 0.5).any()


def test_a_tree_takes_about_the_share_and_the_model_is_about_as_good():
    plain = GradientBoostingClassifier(60, max_depth=4)
    drawn = clone(plain).set_params(**BOTH)
    scores = [
        roc_auc_score(Y[TEST] > 0, each.fit(X[TRAIN], Y[TRAIN] > 0).decision_function(X[TEST]))
        for each in (plain, drawn)
    ]
    assert scores[1] > scores[0] - 0.005
    shares = np.array([tree.rows[0] for tree in drawn.model_.trees]) / 20_000
    assert np.all((shares > 0.27) & (shares < 0.315))
    assert (
        clone(drawn).set_params(random_state=1).fit(X[TRAIN], Y[TRAIN] > 0).fingerprint_ != drawn.fingerprint_
    )


@pytest.mark.parametrize("options", [BOTH, {"gradient_subsample": 0.3}, {"gradient_bits": 8}], ids=repr)
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "poisson", "gamma"])
def test_every_loss_falls_about_as_far(loss, options):
    target, weight = 1e4 * np.exp(Y[:8000] / 2), 1 + 99 * (X[:8000, 3] > 1)
    plain = GradientBoostingRegressor(8, loss=loss, learning_rate=0.3, min_samples_leaf=20)
    drawn = clone(plain).set_params(**options)
    usual, own = (each.fit(X[:8000], target, weight).train_score_ for each in (plain, drawn))
    assert own[-1] < usual[-1] + (usual[0] - usual[-1]) / 2


@pytest.mark.parametrize("target", [[0.0, 1, 2, 3], [5.0] * 4, [0, 1e-200, 0, 0]])
def test_tiny_data_keeps_all_its_rows(target):
    model = GradientBoostingRegressor(3, gradient_subsample=0.01, gradient_bits=2).fit(X[:4], target)
    assert [tree.rows[0] for tree in model.model_.trees] == [4] * 3
    assert np.isfinite(model.predict(X[:4])).all()


def test_folds_draw_only_their_training_rows():
    model = GradientBoostingRegressor(2, **BOTH)
    folds = cross_validate(model, X[TRAIN], Y[TRAIN], cv=2, return_estimator=True)
    for fitted in folds["estimator"]:
        assert fitted.model_.trees[0].rows[0] == pytest.approx(3000, rel=0.1)


@pytest.mark.parametrize(
    ("name", "value"), [("gradient_bits", 1), ("gradient_bits", 9), ("gradient_subsample", 0)]
)
def test_values_out_of_range_are_refused(name, value):
    with pytest.raises(InputError, match=f"`{name}` is {value}"):
        GradientBoostingRegressor(**{name: value}).fit(X[:9], Y[:9])
