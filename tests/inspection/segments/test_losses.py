"""Each segment's mean loss is scikit-learn's metric on its rows."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

import disttree
from disttree import DisttreeError, DisttreeWarning, error_tree
from tests.helpers.planted import MODEL_FEATURES, columns_for, sales

EARLIER, LATER = sales(600), sales(600, seed=1)


def tree_of(kind=disttree.DecisionTreeRegressor, target="amount", **parameters):
    return kind(**{"max_depth": 3, "features": MODEL_FEATURES} | parameters).fit(EARLIER, target)


def boosted(**parameters):
    return tree_of(disttree.GradientBoostingRegressor, n_estimators=2, **parameters)


def assert_means(tree, data, metric, truth, answers):
    nodes, table = tree.apply(data), tree.segments_
    assert len(table) > 2
    expected = [metric(truth[nodes == node], answers[nodes == node]) for node in table["node"]]
    np.testing.assert_allclose(table["mean"], expected, rtol=1e-9, atol=1e-12)


def huber(truth, predicted):
    size = abs(truth - predicted)
    return np.where(size < 0.7, size**2 / 2, 0.7 * (size - 0.35)).mean()


@pytest.mark.parametrize(
    ("make", "asked", "name", "metric"),
    [
        (partial(tree_of, criterion="mae"), {}, "absolute_error", metrics.mean_absolute_error),
        (partial(tree_of, criterion="poisson"), {}, "poisson_deviance", metrics.mean_poisson_deviance),
        (partial(boosted, loss="huber"), {}, "absolute_error", metrics.mean_absolute_error),
        (partial(boosted, loss="gamma"), {}, "gamma_deviance", metrics.mean_gamma_deviance),
        (
            partial(boosted, loss="quantile", alpha=0.8),
            {},
            "pinball_loss",
            partial(metrics.mean_pinball_loss, alpha=0.8),
        ),
        (
            partial(boosted, loss="tweedie", tweedie_power=1.2),
            {},
            "tweedie_deviance",
            partial(metrics.mean_tweedie_deviance, power=1.2),
        ),
        (partial(boosted, loss="gamma"), {"loss": "mse"}, "squared_error", metrics.mean_squared_error),
        (tree_of, {"quantile": 0.1}, "pinball_loss", partial(metrics.mean_pinball_loss, alpha=0.1)),
        (tree_of, {"huber_delta": 0.7}, "huber_loss", huber),
    ],
)
def test_a_regressor_is_judged_by_its_own_loss_or_by_that_asked_for(make, asked, name, metric):
    model, data = make(), columns_for(LATER, "amount")
    tree = error_tree(model, data, **asked)
    assert tree.report_["measure"] == name
    assert_means(tree, data, metric, data["amount"], model.predict(data))


def test_each_row_keeps_its_offset_and_one_without_a_weight_needs_none():
    model = disttree.GradientBoostingRegressor(loss="poisson", n_estimators=2, features=MODEL_FEATURES)
    model.fit(EARLIER.assign(exposure=EARLIER["hour"] / 20), "visits", offset="exposure")
    data = columns_for(LATER, "visits").assign(exposure=LATER["hour"] / 20)
    holed = data.assign(exposure=data["exposure"].mask(data.index < 9))
    tree, data = error_tree(model, holed, sample_weight=1.0 * (data.index >= 9)), data[9:]
    assert_means(tree, data, metrics.mean_poisson_deviance, data["visits"], model.predict(data))


@pytest.mark.parametrize("kind", [disttree.DecisionTreeClassifier, disttree.C45Classifier])
def test_a_classifier_has_three_losses(kind):
    model, data = tree_of(kind, "band", max_depth=8), columns_for(LATER, "band")
    shares, truth, classes = model.predict_proba(data), data["band"], model.classes_
    is_true = truth.to_numpy()[:, None] == classes
    tree = error_tree(model, data)
    assert_means(tree, data, partial(metrics.log_loss, labels=classes), truth, shares)
    assert tree.report_["zero_probability_rows"] == (shares[is_true] == 0).sum() > 0
    assert tree.report_["overall"] == pytest.approx(
        {"mean": model.evaluate(data).metrics["log_loss"], "error_rate": 1 - model.score(data, "band")}
    )
    brier = error_tree(model, data, loss="brier")
    assert_means(brier, data, lambda a, b: ((a - b) ** 2).sum(axis=1).mean(), is_true, shares)
    wrong = error_tree(model, data, loss="error")
    assert_means(wrong, data, metrics.zero_one_loss, truth, model.predict(data))


def test_of_two_classes_the_segments_show_the_positive_one():
    model = disttree.RandomForestClassifier(n_estimators=3, max_depth=3)
    model.fit(EARLIER[MODEL_FEATURES], EARLIER["amount"] > 12)
    data, truth = LATER[MODEL_FEATURES], LATER["amount"] > 12
    tree = error_tree(model, data, truth)
    worst = tree.segments_.iloc[0]
    inside = tree.apply(data) == worst["node"]
    assert worst["mean_target"] == pytest.approx(truth[inside].mean())
    assert worst["mean_prediction"] == pytest.approx(model.predict_proba(data)[inside, 1].mean())


def test_a_class_that_the_model_lacks_is_an_error_with_a_warning():
    data = columns_for(LATER, "band").assign(band=LATER["band"].mask(LATER["shop"] == "east", "Top"))
    n_rows = (data["shop"] == "east").sum()
    with pytest.warns(DisttreeWarning, match=f"In {n_rows} rows, the target 'band' is none of the model's"):
        worst = error_tree(tree_of(disttree.DecisionTreeClassifier, "band"), data).segments_.iloc[0]
    assert worst[["rule", "rows", "error_rate"]].tolist() == ["shop is east", n_rows, 1]
    assert worst["mean"] == pytest.approx(-np.log(np.finfo(float).eps))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"loss": "log_loss"}, "that of a regressor must be one of"),
        ({"loss": "huber"}, "needs a Huber delta"),
        ({"loss": "mae", "quantile": 0.5}, "A quantile is for pinball_loss"),
        ({"quantile": 2}, "from 0 to 1"),
        ({"loss": "gamma", "y": "visits"}, "gamma_deviance is undefined: a row has a target of 0 or less"),
    ],
)
def test_a_loss_that_does_not_suit_is_refused(asked, message):
    with pytest.raises(DisttreeError, match=message):
        error_tree(tree_of(), LATER, **asked)
