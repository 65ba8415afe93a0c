"""Categories are matched by value, and the odd ones are reported."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import disttree
from disttree import DecisionTreeClassifier, DisttreeWarning
from tests.helpers import tables


def test_codes_may_differ_between_partitions_and_at_prediction():
    def frame(values, categories):
        return pd.DataFrame({"x": pd.Categorical(values, categories), "y": [v.upper() for v in values]})

    parts = [frame(list("aab"), ["a", "b"]), frame(list("cba"), ["c", "unused", "b", "a"])]
    lazy = dd.from_map(lambda index: parts[index], [0, 1], meta=dd.utils.clear_known_categories(parts[0][:0]))
    model = DecisionTreeClassifier().fit(lazy, "y")
    plain = DecisionTreeClassifier().fit(pa.table({"x": list("aabcba")}), list("AABCBA"))
    assert model.fingerprint_ == plain.fingerprint_
    assert model.predict(frame(list("cab"), ["b", "c", "a"])).tolist() == list("CAB")


def test_an_unseen_category_takes_the_larger_child_and_is_counted():
    model = DecisionTreeClassifier().fit(pa.table({"x": list("aaab")}), ["many"] * 3 + ["few"])
    with pytest.warns(DisttreeWarning, match="'x' has a category that training never saw in 2 rows"):
        assert model.predict(pa.table({"x": ["z", "b", "y"]})).tolist() == ["many", "few", "many"]


@pytest.mark.parametrize("as_text", [True, False])
def test_the_parity_of_300_categories_is_one_split(as_text):
    numbers = np.tile(np.arange(300), 3)
    table = pa.table({"x": numbers.astype(str) if as_text else numbers, "y": numbers % 2})
    model = DecisionTreeClassifier(categorical=["x"]).fit(table, "y")
    assert (model.get_n_leaves(), model.score(table, "y")) == (2, 1.0)


def test_many_categories_and_many_classes_are_told_apart():
    numbers = np.tile(np.arange(60), 3)
    table = pa.table({"x": numbers.astype(str), "y": numbers % 5})
    model = DecisionTreeClassifier().fit(table, "y")
    assert (model.get_n_leaves(), model.score(table, "y")) == (5, 1.0)


def test_partitions_may_lack_a_class(tmp_path):
    table = tables.class_table()
    by_class = tables.write_parts(table.sort_by("label"), tmp_path, 7)
    with tables.tiny_pieces(200):
        model = DecisionTreeClassifier(max_depth=5).fit(by_class, "label")
    assert (
        model.fingerprint_
        == DecisionTreeClassifier(max_depth=5).fit(tables.shuffled(table), "label").fingerprint_
    )


@pytest.mark.parametrize("n_rows", [3000, 70_000])
def test_an_identifier_is_left_out_with_a_warning(n_rows):
    table = tables.class_table(n_rows)
    with_ids = table.append_column("id", [[f"row {min(row, n_rows - 9)}" for row in range(n_rows)]])
    with pytest.warns(DisttreeWarning, match="'id' is left out.*identifier"):
        model = DecisionTreeClassifier(max_depth=4).fit(with_ids, "label")
    assert model.fingerprint_ == DecisionTreeClassifier(max_depth=4).fit(table, "label").fingerprint_


def test_naming_an_identifier_keeps_it():
    table = pa.table({"id": [f"row {row}" for row in range(200)], "y": np.arange(200) % 2})
    assert DecisionTreeClassifier(features=["id"], category_penalty=0).fit(table, "y").score(table, "y") == 1
    with pytest.warns(DisttreeWarning, match="single leaf.*`category_penalty` is 0"):
        assert DecisionTreeClassifier(features=["id"]).fit(table, "y").get_n_leaves() == 1


def test_rare_categories_share_a_branch(tmp_path):
    table = pa.table({"x": list("aaabbbcd"), "y": [0, 0, 0, 0, 0, 0, 1, 1]})
    with pytest.warns(DisttreeWarning, match="'x' has 4 categories; all but the 2 most frequent"):
        DecisionTreeClassifier(max_categories=2).fit(table, "y").save(tmp_path / "model.json")
    model = disttree.load(tmp_path / "model.json")
    assert "x is <rare>: 1" in model.to_text()
    assert model.score(table, "y") == 1


@pytest.mark.filterwarnings("ignore:Column 'x' has over 65,536 categories")
def test_a_column_too_varied_to_count_keeps_its_frequent_values_in_any_order():
    values = [f"once {row}" for row in range(90_000)] + ["common", "usual"] * 500 + ["twice"] * 2
    table = pa.table({"x": values, "y": [value == "common" for value in values]})
    models = []
    for arranged in (table, tables.shuffled(table)):
        with disttree._native.tuning.tuned(batch_rows=9000):
            models.append(DecisionTreeClassifier(features=["x"]).fit(arranged, "y"))
    assert models[0].fingerprint_ == models[1].fingerprint_
    assert models[0].score(table, "y") == 1


def test_booleans_that_dask_turned_into_words_stay_booleans():
    frame = pd.DataFrame({"x": pd.Series([True, None, False, True], dtype=object), "y": list("abca")})
    model = DecisionTreeClassifier().fit(dd.from_pandas(frame, npartitions=2), "y")
    assert model.fingerprint_ == DecisionTreeClassifier().fit(frame, "y").fingerprint_
    assert model.predict(frame).tolist() == list("abca")
    assert model.predict(dd.from_pandas(frame, npartitions=2)).compute().tolist() == list("abca")
