"""Permutation importance, against scikit-learn's shuffles and against their exact expectation."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError, use_engine
from tests.helpers import offsets, tables
from tests.helpers.trained import trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories
TABLE = tables.mixed_table(2000, seed=3)
FRAME = TABLE.to_pandas().assign(w=np.random.default_rng(0).random(2000) ** 2)
X = FRAME[["size", "count", "colour", "when"]]


@pytest.mark.parametrize(
    ("kind", "y", "scoring"),
    [
        ("forest", FRAME["label"], ["f1_macro", "roc_auc_ovr"]),
        ("boosted pair", FRAME["label"] == "low", ["neg_log_loss"]),
        ("boosted numbers", FRAME["amount"], ["r2"]),
    ],
    ids=["classes", "pair", "numbers"],
)
def test_it_is_scikit_learns_within_chance(kind, y, scoring):
    options = {"scoring": scoring, "sample_weight": FRAME["w"], "n_repeats": 6, "random_state": 0}
    expected = inspection.permutation_importance(trained(kind), X, y, **options)
    for name, found in trained(kind).permutation_importance(X, y, **options).items():
        error = np.hypot(found.importances_std, expected[name].importances_std) / 6**0.5
        assert np.all(np.abs(found.importances_mean - expected[name].importances_mean) <= 4 * error)
        assert found.table.index[0] == "size"
        assert found.importances_mean[0] > 10 * error[0]


def test_many_repeats_give_the_mean_over_every_pair_of_rows():
    model, rows = offsets.counting(), FRAME[:40].assign(**{offsets.OFFSET: np.linspace(-1, 1, 40)})
    found = model.permutation_importance(rows, "amount", scoring="mae", n_repeats=40, features=["colour", 0])
    assert found.baseline == model.evaluate(rows, "amount").metrics["mae"]
    pairs = rows.iloc[np.arange(40).repeat(40)]
    for name, mean in zip(["colour", "size"], found.importances_mean, strict=True):
        swapped = pairs.assign(**{name: np.tile(rows[name], 40)})
        # Forty evenly spaced draws take each of forty rows once.
        assert mean == pytest.approx(np.abs(model.predict(swapped) - pairs["amount"]).mean() - found.baseline)


def measured(data, **options):
    options |= {"scoring": ["auc", "log_loss"], "n_repeats": 2}
    found = trained("boosted classes").permutation_importance(data, "label", "w", **options)
    return np.array([each.importances for each in found.values()])


def test_no_bit_depends_on_the_order_or_the_pieces(client, tmp_path, monkeypatch):
    frame = pd.concat([FRAME[:200], FRAME[:50]], ignore_index=True)
    expected, other = measured(frame), frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert_array_equal(measured(dd.from_pandas(other.reset_index(drop=True), 3)), expected)
    assert not np.array_equal(measured(frame, random_state=1), expected)
    assert_array_equal(measured(frame, features="colour"), expected[:, [2]])
    monkeypatch.setattr("disttree.inspection.effects.permutation._CURVE_POINTS", 1)
    monkeypatch.setattr("disttree.inspection.effects.permutation._FEWEST_POINTS", 16)
    coarse = measured(frame)
    with tables.tiny_pieces(60), use_engine("threads"):
        assert_array_equal(measured(other.astype({"count": "float32"})), coarse)
    assert not np.array_equal(coarse, expected)


def test_spark(spark, tmp_path):
    FRAME[:200].to_parquet(path := tmp_path / "rows.parquet")
    frame, model = spark.read.parquet(str(path)).repartition(3), trained("boosted classes")
    assert_array_equal(measured(frame), measured(path))
    found, expected = (model.partial_dependence(each, ["when", "colour"], "w") for each in (frame, path))
    pd.testing.assert_frame_equal(found.table, expected.table, check_exact=True)


def test_the_offset_keeps_its_slot_in_the_arrays_and_is_not_in_the_table():
    model = offsets.changed(offsets.counting(), all_columns=(offsets.OFFSET, *X))
    found = model.permutation_importance(offsets.ROWS, np.arange(100.0))
    assert found.feature_names == list(model.feature_names_in_)
    assert set(found.table.index) == set(X)


def test_a_feature_that_no_split_tests_has_none():
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2
    X[:, 1] += 9 * y
    found = DecisionTreeClassifier(max_depth=1).fit(X, y).permutation_importance(X, y, n_repeats=20)
    assert_allclose(found.importances_mean, [0, 0.5, 0])
    leaf = DecisionTreeRegressor().fit(X, 0.0 * y).permutation_importance(X, y)
    assert not leaf.importances.any()
    assert "<svg" in leaf._repr_html_()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"features": ["sise"]}, "Did you mean 'size'"),
        ({"features": []}, "empty"),
        ({"features": ["size", 0]}, "twice"),
        ({"features": offsets.OFFSET}, "offset, and no feature"),
        ({"n_repeats": 0}, "from 1 to 1,000"),
        ({"random_state": 0.5}, "whole number"),
        ({"scoring": "auc"}, "for classification"),
        ({"scoring": "gamma_deviance"}, "undefined on these 100 rows: there is a target of 0 or less"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(DisttreeError, match=words):
        offsets.counting().permutation_importance(offsets.ROWS, np.arange(100.0), **options)
