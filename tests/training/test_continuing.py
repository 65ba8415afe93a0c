"""A warm start gives one longer fit on the same data, and keeps the old trees' answers on new data."""

import json
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics
from sklearn.base import clone, is_regressor

import disttree
from disttree import (
    Dataset,
    DisttreeError,
    DisttreeWarning,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    cross_validate,
)
from disttree.ensembles import state
from tests import SAVED
from tests.helpers import tables
from tests.helpers.claims import claims
from tests.helpers.command import output, refusal
from tests.helpers.faults import interrupt
from tests.helpers.golden import SAVED_CASES, golden_table

pytestmark = pytest.mark.filterwarnings(
    "ignore:Every tree drew", "ignore:.*never saw", "ignore:.*treated as one"
)
OLD, NEW = claims(400, 0).to_pandas(), claims(300, 1).to_pandas()


def sized(model, n_trees, **more):
    name = "max_iter" if hasattr(model, "max_iter") else "n_estimators"
    return model.set_params(**{name: n_trees}, **more)


def reloaded(model, folder):
    model.save(folder / "model.json")
    return disttree.load(folder / "model.json")


def outcome(model):
    return model.fingerprint_, model.model_.history


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(max_depth=3, oob_score=True, max_samples=0.6, max_categories=2),
        RandomForestClassifier(max_depth=2, class_weight="balanced_subsample"),
        GradientBoostingClassifier(subsample=0.6, max_features=2, class_weight={"low": 2}, max_bins=9),
        GradientBoostingRegressor(loss="huber", max_bins=None, init="zero"),
        GradientBoostingRegressor(learning_rate=1.0, max_depth=5, n_iter_no_change=3),
        HistGradientBoostingRegressor(learning_rate=0.7, early_stopping=True, n_iter_no_change=2),
    ],
    ids=repr,
)
def test_on_the_same_data_it_is_one_longer_fit(model, tmp_path):
    data = (tables.number_table(400), "amount") if is_regressor(model) else (tables.class_table(400), "label")
    expected, model = sized(clone(model), 8).fit(*data), sized(clone(model), 2, warm_start=True).fit(*data)
    model = reloaded(sized(model, 4).fit(*data), tmp_path)
    assert outcome(sized(model, 8, warm_start=True).fit(tables.shuffled(data[0]), data[1])) == outcome(
        expected
    )


def test_damping_carries_on():
    x = np.random.default_rng(0).normal(size=(600, 3))
    y = np.append([2, 3], x[2:, 0] > 0)
    model = GradientBoostingClassifier(5, learning_rate=0.5, warm_start=True)
    expected = clone(model).fit(x, y)
    assert expected.model_.history["damped_from_round"] < 3
    assert outcome(sized(sized(model, 3).fit(x, y), 5).fit(x, y)) == outcome(expected)


@pytest.mark.parametrize("name", ["forest", "number-forest", "boosting", "number-boosting"])
def test_a_released_model_continues(name):
    model, case = disttree.load(SAVED / f"0.2.0/{name}.model.json"), SAVED_CASES[name][0]
    data = (golden_table(), case.target, case.weight)
    expected = sized(clone(model), model.n_estimators + 2).fit(*data)
    assert (
        sized(model, model.n_estimators + 2, warm_start=True).fit(*data).fingerprint_ == expected.fingerprint_
    )


def test_on_new_data_boosting_fits_what_the_old_model_leaves():
    shared = {"max_bins": 8, "features": ["age", "region"]}
    model = GradientBoostingRegressor(4, warm_start=True, **shared).fit(OLD, "cost")
    before = model.predict(NEW)
    rest = GradientBoostingRegressor(3, init="zero", **shared).fit(NEW, (NEW["cost"] - before).to_numpy())
    model.metadata_["team"], fingerprint = "pricing", model.fingerprint_
    np.testing.assert_allclose(sized(model, 7).fit(NEW, "cost").predict(NEW), before + rest.predict(NEW))
    assert model.metadata_.items() >= {"team": "pricing", "continued_from": fingerprint, "rows": 300}.items()


def test_early_stopping_on_new_data_ignores_old_losses_and_keeps_old_trees():
    model = GradientBoostingRegressor(3, loss="poisson", n_iter_no_change=2, warm_start=True)
    model.fit(OLD, "cost", offset="log_years", X_val=OLD)
    dearer = NEW.assign(cost=NEW["cost"] * 9)
    worse = sized(deepcopy(model), 6).fit(dearer, "cost", offset="log_years", X_val=OLD)
    assert (worse.n_estimators_, len(worse.validation_score_)) == (3, 5)
    sized(model, 6).fit(dearer, "cost", offset="log_years", X_val=dearer)
    assert model.n_estimators_ == 6
    assert np.isnan(model.validation_score_).tolist() == [True] * 2 + [False] * 4
    expected = metrics.mean_poisson_deviance(dearer["cost"], model.predict(dearer))
    assert model.validation_score_[-1] == pytest.approx(expected)


def shops(seed, first, stop):
    random = np.random.default_rng(seed)
    shop = random.integers(first, stop, 500)
    names = pd.Series([f"s{each}" for each in shop]).where(random.random(500) > 0.05)
    return pd.DataFrame({"shop": names, "y": shop * 7 % 5 + random.random(500)})


@pytest.mark.parametrize("limits", [(99, 99), (4, 99), (99, 4), (4, 5)])
@pytest.mark.parametrize("is_unlisted", [False, True])
def test_every_tree_sends_every_category_where_it_did(limits, is_unlisted, tmp_path):
    model = RandomForestRegressor(2, max_categories=limits[0], warm_start=True).fit(shops(0, 0, 12), "y")
    if is_unlisted:  # as after a column of over 65,536 values
        (feature,) = model.model_.features
        model.model_ = replace(model.model_, features=(replace(feature, rare=(), unlisted_are_rare=True),))
    every = pd.DataFrame({"shop": [None, *(f"s{each}" for each in range(20))]})
    new = shops(1, 6, 18)
    old, alone = model.apply(every), RandomForestRegressor(4, max_categories=limits[1]).fit(new, "y")
    found = reloaded(sized(model, 4, max_categories=limits[1]).fit(new, "y"), tmp_path).apply(every)
    np.testing.assert_array_equal(found, np.hstack([old, alone.apply(every)[:, 2:]]))


def test_a_column_may_widen_or_gain_its_first_values(tmp_path):
    old = pa.table({"n": pa.array(range(40), pa.int8()), "late": pa.nulls(40), "y": np.arange(40.0)})
    new = pa.table({"n": np.arange(40) + 0.5, "late": ["a", "b"] * 20, "y": [0.0, 90] * 20})
    model = GradientBoostingRegressor(1, learning_rate=1.0, warm_start=True).fit(old, "y")
    model = reloaded(sized(model, 6).fit(new, "y"), tmp_path)
    assert model.score(new, "y") > 0.99
    assert sized(model, 7, warm_start=True).fit(old, "y").model_.features[0].categories == ("a", "b")


def test_out_of_bag_on_new_data_counts_only_the_new_trees():
    model = RandomForestRegressor(3, max_depth=3, oob_score=True, warm_start=True).fit(OLD, "cost")
    with pytest.warns(DisttreeWarning, match="that of the new trees alone"):
        assert np.isfinite(sized(model, 6).fit(NEW, "cost").oob_score_)


@pytest.mark.parametrize(
    ("change", "frame", "message"),
    [
        ({"n_estimators": 1}, NEW, "already has 2 rounds"),
        ({"init": "zero"}, NEW, "`init` is 'zero', but the model to continue has None"),
        ({"monotonic_cst": {"age": 1}}, NEW, "`monotonic_cst`"),
        ({}, NEW.drop(columns="age"), "has 'age' among its features, and this fit does not"),
        ({}, NEW.assign(extra=1), "This fit has 'extra' among its features"),
        ({}, NEW.assign(region=1), "'region' is int64 here, but string"),
        ({"categorical": ["w"]}, NEW, "'w' is not categorical in the model"),
        ({}, NEW.assign(cost=-1), "has the classes"),
    ],
)
def test_what_cannot_continue_is_refused_and_the_model_stays(change, frame, message):
    model = GradientBoostingClassifier(2, warm_start=True).fit(OLD.assign(cost=OLD["cost"] > 0), "cost")
    before = model.fingerprint_
    with pytest.raises(DisttreeError, match=message):
        sized(model, 3).set_params(**change).fit(frame.assign(cost=frame["cost"] > 0), "cost")
    assert model.fingerprint_ == before


def test_the_loss_and_the_offset_must_stay():
    model = GradientBoostingRegressor(1, loss="tweedie", warm_start=True).fit(OLD, "cost", offset="log_years")
    with pytest.warns(DisttreeWarning, match="gains none"):
        assert deepcopy(model).fit(OLD, "cost", offset="log_years").fingerprint_ == model.fingerprint_
    with pytest.raises(DisttreeError, match="has the offset 'log_years'"):
        sized(model, 2).fit(OLD, "cost")
    for change in ({"loss": "poisson"}, {"tweedie_power": 1.2}):
        with pytest.raises(DisttreeError, match=f"`{next(iter(change))}` is"):
            deepcopy(model).set_params(**change).fit(OLD, "cost", offset="log_years")


def test_folds_begin_afresh_and_a_dataset_continues():
    model = GradientBoostingRegressor(2, warm_start=True).fit(NEW, "cost")
    expected = sized(deepcopy(model), 4).fit(OLD, "cost").fingerprint_
    with Dataset(OLD, "cost") as data:
        assert sized(model, 4).fit(data).fingerprint_ == expected
        found, cold = (cross_validate(each, data, cv=2) for each in (model, GradientBoostingRegressor(4)))
    assert found["test_score"].tolist() == cold["test_score"].tolist()


def test_a_dataset_continues_its_own_model_without_its_files(tmp_path):
    OLD.to_parquet(path := tmp_path / "old.parquet")
    model = GradientBoostingRegressor(5, loss="poisson", n_iter_no_change=5, warm_start=True)
    expected = clone(model).fit(OLD, "cost", offset="log_years", X_val=NEW)
    with Dataset(path, "cost", offset="log_years") as data:
        path.unlink()
        for n_rounds in (1, 3, 5):
            sized(model, n_rounds).fit(data, X_val=NEW)
    assert outcome(model) == outcome(expected)


def test_a_checkpoint_resumes_only_from_the_same_model(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_WORK_FOR_A_SAVE", 0)
    first, other = (GradientBoostingRegressor(n, warm_start=True).fit(OLD, "cost") for n in (2, 3))
    expected = sized(deepcopy(first), 6).fit(NEW, "cost")
    assert interrupt(sized(first, 6, checkpoint=tmp_path), NEW, "cost", 2)
    assert outcome(first.fit(NEW, "cost")) == outcome(expected)
    assert first.report_["resumed_after_trees"] == 4
    assert "resumed_after_trees" not in sized(other, 6, checkpoint=tmp_path).fit(NEW, "cost").report_


def test_the_command_continues_with_the_models_own_settings(tmp_path):
    OLD.to_parquet(data := tmp_path / "old.parquet")
    train, model = ("train", data, "--target", "cost", "--json", "--out"), tmp_path / "m.json"
    own = ("--algorithm", "hist-boosting", "--loss", "tweedie", "--offset", "log_years", "--ignore", "w")
    own += ("--max-leaf-nodes", 5, "--validate", data)
    expected = json.loads(output(*train, model, *own, "--n-estimators", 5))
    output(*train, model, *own, "--n-estimators", 2)
    more = (*train, model, "--continue-from", model)
    found = json.loads(output(*more, "--n-estimators", 5, "--validate", data))
    assert found | {"seconds": 0} == expected | {"seconds": 0}
    assert "already has 5 rounds" in refusal(*more, "--n-estimators", 3)
    assert "is hist-boosting, not forest" in refusal(*more, "--algorithm", "forest")
    assert "Leave out --cv" in refusal(*more, "--cv", 3)
    output(*train, model, "--max-depth", 1)
    assert "is one tree" in refusal(*more)
    assert "Only boosting takes an offset" in refusal(*train, model, "--offset", "w")
