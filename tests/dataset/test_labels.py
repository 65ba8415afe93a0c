"""Labels that look alike, labels that pandas holds as objects, and identifiers that give labels away."""

import json
import pickle
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import disttree
from disttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    DisttreeWarning,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from disttree._native.tuning import tuned

# Spellings


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ("Stayed", "stayed", "'Stayed' and 'stayed'"),
        ("stayed", "stayed.", "'stayed' and 'stayed.'"),
        (" stayed", "stayed", "' stayed' and 'stayed'"),
        ("stayed", "stayed\0", r"'stayed' and 'stayed\x00'"),
        (">50K", ">50K.", "'>50K' and '>50K.'"),
        ("new york", "new\xa0york", r"'new york' and 'new\xa0york'"),
        ("yes", "\uff59\uff45\uff53", "'yes' and '\uff59\uff45\uff53'"),
        ("\u30ac\u30b9", "\uff76\uff9e\uff7d", "'\u30ac\u30b9' and '\uff76\uff9e\uff7d'"),
        ("cafe\u0301", "caf\xe9", r"'cafe\u0301' and 'caf\xe9'"),
    ],
)
def test_near_identical_spellings_stay_apart_with_a_warning(first, second, shown):
    words, numbers = [second, first, "other"], [0, 1, 2]
    with pytest.warns(DisttreeWarning, match=f"The target 'y' .*separate classes: {re.escape(shown)}"):
        model = DecisionTreeClassifier().fit(pa.table({"x": numbers}), words)
    assert model.predict(pa.table({"x": numbers})).tolist() == words
    frame = pd.DataFrame({"x": pd.Categorical(words)})
    with pytest.warns(DisttreeWarning, match=f"Column 'x' .*separate categories: {re.escape(shown)}"):
        assert DecisionTreeRegressor().fit(frame, numbers).predict(frame).tolist() == numbers


def test_labels_that_mean_different_things_raise_no_alarm():
    words = ["C", "C++", "C#", "A", "A+", "A-", "<=50K", ">50K", "1.5", "15", ".15", "-15", "15%", "102"]
    words += ["10\xb2", "(0, 5]", "(0, 5)", "", " ", ".", "?", "cote", "c\xf4te", "a b", "ab"]
    table = pa.table({"x": words, "y": words})
    assert DecisionTreeClassifier().fit(table, "y").score(table, "y") == 1


def test_many_spellings_make_one_short_warning():
    words = [*"abcdefgh", *"ABCDEFGH"]
    with pytest.warns(DisttreeWarning, match="'C' and 'c'; and 5 more pairs") as caught:
        DecisionTreeRegressor().fit(pa.table({"x": words}), np.arange(16))
    assert len(caught) == 1


def test_a_score_warns_of_a_class_that_the_model_spells_another_way():
    rows = pa.table({"x": [0, 1]})
    model = DecisionTreeClassifier().fit(rows, ["<=50K", ">50K"])
    with pytest.warns(DisttreeWarning, match=r"in two ways, '>50K' and '>50K\.'"):
        assert model.score(rows, ["<=50K", ">50K."]) == 0.5
    assert model.score(rows, ["<=50K", "unknown"]) == 0.5


# Intervals and periods

X = pd.DataFrame({"x": np.tile([1.0, 7, 15], 8)})
SIZE = X["x"].rename(None)
HOURS = pd.Timestamp("2024-03-30 20:00", tz="Europe/Paris") + pd.to_timedelta(SIZE, "h")
CUT = pd.cut(SIZE, [0, 5, 10, 20])
MONTHS = pd.Series(pd.period_range("2023-12", periods=3, freq="M")[np.tile([0, 1, 2], 8)])
TARGETS = {
    "integers": CUT,
    "floats": pd.cut(SIZE / 7e5, 3),
    "float32": pd.cut(SIZE, np.array([0.1, 5.1, 10.1, 20.1], np.float32)),
    "quantiles": pd.qcut(SIZE, 3),
    "unbounded": pd.cut(SIZE, [-np.inf, 5, 10, np.inf], right=False),
    "zoned times": pd.cut(HOURS, 3),
    "times": pd.cut(HOURS.dt.tz_localize(None), 3),
    "durations": pd.cut(pd.to_timedelta(SIZE - 5, "D"), 3),
    "interval dtype": CUT.astype("interval"),
    "interval objects": CUT.astype(object),
    "months": MONTHS,
    "fiscal quarters": pd.Series(pd.period_range("2023Q4", periods=3, freq="Q-MAR")[np.tile([0, 1, 2], 8)]),
    "period categories": MONTHS.astype("category"),
    "period objects": MONTHS.astype(object),
}


@pytest.mark.parametrize("y", TARGETS.values(), ids=TARGETS)
def test_predictions_equal_intervals_and_periods(y, tmp_path):
    model = DecisionTreeClassifier().fit(X, y)
    model.save(tmp_path / "model.json")
    named = DecisionTreeClassifier().fit(X.assign(y=y), "y")
    for each in (model, named, disttree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (each.predict(X) == y).all()
        assert set(each.classes_) == set(y)
        assert each.classes_[each.predict_proba(X).argmax(axis=1)].tolist() == y.tolist()
    assert model.score(X, y) == model.score(X.assign(y=y), "y") == model.score(X, model.predict(X)) == 1
    assert model.explain(X, of_class=y[0]).sum(axis=1).tolist() == pytest.approx([1, 0, 0] * 8)

    weighted = DecisionTreeClassifier(class_weight={y[1]: 6}).fit(X * 0, y)
    weighted.save(tmp_path / "weighted.json")
    for each in (weighted, disttree.load(tmp_path / "weighted.json").fit(X * 0, y)):
        assert dict(zip(each.classes_, each.predict_proba(X)[0], strict=True))[y[1]] == 0.75


@pytest.mark.parametrize("estimator", [RandomForestClassifier, GradientBoostingClassifier])
@pytest.mark.parametrize("y", [CUT, MONTHS], ids=["intervals", "periods"])
def test_ensembles_predict_intervals_and_periods(estimator, y, tmp_path):
    estimator(n_estimators=5, random_state=0).fit(X, y).save(tmp_path / "model.json")
    assert disttree.load(tmp_path / "model.json").predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("y", [CUT, MONTHS], ids=["intervals", "periods"])
def test_intervals_and_periods_beside_any_input(y, tmp_path):
    X.to_parquet(tmp_path / "x.parquet")
    lazy = dd.from_pandas(X.assign(y=y), 3)
    unknown = lazy["y"].astype("category").cat.as_unknown()
    inputs = [(tmp_path / "x.parquet", y), (X.to_numpy(), y.tolist()), (X, y.array), (lazy, "y")]
    for data, target in (*inputs, (lazy[["x"]], y), (lazy[["x"]], unknown)):
        model = DecisionTreeClassifier().fit(data, target)
        assert np.asarray(model.predict(data)).tolist() == y.tolist()
        assert model.score(data, target) == 1
    assert model.predict_proba(lazy).compute().idxmax(axis=1).tolist() == y.tolist()


def test_intervals_train_the_tree_that_their_text_does():
    model, from_text = DecisionTreeClassifier().fit(X, CUT), DecisionTreeClassifier().fit(X, CUT.astype(str))
    assert model.fingerprint_ == from_text.fingerprint_
    assert from_text.predict(X[:2]).tolist() == ["(0, 5]", "(5, 10]"]


def test_equal_intervals_match_whether_their_ends_are_integers_or_floats():
    floats = pd.cut(SIZE, [0.0, 5.0, 10.0, 20.0])
    for trained, given in ((CUT, floats), (floats, CUT)):
        assert DecisionTreeClassifier().fit(X, trained).score(X, given) == 1
        weighted = DecisionTreeClassifier(class_weight={given[1]: 6}).fit(X * 0, trained)
        assert weighted.predict(X[:1])[0] == trained[1]


@pytest.mark.parametrize("key", [pd.Interval(0, 6), pd.Interval(0, 5, "left"), pd.Interval(0.5, 5), "low", 1])
def test_a_class_weight_must_name_one_of_the_intervals(key):
    with pytest.raises(DisttreeError, match="`class_weight` names"):
        DecisionTreeClassifier(class_weight={key: 2}).fit(X, CUT)


def test_missing_intervals_leave_their_rows_out():
    y = pd.cut(SIZE, [5, 10, 20])
    for target in (y, y.astype(object)):
        with pytest.warns(DisttreeWarning, match="Left out 8 rows"):
            assert DecisionTreeClassifier().fit(X, target).predict(X)[1:3].tolist() == y[1:3].tolist()


@pytest.mark.parametrize("wrong", ["period[M]", "period[?]", "object", "interval[timedelta64[x], right]"])
def test_a_damaged_pandas_type_is_refused(wrong, tmp_path):
    DecisionTreeClassifier().fit(X, CUT).save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["target"]["pandas_type"] = wrong
    path.write_text(json.dumps(document))
    with pytest.raises(DisttreeError, match="damaged"):
        disttree.load(path)


# Numbered rows


def sorted_by_target(n_rows, n_classes=3):
    random = np.random.default_rng(0)
    y = np.sort(random.normal(size=n_rows) if n_classes is None else random.integers(n_classes, size=n_rows))
    return pd.DataFrame({"row": np.arange(n_rows), "size": y + random.normal(size=n_rows), "y": y})


SORTED = sorted_by_target(600)
SPARSE = np.sort(np.random.default_rng(1).choice(10**12, 600, replace=False))


@pytest.mark.parametrize(
    "frame",
    [
        sorted_by_target(150),
        sorted_by_target(50_000),
        sorted_by_target(600, 30),
        SORTED.assign(y=SORTED["y"].map({0: "m", 1: "z", 2: "a"})),
        SORTED.assign(y=SORTED["row"] >= 588),
        SORTED.sample(frac=0.5, random_state=0),
        SORTED.assign(row=10**15 - 1000 * SORTED["row"]),
        SORTED.astype({"row": float}),
        SORTED.assign(row=SPARSE).rename(columns={"row": "customerId"}),
        SORTED.assign(y=np.repeat([0, 1, 0, 1], 150)),
    ],
    ids=["few", "many", "30 classes", "text", "rare", "gaps", "steps", "floats", "named", "appended"],
)
def test_a_row_number_that_gives_the_class_away_is_named(frame):
    name = frame.columns[0]
    with pytest.warns(DisttreeWarning, match=f"'{name}' looks like an identifier.*`features`"):
        model = DecisionTreeClassifier(max_depth=1).fit(frame, "y")
    kept = DecisionTreeClassifier(max_depth=1, features=[name, "size"]).fit(frame, "y")
    assert model.fingerprint_ == kept.fingerprint_


@pytest.mark.parametrize("n_classes", [None, 3])
def test_a_row_number_is_named_in_any_order_and_partitions(n_classes):
    frame = sorted_by_target(6000, n_classes)
    shuffled = frame.sample(frac=1, random_state=0)
    for data in (frame, dd.from_pandas(shuffled, 7, sort=False)):
        with tuned(batch_rows=500), pytest.warns(DisttreeWarning, match="'row' looks like an identifier"):
            DecisionTreeRegressor(max_depth=1).fit(data, "y")
    with pytest.warns(DisttreeWarning, match="'x0' looks like an identifier"):
        DecisionTreeRegressor(max_depth=1).fit(shuffled[["row", "size"]].to_numpy(), shuffled["y"])


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "column",
    [
        np.random.default_rng(2).permutation(600),
        SPARSE,
        np.sort(np.random.default_rng(3).integers(20_000, size=600)),
        np.arange(600) // 2,
        np.arange(600) / 7,
        np.append(np.arange(599.0), np.inf),
        pd.date_range("2024-01-01", periods=600),
    ],
    ids=["unsorted", "bytes", "prices", "pairs", "fractions", "infinite", "dates"],
)
def test_ordinary_numbers_that_decide_the_target_raise_no_alarm(estimator, column):
    assert estimator(max_depth=1).fit(SORTED.assign(row=column), "y").get_n_leaves() == 2
