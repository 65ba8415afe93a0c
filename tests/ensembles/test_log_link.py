"""The Poisson, gamma and Tweedie losses: right steps at any scale, and no divergence."""

import numpy as np
import pytest
import sklearn.ensemble
from sklearn.metrics import mean_tweedie_deviance

from disttree import DisttreeError, GradientBoostingRegressor, cross_validate
from tests.helpers.claims import claims

POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
each_loss = pytest.mark.parametrize("loss", POWERS)


def positive_rows(n_rows=1500):
    random = np.random.default_rng(0)
    x = random.integers(0, 30, (n_rows, 3)).astype(float)
    return x, random.gamma(2, np.exp(x[:, 0] / 15 - x[:, 1] / 20)), random.random(n_rows) + 0.5


def derivatives(y, scores, power):
    observed, expected = y * np.exp((1 - power) * scores), np.exp((2 - power) * scores)
    return expected - observed, (2 - power) * expected + (power - 1) * observed


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_it_equals_scikit_learns_histogram_boosting(loss):
    x, y, weight = positive_rows()
    shared = {"loss": loss, "max_depth": 3, "min_samples_leaf": 20, "l2_regularization": 2.0}
    ours = GradientBoostingRegressor(10, **shared).fit(x, y, weight)
    theirs = sklearn.ensemble.HistGradientBoostingRegressor(max_iter=10, **shared).fit(x, y, weight)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), rtol=1e-5)
    same = GradientBoostingRegressor(10, **shared | {"loss": "tweedie"}, tweedie_power=POWERS[loss])
    assert same.fit(x, y, weight).fingerprint_ == ours.fingerprint_


@pytest.mark.parametrize("power", [1.0, 1.2, 1.9, 2.0])
def test_the_recorded_loss_is_the_deviance(power):
    x, y, weight = positive_rows(300)
    y = y * (y > 1) if power < 2 else y
    model = GradientBoostingRegressor(3, loss="tweedie", tweedie_power=power).fit(x, y, weight)
    expected = mean_tweedie_deviance(y, model.predict(x), sample_weight=weight, power=power)
    assert model.train_score_[-1] == pytest.approx(expected, rel=1e-11)


@each_loss
@pytest.mark.parametrize("exponents", [(-6, 6), (-12, 0)])
def test_steps_and_splits_are_those_of_floats_over_twelve_orders_of_magnitude(loss, exponents):
    random = np.random.default_rng(0)
    size, kind = random.integers(0, 13, 2600), random.integers(0, 6, 2600)
    offset = np.log(10) * np.linspace(*exponents, 13)[size] + random.uniform(-0.3, 0.3, 2600)
    y = np.exp(offset + kind / 4 + size % 2) * random.gamma(9, 1 / 9, 2600)
    x = np.column_stack([size, kind, offset])
    model = GradientBoostingRegressor(1, loss=loss, max_depth=None, min_child_weight=0, learning_rate=0.01)
    (tree,), leaves = model.fit(x, y, offset="x2").model_.trees, model.apply(x).ravel()
    gradient, hessian = derivatives(y, model.model_.prior + offset, POWERS[loss])
    assert len(set(leaves)) == 13 * 6
    rows = {node: leaves == node for node in range(len(tree))}
    for node in range(len(tree) - 1, 0, -1):
        rows[tree.parent[node]] |= rows[node]

    def gain(*sides):
        return sum(gradient[side].sum() ** 2 / hessian[side].sum() for side in sides)

    for node, own in rows.items():
        step = -gradient[own].sum() / hessian[own].sum()
        assert tree.value[node, 0] == pytest.approx(0.01 * step, rel=1e-7, abs=1e-14)
        cuts = [each <= cut for each in (size, kind) for cut in np.unique(each[own])[:-1]]
        if cuts:
            chosen = gain(*(rows[child] for child in tree.branching.child_range(node)))
            assert chosen == pytest.approx(max(gain(own & cut, own & ~cut) for cut in cuts), rel=1e-5)


@each_loss
def test_means_from_a_millionth_to_a_million_are_all_reached(loss):
    x = np.repeat(np.arange(13.0), 30)[:, None]
    y = 10 ** (x[:, 0] - 6) * np.tile([0.5, 1.0, 1.5], 130)
    model = GradientBoostingRegressor(50, loss=loss, learning_rate=1.0, max_depth=13, min_child_weight=0)
    np.testing.assert_allclose(model.fit(x, y).predict(x), 10 ** (x[:, 0] - 6), rtol=1e-4)


@each_loss
@pytest.mark.parametrize("rate", [0.1, 1.0])
def test_heavy_tails_and_leaves_of_zeros_never_raise_the_loss(loss, rate):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 2))
    y = random.pareto(0.4, 600) * (1 if loss == "gamma" else (x[:, 0] > 0) & (random.random(600) < 0.2))
    model = GradientBoostingRegressor(25, loss=loss, learning_rate=rate, max_depth=5).fit(x, y)
    first = mean_tweedie_deviance(y, np.full(600, y.mean()), power=POWERS[loss])
    assert np.diff(model.train_score_, prepend=first).max() <= 1e-12 * first
    assert model.train_score_[-1] < 0.8 * first
    assert 0 < model.predict(x).min() <= model.predict(x).max() < 10 * y.max()


@each_loss
def test_the_targets_unit_does_not_matter(loss):
    x, y, _ = positive_rows(600)
    model = GradientBoostingRegressor(8, loss=loss, n_iter_no_change=2)
    usual, *others = (
        model.fit(x[:400], y[:400] * unit, X_val=x[400:], y_val=y[400:] * unit).predict(x) / unit
        for unit in (1, 1e-30, 1e30)
    )
    np.testing.assert_allclose(others, [usual] * 2, rtol=1e-9)


@pytest.mark.parametrize(
    ("loss", "y", "y_val", "message"),
    [
        ("poisson", [1, -2, -3.5, 0], None, "negative in 2 rows, such as -3.5, but the poisson loss"),
        ("gamma", [1, 2, 0, 3], None, "0 or negative in 1 row, such as 0, but the gamma loss"),
        ("tweedie", [0, 0, 0, 0], None, "is 0 in all 4 rows"),
        ("tweedie", [0, 1, 2, 3], [0, -1, 2, 3], "validation data's target is negative in 1 row, such as -1"),
    ],
)
def test_a_target_outside_the_domain_is_refused(loss, y, y_val, message):
    x = np.arange(4.0)[:, None]
    with pytest.raises(DisttreeError, match=message):
        GradientBoostingRegressor(loss=loss, n_iter_no_change=2).fit(x, y, X_val=x, y_val=y_val or y)


def test_rows_that_folds_only_test_are_checked_too():
    frame = claims(100).to_pandas()
    frame.loc[frame["age"].idxmax(), "cost"] = -1
    with pytest.raises(DisttreeError, match="'cost' is negative in 1 row"):
        cross_validate(GradientBoostingRegressor(1, loss="poisson"), frame, "cost", order_by="age")
