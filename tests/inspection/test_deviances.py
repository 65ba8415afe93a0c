"""The deviances and the Huber loss, against scikit-learn and SciPy."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import huber
from sklearn import metrics

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError, DisttreeWarning
from disttree.inspection.metrics import MetricSums
from disttree.inspection.scoring import scorers_for, wanted_by
from tests.helpers import tables
from tests.helpers.command import output, refusal, run
from tests.helpers.offsets import changed

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=300)
DATA = pd.DataFrame({"x": X, "y": RANDOM.gamma(2, np.exp(X)), "w": RANDOM.random(300), "side": X > 0})
COUNTS = DATA.assign(y=DATA["y"].round())


@pytest.fixture(scope="module")
def tree():
    return DecisionTreeRegressor(max_depth=3, features=["x"]).fit(DATA, "y")


def trained_for(tree, **parameters):
    return changed(tree, parameters=tree.model_.parameters | parameters)


@pytest.mark.parametrize("power", [1, 1.01, 1.5, 1.99, 2, 3])
def test_the_deviance_is_scikit_learns(tree, power):
    data = COUNTS if power < 2 else DATA
    result = tree.evaluate(data, "y", "w", by="side", tweedie_power=power)
    for rows, found in ((data, result), (data[data["side"]], result.groups[True])):
        expected = metrics.mean_tweedie_deviance(
            rows.y, tree.predict(rows), sample_weight=rows.w, power=power
        )
        assert found.metrics["tweedie_deviance"] == pytest.approx(expected, rel=1e-11)


def test_the_order_and_the_pieces_change_no_bit(tree):
    options = {"sample_weight": "w", "tweedie_power": 1.3, "huber_delta": 0.7}
    expected = tree.evaluate(DATA, **options).metrics
    losses = huber(0.7, DATA["y"] - tree.predict(DATA))
    assert expected["huber_loss"] == pytest.approx(np.average(losses, weights=DATA["w"]), rel=1e-13)
    with tables.tiny_pieces(40):
        assert (
            tree.evaluate(dd.from_pandas(DATA.sample(frac=1), 3, sort=False), **options).metrics == expected
        )


def test_a_model_has_the_deviance_that_it_was_trained_for(tree):
    usual, predicted = set(tree.evaluate(DATA).metrics), tree.predict(DATA)
    for parameters, name, power in [
        ({"criterion": "poisson"}, "poisson_deviance", 1),
        ({"loss": "gamma", "tweedie_power": 1.5}, "gamma_deviance", 2),
        ({"loss": "tweedie", "tweedie_power": 1.2}, "tweedie_deviance", 1.2),
    ]:
        found = trained_for(tree, **parameters).evaluate(DATA).metrics
        assert set(found) - usual == {name}
        assert found[name] == pytest.approx(metrics.mean_tweedie_deviance(DATA["y"], predicted, power=power))


@pytest.mark.parametrize("name", ["neg_mean_poisson_deviance", "neg_mean_gamma_deviance"])
def test_scikit_learns_scorers(tree, name):
    scorers = scorers_for(name, False)
    sums = MetricSums.of_numbers(DATA.y.values, tree.predict(DATA), np.ones(300), wanted=wanted_by(scorers))
    assert scorers["score"](sums) == pytest.approx(metrics.get_scorer(name)(tree, DATA[["x"]], DATA["y"]))


def test_rows_outside_the_domain_give_a_reason_and_no_number(tree):
    data = DATA.assign(y=np.where(np.arange(300) == X.argmax(), 0.0, DATA["y"]))
    with pytest.warns(DisttreeWarning, match="gamma_deviance is undefined: there is a target of 0 or less"):
        result = trained_for(tree, loss="gamma").evaluate(data, by="side")
    assert result.undefined == {"gamma_deviance": "a target of 0 or less in 1 row"}
    assert result.by["gamma_deviance"].isna().tolist() == [False, True]
    assert "a target of 0 or less" in result.to_html()
    for truth, predicted, why in [
        (-1, 1, "negative"),
        (1, 0, "prediction of 0"),
        (1e150, 1e-300, "no float"),
    ]:
        arrays = np.array([[truth], [predicted], [1]], float)
        sums = MetricSums.of_numbers(*arrays, wanted=["tweedie_deviance"], power=1.99)
        with pytest.warns(DisttreeWarning, match=why):
            assert np.isnan(scorers_for("tweedie_deviance", False)["score"](sums))


def test_the_command(tree, tmp_path):
    tree.save(model := tmp_path / "model.json")
    COUNTS.to_parquet(data := tmp_path / "data.parquet")
    flags = ["--tweedie-power", 1.2, "--huber-delta", 2, "--require", "poisson_deviance<9,huber_loss<9"]
    found = json.loads(output("evaluate", model, data, *flags, "--json"))
    assert tree.evaluate(COUNTS, tweedie_power=1.2, huber_delta=2).metrics.items() <= found.items()
    assert (found["tweedie_power"], found["huber_delta"]) == (1.2, 2)
    assert found["poisson_deviance"] == pytest.approx(
        metrics.mean_poisson_deviance(COUNTS.y, tree.predict(DATA))
    )
    failed = run("evaluate", model, data, "--require", "gamma_deviance<9")
    assert failed.code == 3
    assert "undefined: there is a target of 0 or less" in failed.out
    assert "1 (Poisson) or more" in refusal("evaluate", model, data, "--tweedie-power", 0.5)
    assert "positive number" in refusal("evaluate", model, data, "--huber-delta", 0)
    with pytest.raises(DisttreeError, match="predicts classes"):
        DecisionTreeClassifier().fit(DATA, "side").evaluate(DATA, tweedie_power=1)


def test_a_poisson_tree_gives_its_spread_in_the_targets_unit():
    counts = np.random.default_rng(1).poisson(np.where(X > 0, 400, 25))
    fitted = DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(X[:, None], counts)
    spreads = fitted.to_rules().sort_values("prediction")["spread"]
    assert spreads.tolist() == pytest.approx([counts[X <= 0].std(), counts[X > 0].std()], rel=0.03)
    assert "approximate standard deviation" in fitted.to_html()
    assert "poisson_deviance" in fitted.evaluate(X[:, None], counts).metrics
