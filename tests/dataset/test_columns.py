"""Columns that are left out, that share a name, or that stand in for another type."""

from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import disttree
from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DisttreeError,
    DisttreeWarning,
    GradientBoostingClassifier,
    ID3Classifier,
    RandomForestClassifier,
)
from disttree._io.progress import silent
from disttree.inspection.drift import compare
from disttree.sources import open_source

CLASSIFIERS = [
    DecisionTreeClassifier(),
    ID3Classifier(),
    C45Classifier(),
    RandomForestClassifier(n_estimators=3, max_features=None, random_state=0),
    GradientBoostingClassifier(n_estimators=3, learning_rate=1.0),
]
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
Y = np.tile([0, 1, 1, 0], 10)


def lazy(frame, n_partitions=3):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(frame, n_partitions, sort=False)


# Booleans, and 0 and 1


@each_classifier
def test_booleans_and_their_numbers_predict_alike(model):
    flags = pa.array([True, False, None, False] * 10)
    y = ["on", "off", "unknown", "off"] * 10
    numbers = [flags.cast(each) for each in (pa.int64(), pa.uint8(), pa.float32())]
    numbers.append(numbers[0].cast(pa.decimal128(22, 2)))
    for trained, others in ((flags, numbers), (numbers[0], [flags]), (numbers[2], [flags])):
        model.fit(pa.table({"x": trained}), y)
        expected, shap = (
            model.predict_proba(pa.table({"x": trained})),
            model.explain(pa.table({"x": trained})),
        )
        assert model.predict(pa.table({"x": trained}))[:2].tolist() == ["on", "off"]
        for given in others:
            assert model.predict_proba(pa.table({"x": given})).tolist() == expected.tolist()
            assert model.explain(pa.table({"x": given})).equals(shap)


def test_booleans_and_their_numbers_in_other_inputs():
    flags, numbers = pd.DataFrame({"x": Y == 1}), pd.DataFrame({"x": Y})
    for trained, given, categorical in (
        (flags, numbers, None),
        (numbers, flags, None),
        (numbers, flags, ["x"]),
    ):
        model = DecisionTreeClassifier(categorical=categorical).fit(trained, Y)
        for data in (given.to_numpy(), pl.from_pandas(given), given.astype("category"), lazy(given)):
            assert np.asarray(model.predict(data)).tolist() == Y.tolist()
        for row in (0, 1):
            assert model.decision_path(given[row : row + 1])["prediction"].iloc[-1] == Y[row]


@pytest.mark.parametrize(("trained", "given"), [(bool, int), (int, bool)])
def test_booleans_and_their_numbers_in_csv_files_and_folder_names(trained, given, tmp_path):
    frame = pd.DataFrame({"x": Y, "y": Y})
    model = DecisionTreeClassifier().fit(frame.astype(trained), "y")
    frame.astype(given).to_csv(tmp_path / "rows.csv", index=False)
    frame.astype(given).to_parquet(tmp_path / "folders", partition_cols=["x"], index=False)
    assert model.score(tmp_path / "rows.csv", "y") == model.score(tmp_path / "folders", "y") == 1


@pytest.mark.parametrize("other", [2, -1, 0.5])
def test_other_numbers_are_not_booleans(other):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": Y == 1}), Y == 1)
    with pytest.raises(DisttreeError, match=f"Column 'x' holds the number {other}.*only 0 and 1"):
        model.predict(pd.DataFrame({"x": [0, other, 1]}))
    with pytest.raises(DisttreeError, match=f"The target holds the number {other}"):
        model.score(pd.DataFrame({"x": [0, 1]}), [0, other])


@pytest.mark.parametrize("categorical", [None, ["age"]])
def test_booleans_are_not_other_numbers(categorical):
    model = DecisionTreeClassifier(categorical=categorical).fit(pd.DataFrame({"age": [20, 60]}), [1, 2])
    with pytest.raises(DisttreeError, match="'age' is bool here, but the model was trained on int64"):
        model.predict(pd.DataFrame({"age": [True]}))
    with pytest.raises(DisttreeError, match="The target is boolean here"):
        model.score(pd.DataFrame({"age": [20]}), [True])


@pytest.mark.parametrize(("trained", "given"), [(bool, int), (bool, float), (int, bool), (float, bool)])
def test_a_target_and_validation_data_may_swap_booleans_and_numbers(trained, given):
    X, truth = pd.DataFrame({"x": Y}), np.append(1 - Y[:10], Y[10:])
    model = DecisionTreeClassifier().fit(X, Y.astype(trained))
    assert model.score(X, truth.astype(given)) == 0.75
    booster = GradientBoostingClassifier(n_estimators=3, n_iter_no_change=5)
    curves = [
        booster.fit(
            X.astype(trained), Y.astype(trained), X_val=X.astype(each), y_val=truth.astype(each)
        ).model_.history["validation_loss"]
        for each in (trained, given)
    ]
    assert curves[0] == curves[1]


def test_a_check_against_a_model_agrees_with_predict_on_booleans():
    trained = pd.DataFrame({"flag": [True, False] * 2, "wrong": [True, False] * 2, "age": [20, 20, 60, 60]})
    model = DecisionTreeClassifier().fit(trained, [0, 1, 2, 3]).model_
    given = pd.DataFrame({"flag": [0, 1], "wrong": [0, 7], "age": [True, False]})
    found = compare(model, open_source(given), 1, silent).columns
    assert [each.status for each in found] == ["ok", "changed type", "changed type"]


# Cells that Arrow cannot hold


@pytest.mark.parametrize(
    "cell",
    [
        np.eye(2),
        [1, "a"],
        (1.5, [2]),
        {"a": 1, 2: "b"},
        {1, "a"},
        object(),
        scipy.sparse.eye(2, format="csr"),
    ],
    ids=lambda cell: type(cell).__name__,
)
def test_a_column_of_objects_is_left_out(cell):
    odd = np.empty(len(Y), object)
    odd.fill(cell)
    odd[:20] = None
    frame = pd.DataFrame({"odd": odd, "x": Y, "y": Y})
    expected = DecisionTreeClassifier().fit(frame[["x", "y"]], "y").fingerprint_
    for data in (frame, lazy(frame)):
        with pytest.warns(DisttreeWarning, match="'odd' is left out: a tree cannot test its type, object"):
            assert DecisionTreeClassifier().fit(data, "y").fingerprint_ == expected
    with pytest.warns(DisttreeWarning, match="'x0' is left out"):
        assert DecisionTreeClassifier().fit(frame[["odd", "x"]].to_numpy(), Y).get_n_leaves() == 2


def test_objects_are_an_error_where_they_cannot_be_left_out():
    frame = pd.DataFrame({"x": [1, 2], "y": [[1, "a"], [2, "b"]]})
    with pytest.raises(DisttreeError, match="The target 'y' is object"):
        DecisionTreeClassifier().fit(frame, "y")
    with pytest.raises(DisttreeError, match="'y' is object here"):
        DecisionTreeClassifier().fit(pd.DataFrame({"y": [1, 2]}), [0, 1]).predict(frame)
    with pytest.raises(DisttreeError, match="Cannot read column 'x'"):  # one stray cell among numbers
        DecisionTreeClassifier().fit(pd.DataFrame({"x": [1.5, [2]]}), [0, 1])


@pytest.mark.parametrize("low", [-5, 2**63, -(2**100), 2**127 - 2])
def test_integers_of_128_bits_are_numbers(low, tmp_path):
    values, y = [low, low + 1, None], ["low", "high", "none"]
    wide = pl.DataFrame({"x": pl.Series(values, dtype=pl.Int128)})
    DecisionTreeClassifier().fit(wide, y).save(tmp_path / "model.json")
    model = disttree.load(tmp_path / "model.json")
    assert model.predict(wide).tolist() == y
    assert model.predict(pd.DataFrame({"x": pd.Series(values, dtype=object)})).tolist() == y
    exact = pa.array([value and Decimal(value) for value in values], pa.decimal256(40, 0))
    assert model.fingerprint_ == DecisionTreeClassifier().fit(pa.table({"x": exact}), y).fingerprint_


def test_integers_of_128_bits_as_a_target_and_in_lists():
    frame = pl.DataFrame({"x": [1, 2], "odd": pl.Series([[1], [2]], dtype=pl.List(pl.Int128))})
    with pytest.warns(DisttreeWarning, match="'odd' is left out"):
        model = DecisionTreeClassifier().fit(frame, pl.Series([7, 9], dtype=pl.Int128))
    assert model.predict(frame).tolist() == [7, 9]


# Names


@pytest.mark.parametrize("levels", [["customer"], ["customer", "day"]])
def test_a_named_index_is_no_feature_and_says_so(levels):
    frame = pd.DataFrame({"customer": Y * 7, "day": 3, "x": Y, "y": Y}).set_index(levels)[["x", "y"]]
    expected = DecisionTreeClassifier().fit(frame.reset_index(drop=True), "y").fingerprint_
    for data in (frame, lazy(frame)) if len(levels) == 1 else [frame]:  # Dask has no MultiIndex
        with pytest.warns(DisttreeWarning, match=r"index, 'customer'.*not a feature.*reset_index\(\)"):
            assert DecisionTreeClassifier().fit(data, "y").fingerprint_ == expected
        assert DecisionTreeClassifier(features=["x"]).fit(data, "y").score(data, "y") == 1
    with pytest.warns(DisttreeWarning, match=f"({'|'.join(levels)}). is a feature.*pandas index"):
        model = DecisionTreeClassifier().fit(pa.Table.from_pandas(frame), "y")
    with pytest.raises(DisttreeError, match=r"'customer' .* is the dataframe's index.*reset_index"):
        model.predict(frame)


def test_an_index_that_is_also_a_column_needs_no_warning():
    frame = pd.DataFrame({"x": Y, "y": Y}).set_index("x", drop=False)
    assert DecisionTreeClassifier().fit(frame, "y").feature_names_in_.tolist() == ["x"]


@pytest.mark.parametrize("form", ["pandas", "arrow", "dask"])
def test_columns_may_share_a_name_until_one_is_used(form):
    names, columns = ["n", "x", "n", "y"], [Y * 0, Y * 2, 1 - Y, Y]
    frame = pd.DataFrame(np.column_stack(columns), columns=names)
    data = {"pandas": frame, "arrow": pa.table(columns, names), "dask": lazy(frame)}[form]
    model = DecisionTreeClassifier(features=["x"]).fit(data, "y")
    assert np.asarray(model.predict(data)).tolist() == Y.tolist()
    assert model.score(data, "y") == 1
    uses_it = DecisionTreeClassifier().fit(pd.DataFrame({"n": Y}), Y)
    for job in (
        lambda: DecisionTreeClassifier().fit(data, "y"),
        lambda: DecisionTreeClassifier(features=["x", "n"]).fit(data, "y"),
        lambda: model.score(data, "n"),
        lambda: model.score(data, "y", "n"),
        lambda: uses_it.predict(data),
    ):
        with pytest.raises(DisttreeError, match="more than one column is called 'n'"):
            job()
