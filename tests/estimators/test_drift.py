"""`drift` against the formula, and where the formula alone would mislead."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, drift
from disttree._native.tuning import tuned
from disttree.inspection.stability import categorical_psi
from disttree.model.distributions import Distribution
from tests import SAVED
from tests.helpers import tables
from tests.helpers.golden import golden_table
from tests.helpers.nested import NESTED
from tests.helpers.sales import in_cents, rows_in, sales, textbook_psi

(X, AMOUNT), (NEW, _) = sales(), sales(seed=1)


@pytest.fixture(scope="module")
def model():
    return DecisionTreeClassifier(max_depth=4).fit(X, AMOUNT > 0)


def of_one_column(trained, new, **parameters):
    y = np.arange(len(trained)) % 2
    fitted = DecisionTreeClassifier(max_depth=1, category_penalty=0, features=["x"], **parameters)
    return drift(fitted.fit(pa.table({"x": trained}), y), pa.table({"x": new})).loc["x"]


def test_it_is_the_textbook_index(model):
    new = NEW.assign(
        age=(NEW["age"] + 4).clip(X["age"].min(), X["age"].max()).mask(NEW.index < 800),
        shop=NEW["shop"].mask(NEW.index < 400, "west"),
    )
    table = drift(model, new)
    deciles = np.nanquantile(X["age"], np.linspace(0, 1, 11))
    expected = textbook_psi(rows_in(deciles, X["age"]), rows_in(deciles, new["age"]))
    assert table.loc["age", "psi"] == pytest.approx(expected, rel=0.02)
    shops = [[(each["shop"] == shop).sum() for shop in new["shop"].unique()] for each in (X, new)]
    assert table.loc["shop", "psi"] == pytest.approx(textbook_psi(*shops), rel=0.04)
    assert table.index[:2].tolist() == ["shop", "age"]
    assert table["missing_share"].to_dict() == new.isna().mean().to_dict()
    assert table["trained_missing_share"].to_dict() == X.isna().mean().to_dict()
    assert table["unseen_share"].to_dict() == {"shop": 0.1, "age": 0, "price": 0, "items": 0}
    assert table["importance"][model.feature_names_in_].tolist() == model.feature_importances_.tolist()
    assert table.attrs["rows"] == len(new)


def test_the_drift_of_predictions_is_the_index_of_their_shares():
    stump = DecisionTreeClassifier(max_depth=1).fit(X, AMOUNT > 0)
    new = NEW.assign(price=1.5 * NEW["price"], shop=NEW["shop"].mask(NEW.index < 900, "east"))
    counts = [np.unique(stump.predict_proba(each)[:, 1], return_counts=True)[1] for each in (X, new)]
    assert drift(stump, new).attrs["prediction_psi"] == pytest.approx(textbook_psi(*counts))


def test_several_classes_go_by_the_predicted_one():
    booster = disttree.GradientBoostingClassifier(n_estimators=4).fit(X, np.digitize(AMOUNT, [-0.5, 0.5]))
    new = NEW.assign(price=1.5 * NEW["price"])
    counts = [np.bincount(booster.predict(each)) for each in (X, new)]
    assert drift(booster, new).attrs["prediction_psi"] == pytest.approx(textbook_psi(*counts))


def test_cents_are_noticed_and_another_day_is_not(model):
    assert drift(model, NEW)["psi"].max() < 0.02
    table = drift(model, in_cents(NEW))
    assert table.index[table["psi"] > 0.2].tolist() == ["price"]
    assert table.loc["price", "out_of_range_share"] == (100 * NEW["price"] > X["price"].max()).mean()
    assert table.attrs["prediction_psi"] > 0.2


@pytest.mark.parametrize("cut", [0, 2])
def test_a_deep_forest_does_not_take_new_rows_for_drift(cut):
    forest = disttree.RandomForestClassifier(20).fit(X[:1500], AMOUNT[:1500] > cut)
    assert drift(forest, NEW).attrs["prediction_psi"] < 0.05
    with tuned(partition_rows=700):
        assert_same(drift(forest, NEW[::-1]), drift(forest, NEW))
    assert drift(forest, in_cents(NEW)).attrs["prediction_psi"] > 0.2


RANDOM = np.random.default_rng(0)
PRICES = RANDOM.lognormal(3, 1, 3000).round(2)
MOSTLY_FREE = PRICES * (RANDOM.random(3000) < 0.05)
DAYS = np.datetime64("2025-01-01T00", "us") + np.arange(3000) * np.timedelta64(1, "h")
MOVES = {
    "from cents": (100 * PRICES, PRICES),
    "mostly zero": (MOSTLY_FREE, 100 * MOSTLY_FREE),
    "a higher cap": (np.minimum(PRICES, 20), np.where(PRICES > 20, 2000, PRICES)),
    "a code for missing": (MOSTLY_FREE, np.where(MOSTLY_FREE, MOSTLY_FREE, -1)),
    "a constant rises": ([7] * 500, [8] * 500),
    "a constant falls": ([7.0] * 500, [np.nextafter(7, 0)] * 500),
    "was empty": ([None] * 500, ["a"] * 500),
    "is empty": (PRICES, [None] * 500),
    "is empty text": (["a", "b"] * 250, pa.nulls(500, pa.float64())),
    "time": (DAYS, DAYS + np.timedelta64(200, "D")),
    "decimals": (pa.array([Decimal(n) / 100 for n in range(600)], pa.decimal128(24, 2)), np.arange(600)),
    "infinite": (PRICES, np.where(PRICES > 40, np.inf, PRICES)),
}


@pytest.mark.parametrize(("trained", "new"), MOVES.values(), ids=list(MOVES))
def test_a_move_is_noticed(trained, new):
    assert 0.2 < of_one_column(trained, new)["psi"] < 20
    assert of_one_column(trained, trained)["psi"] == 0


@pytest.mark.parametrize("stored_as", [np.float32, np.float64])
def test_another_width_of_float_is_no_drift(stored_as):
    rates = np.array([0.1, 0.2, 0.7] * 200)
    other = np.float32 if stored_as is np.float64 else np.float64
    assert of_one_column(rates.astype(stored_as), rates.astype(other))["psi"] == 0


@pytest.mark.filterwarnings("ignore:.*most frequent are treated")
@pytest.mark.parametrize(("n_kinds", "usual"), [(600, 0.1), (2500, 0.15)])  # past 1,024, luck picks the rare
def test_many_categories_are_no_drift_until_one_surges(n_kinds, usual):
    trained, new = np.random.default_rng(0).integers(n_kinds, size=(2, 3000)).astype(str)
    same = of_one_column(trained, new)
    assert same["psi"] < usual
    assert same["trained_unseen_share"] == (np.unique(trained, return_counts=True)[1] == 1).sum() / 3000
    assert same["unseen_share"] == (~np.isin(new, trained)).mean()
    for surging in (min(trained), "new"):
        assert of_one_column(trained, np.where(np.arange(3000) < 1000, surging, new))["psi"] > 0.2


def test_many_categories_have_their_own_bins_if_the_rows_allow():
    trained, new = np.random.default_rng(0).integers(1000, size=(2, 100_000))
    assert of_one_column(trained, new, categorical=["x"])["psi"] < 0.05
    counts = [np.bincount(each, minlength=1000) for each in (trained, new // 2 * 2)]  # every other is gone
    found = of_one_column(trained, new // 2 * 2, categorical=["x"])["psi"]
    assert found == pytest.approx(textbook_psi(*counts))


def test_the_loss_of_categories_that_were_each_tiny_shows():
    trained = Distribution((0, *[500] * 20_000))
    assert categorical_psi(trained, np.array([0, *[500] * 20_000, 0])) == 0
    found = categorical_psi(trained, np.array([0, *[1000, 0] * 10_000, 0]))
    assert found == pytest.approx((np.log(2) + 0.75 * np.log(4)) / 2)


def test_small_batches_raise_few_false_alarms_and_still_show_cents(model):
    assert max(drift(model, NEW[at : at + 100])["psi"].max() for at in range(0, 2000, 100)) < 0.2
    with pytest.warns(DisttreeWarning, match="only 10 rows"):
        assert drift(model, in_cents(NEW[:10])).loc["price", "psi"] > 1


@pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")
@settings(max_examples=20)
@given(table=tables.labelled_tables())
def test_the_training_rows_of_any_type_have_not_drifted(table):
    for max_bins in (3, None):
        found = drift(DecisionTreeClassifier(max_bins=max_bins).fit(table, "y", "w"), table)
        assert (found["psi"].max(), found["out_of_range_share"].max(), found.attrs["prediction_psi"]) == (
            0,
        ) * 3


def assert_same(table, other):
    pd.testing.assert_frame_equal(table, other, check_exact=True)
    assert table.attrs == other.attrs


def test_files_and_dask_agree(model, client, tmp_path):
    new = in_cents(NEW).assign(shop=NEW["shop"].replace("south", "west"))
    parts = tables.write_parts(pa.table(new[::-1].reset_index(drop=True)), tmp_path / "new", 3)
    for each in (parts, dd.from_pandas(new, 3)):
        assert_same(drift(model, each), drift(model, new))


def test_spark_agrees(model, spark, tmp_path):
    in_cents(NEW).to_parquet(path := str(tmp_path / "new.parquet"))
    assert_same(drift(model, spark.read.parquet(path)), drift(model, path))


def test_arrays_go_by_position():
    numbers = X[["price", "age"]].to_numpy()
    tree = DecisionTreeClassifier(max_depth=2).fit(numbers, AMOUNT > 0)
    assert (drift(tree, numbers * [1, 12])["psi"] > 0.2).to_dict() == {"x1": True, "x0": False}


@pytest.mark.filterwarnings("ignore:With only")
def test_features_can_be_left_out(model):
    assert set(drift(model, NEW.assign(id=1), ignore=["price", "id"]).index) == {"age", "items", "shop"}
    with pytest.warns(DisttreeWarning, match="no column 'prize' to ignore"):
        assert "price" in drift(model, NEW, ignore="prize").index
    nested = DecisionTreeClassifier(max_depth=2).fit(NESTED, "y")
    left = drift(nested, NESTED, ignore=["embedding"]).index
    assert set(nested.feature_names_in_) - set(left) == {f"embedding[{at}]" for at in range(3)}


def test_what_cannot_be_measured_is_refused(model):
    for arguments, words in [
        ((model, NEW[:0]), "no rows"),
        ((model, NEW.drop(columns="age")), "no column 'age'"),
        ((model, NEW.assign(age="old")), r"'age' \(changed type\)"),
        ((SAVED / "0.2.0/tree.model.json", golden_table()), "does not hold its training distributions"),
        ((DecisionTreeClassifier(), NEW), "not fitted"),
        ((NEW, model), "`model` is a DataFrame"),
    ]:
        with pytest.raises(DisttreeError, match=words):
            drift(*arguments)
