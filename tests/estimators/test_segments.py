"""Error and difference trees: a planted segment is found, from any input and on any engine."""

import pickle

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.tree

import disttree
from disttree import DecisionTreeRegressor, DisttreeError, DisttreeWarning, difference_tree, error_tree
from tests.helpers import tables
from tests.helpers.planted import MODEL_FEATURES, broken_sales, columns_for, is_planted, sales

EARLIER, LATER = columns_for(sales(), "amount"), columns_for(broken_sales(), "amount")
X = LATER.drop(columns="amount")


@pytest.fixture(scope="module")
def model():
    return DecisionTreeRegressor(max_depth=5, features=MODEL_FEATURES).fit(EARLIER, "amount")


@pytest.fixture(scope="module")
def retrained():
    return DecisionTreeRegressor(max_depth=7).fit(LATER, "amount")


@pytest.fixture(scope="module")
def errors(model):
    return error_tree(model, LATER)


@pytest.fixture(scope="module")
def changes(model, retrained):
    return difference_tree(model, retrained, LATER)


def assert_same(tree, expected):
    assert tree.fingerprint_ == expected.fingerprint_
    pd.testing.assert_frame_equal(tree.segments_, expected.segments_, check_exact=True)


def test_the_worst_segment_is_the_planted_one_in_columns_that_the_model_lacks(model):
    tree = error_tree(model, LATER, max_depth=2)
    worst, planted = tree.segments_.iloc[0], is_planted(LATER)
    predicted = model.predict(LATER)
    losses = (LATER["amount"] - predicted) ** 2
    assert sorted(worst["rule"].split(" and ")) == ["hour > 17.5", "shop is west"]
    assert ((tree.apply(LATER) == worst["node"]) == planted).all()
    assert worst.drop(["node", "rule"]).to_dict() == pytest.approx(
        {
            "rows": planted.sum(),
            "share": planted.mean(),
            "mean": losses[planted].mean(),
            "overall": losses.mean(),
            "ratio": losses[planted].mean() / losses.mean(),
            "share_of_total": losses[planted].sum() / losses.sum(),
            "mean_target": LATER["amount"][planted].mean(),
            "mean_prediction": predicted[planted].mean(),
        }
    )
    assert tree.segments_["mean"].is_monotonic_decreasing
    assert list(tree.feature_names_in_) == list(X.columns)


def test_a_fall_is_listed_before_a_smaller_rise():
    flat = DecisionTreeRegressor().fit(X, np.zeros(len(X)))
    moved = DecisionTreeRegressor().fit(X, np.where(is_planted(X), -5.0, 1.0 * (X["shop"] == "east")))
    table = difference_tree(flat, moved, X).segments_
    assert table["mean"][:2].tolist() == [-5, 1]
    assert table["rows"][:2].tolist() == [is_planted(X).sum(), (X["shop"] == "east").sum()]
    assert "ratio" not in table


def test_the_trees_are_those_of_scikit_learn(model, retrained):
    weight, numeric = np.random.default_rng(0).uniform(0.1, 3, len(X)), ["size", "age", "hour"]
    before = model.predict(LATER)
    for tree, target in [
        (error_tree(model, LATER, None, weight, features=numeric), (LATER["amount"] - before) ** 2),
        (difference_tree(model, retrained, X, weight, features=numeric), retrained.predict(X) - before),
    ]:
        theirs = sklearn.tree.DecisionTreeRegressor(max_depth=3, min_samples_leaf=0.01, random_state=0)
        theirs.fit(X[numeric], target, weight)
        assert tree.get_n_leaves() == theirs.get_n_leaves() > 4
        np.testing.assert_allclose(tree.predict(X), theirs.predict(X[numeric]), rtol=1e-9)
        worst = tree.segments_.iloc[0]
        inside = tree.apply(X) == worst["node"]
        assert worst["share"] == pytest.approx(weight[inside].sum() / weight.sum())
        mean_before = worst.get("mean_prediction", worst.get("mean_old"))
        assert mean_before == pytest.approx(np.average(before[inside], weights=weight[inside]))


def test_any_input_and_partitioning_gives_the_same(model, retrained, errors, changes, tmp_path):
    table = tables.shuffled(pa.Table.from_pandas(LATER))
    LATER.to_csv(tmp_path / "later.csv", index=False)
    LATER.to_parquet(tmp_path / "hive", partition_cols=["shop"], index=False)
    inputs = [
        lambda: tables.write_parts(table, tmp_path / "parts", [0, 1, 700]),
        lambda: tmp_path / "later.csv",
        lambda: tmp_path / "hive",
        table.to_reader,
        lambda: dd.from_pandas(LATER, npartitions=3),
    ]
    for make in inputs:
        assert_same(error_tree(model, make()), errors)
        assert_same(difference_tree(model, retrained, make()), changes)
    with tables.tiny_pieces(200):
        assert_same(error_tree(model, table, memory_limit="1MB"), errors)


def test_a_dask_cluster_gives_the_same(model, retrained, errors, changes, client, tmp_path):
    lazy = dd.from_pandas(LATER, npartitions=3)
    assert_same(error_tree(model, lazy.drop(columns="amount"), lazy["amount"]), errors)
    parts = tables.write_parts(pa.Table.from_pandas(LATER), tmp_path, 3)
    assert_same(difference_tree(model, retrained, parts), changes)


def test_spark_gives_the_same(model, spark):
    expected = error_tree(model, LATER, max_depth=1)
    assert_same(error_tree(model, spark.createDataFrame(LATER).repartition(2), max_depth=1), expected)


def test_the_target_is_never_tested(model, retrained, errors, changes):
    for y in (LATER["amount"], LATER["amount"].to_numpy()):
        assert_same(error_tree(model, LATER, y), errors)
    assert_same(error_tree(model, LATER.assign(paid=LATER["amount"]), "paid"), errors)
    assert_same(difference_tree(model, retrained, X), changes)
    with pytest.raises(DisttreeError, match="holds the target, 'amount'"):
        difference_tree(model, retrained, LATER, features=["amount", "hour"])


def test_columns_may_have_the_names_of_the_derived_ones(model, retrained, errors):
    renamed = LATER.rename(columns={"hour": "squared_error", "shop": "y"})
    tree = error_tree(model, renamed.drop(columns="amount"), LATER["amount"].to_numpy())
    assert tree.to_text().startswith("squared_error_: ")
    assert tree.predict(renamed).tolist() == errors.predict(LATER).tolist()
    tree = difference_tree(model, retrained, LATER.assign(change=is_planted(LATER)), max_depth=1)
    assert tree.segments_["rule"][0] == "change is true"


def test_rows_without_a_target_or_a_weight_are_left_out(model):
    holed = LATER.assign(amount=LATER["amount"].mask(LATER.index < 30), w=1.0 * (LATER.index >= 50))
    with pytest.warns(DisttreeWarning, match="30 rows in which the target 'amount' is missing"):
        tree = error_tree(model, holed, sample_weight="w")
    assert_same(tree, error_tree(model, LATER[50:]))
    assert tree.report_["rows_left_out"] == {"missing_target": 30, "zero_weight": 20}


def test_fields_and_elements_are_read_and_tested_but_not_a_nested_target(tmp_path):
    def nested(frame):
        sale = pa.StructArray.from_arrays(
            [pa.array(frame[name]) for name in ("shop", "amount")], ["at", "sum"]
        )
        return pa.table({"sale": sale, "item": frame[["size", "hour"]].to_numpy().tolist()})

    fitted = DecisionTreeRegressor(max_depth=4, features=["item[0]"]).fit(nested(EARLIER), "sale.sum")
    tree = error_tree(fitted, tables.write_parts(nested(LATER), tmp_path, 2), max_depth=2)
    assert list(tree.feature_names_in_) == ["sale.at", "item[0]", "item[1]"]
    assert sorted(tree.segments_["rule"][0].split(" and ")) == ["item[1] > 17.5", "sale.at is west"]
    assert_same(error_tree(fitted, nested(LATER), max_depth=2), tree)


def test_an_array_keeps_its_columns_in_place():
    matrix, y = LATER[["age", "size", "hour"]].to_numpy(), LATER["amount"].to_numpy()
    fitted = DecisionTreeRegressor(max_depth=2).fit(matrix, y)
    tree = error_tree(fitted, matrix, y, ignore=[0])
    expected = DecisionTreeRegressor(max_depth=3, min_samples_leaf=0.01)
    expected.fit(matrix[:, 1:], (y - fitted.predict(matrix)) ** 2)
    assert tree.predict(matrix).tolist() == expected.predict(matrix[:, 1:]).tolist()
    named = DecisionTreeRegressor(max_depth=2).fit(LATER[["hour", "size", "age"]], y)
    with pytest.raises(DisttreeError, match="matched by position"):
        difference_tree(fitted, named, matrix)


def test_columns_are_read_as_the_model_read_them(tmp_path):
    coded = EARLIER.assign(zip=(EARLIER["size"] % 3).astype(str), kind=EARLIER["age"] % 4)
    fitted = DecisionTreeRegressor(features=["zip", "kind"], categorical=["kind"]).fit(coded, "amount")
    coded.assign(amount=coded["amount"] + 50 * (coded["kind"] == 2)).to_csv(tmp_path / "a.csv", index=False)
    assert error_tree(fitted, tmp_path / "a.csv", max_depth=1).segments_["rule"][0] == "kind is 2"
    with pytest.warns(DisttreeWarning, match="'zip' has a category that training never saw in 1,500 rows"):
        error_tree(fitted, coded.assign(zip="9"))


def test_it_exports_as_any_tree(errors, tmp_path):
    errors.save(tmp_path / "errors.json")
    loaded, predicted = disttree.load(tmp_path / "errors.json"), errors.predict(X).tolist()
    assert loaded.predict(X).tolist() == predicted
    assert loaded.metadata_["explains"]["measure"] == "squared_error"
    assert [row[0] for row in duckdb.sql(f"select {errors.to_sql()} from X").fetchall()] == predicted
    assert "squared_error" in errors.to_html()
    assert_same(copy := pickle.loads(pickle.dumps(errors)), errors)
    assert not hasattr(copy.fit(LATER, "amount"), "segments_")


def test_a_search_stands_for_its_best_model():
    search = disttree.GridSearchCV(DecisionTreeRegressor(), {"max_depth": [2]}, cv=2).fit(EARLIER, "amount")
    assert_same(error_tree(search, LATER), error_tree(search.best_estimator_, LATER))


def test_a_perfect_model_has_one_segment_and_no_ratio(model):
    (only,) = error_tree(model, X, model.predict(X)).segments_.to_dict("records")
    assert (only["rule"], only["mean"], np.isnan(only["ratio"])) == ("every row", 0, True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": "model.json"}, "call `disttree.load`"),
        ({"model": DecisionTreeRegressor()}, "not fitted"),
        ({"X": X}, r"no column 'amount' \(the target\)"),
        ({"X": LATER.drop(columns="age")}, r"no column 'age' \(a feature of the model\)"),
        ({"X": LATER[:0]}, "no rows"),
        ({"X": LATER.assign(amount=np.nan)}, "'amount' is missing in every row"),
        ({"X": LATER.assign(amount=np.inf)}, "'amount' has an infinite value"),
        ({"X": LATER.assign(amount=1e200)}, "squared_error is over the limit"),
        ({"y": "shop"}, "regression needs numbers"),
        ({"sample_weight": -np.ones(len(X))}, "negative"),
        ({"ignore": ["huor"]}, "Did you mean 'hour'"),
        ({"criterion": "absolute_error"}, "does not apply"),
        ({"num_leaves": 4}, "max_leaf_nodes"),
    ],
)
def test_bad_input_is_explained(model, given, message):
    with pytest.raises(DisttreeError, match=message):
        error_tree(**{"model": model, "X": LATER} | given)
