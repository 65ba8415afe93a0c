"""C4.5 gives J48's trees."""

import json
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import disttree
from disttree import C45Classifier, DisttreeWarning
from disttree._native.tuning import tuned
from disttree.engines.threads import _LocalItems
from tests.helpers import tables, weka
from tests.helpers.command import output

MODES = {"j48": {}, "j48-noraise": {"subtree_raising": False}, "j48-unpruned": {"prune": False}}
needs_weka = pytest.mark.skipif(
    not weka.IS_INSTALLED, reason="needs Java and Weka (Debian's weka, or WEKA_JAR)"
)


def figures(model, table, target):
    return model.get_n_leaves(), len(model.to_frame()), round(model.score(table, target) * len(table))


def references(folder, mode):
    answers = [json.loads(path.read_text()) for path in sorted(folder.glob(f"reference/*.{mode}.json"))]
    assert answers
    return [(each, pq.read_table(folder / f"datasets/{each['dataset']}.parquet")) for each in answers]


@pytest.mark.parametrize("mode", MODES)
def test_equals_j48_from_one_partition_and_from_many(reference_data, mode, tmp_path):
    for answer, table in references(reference_data, mode):
        expected, target = answer["with_columns_sorted_by_name"], answer["target"]
        model = C45Classifier(**MODES[mode]).fit(table, target)
        wanted = (expected["num_leaves"], expected["tree_size"], expected["training_correct"])
        assert figures(model, table, target) == wanted, answer["dataset"]
        parts = tables.write_parts(tables.shuffled(table), tmp_path / answer["dataset"], 7)
        with tuned(
            guide_bins=8,
            hand_off_rows=len(table) // 20,
            exchange_values=len(table) // 2,
            batch_rows=len(table) // 5,
        ):
            assert C45Classifier(**MODES[mode]).fit(parts, target).fingerprint_ == model.fingerprint_, answer[
                "dataset"
            ]


@pytest.mark.parametrize("mode", MODES)
def test_predicts_each_row_as_j48_does(reference_data, mode):
    cases = [(answer, table) for answer, table in references(reference_data, mode) if "predictions" in answer]
    assert cases
    for answer, table in cases:  # the predictions are for the file's order of columns
        renamed = table.rename_columns([f"{index:03d}" for index in range(table.num_columns)])
        predicted = C45Classifier(**MODES[mode]).fit(renamed, renamed.column_names[-1]).predict(renamed)
        assert predicted.tolist() == [answer["class_order"][index] for index in answer["predictions"]]


def test_thresholds_and_fractional_rows_are_j48s(reference_data):
    model = C45Classifier().fit(reference_data / "datasets/labor.parquet", "class")
    leaves = model.to_frame().query("feature.isna()")
    assert dict(zip(leaves["condition"], leaves["rows"].round(2), strict=True)) == {
        "wage-increase-first-year <= 2.5": 15.27,
        "statutory-holidays <= 10": 10.77,
        "statutory-holidays > 10": 30.96,
    }


def check_against_weka(table, tmp_path, flags="", **parameters):
    weka.write_arff(table, "y", tmp_path / "data.arff")
    printed = weka.j48(tmp_path / "data.arff", *flags.split())
    model = C45Classifier(**parameters).fit(table, "y")
    labels = ("Number of Leaves", "Size of the tree", "Correctly Classified Instances")
    assert figures(model, table, "y") == tuple(weka.figure(printed, label) for label in labels)
    return model


@needs_weka
@pytest.mark.parametrize(("n_values", "root"), [(17, "many"), (18, "few")])
def test_a_many_valued_feature_is_left_out_of_the_average(n_values, root, tmp_path):
    """18 values in 60 rows are many. Their gain then no longer lifts the average above the other's."""
    rows = np.arange(60)
    y = rows % n_values % 2
    few = np.where(rows < 6, 1 - y, y)
    table = pa.table({"many": [f"v{n}" for n in rows % n_values], "few": few.astype(str), "y": y.astype(str)})
    assert check_against_weka(table, tmp_path).to_frame()["feature"][0] == root
    assert check_against_weka(table.drop_columns("few"), tmp_path).get_n_leaves() == n_values


@needs_weka
def test_no_split_if_only_a_many_valued_feature_is_usable(tmp_path):
    table = pa.table({"many": [f"v{n // 2}" for n in range(20)], "x": [1.0] * 20, "y": list("aabb" * 5)})
    assert check_against_weka(table, tmp_path).get_n_leaves() == 1


@needs_weka
@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("-C 0.05", {"confidence": 0.05}),
        ("-C 0.5 -M 7", {"confidence": 0.5, "min_samples_leaf": 7}),
        ("-M 1", {"min_samples_leaf": 1}),
    ],
)
def test_other_options_equal_weka(flags, parameters, tmp_path):
    table = tables.class_table(4000).drop_columns("when").rename_columns({"label": "y"})
    check_against_weka(table, tmp_path, flags, **parameters)


def test_a_missing_value_blends_the_branches(tmp_path):
    table = pa.table(
        {"x": ["a"] * 6 + ["b"] * 2 + [None] * 4, "y": ["p"] * 6 + ["q"] * 2 + ["p", "p", "p", "q"]}
    )
    C45Classifier(prune=False).fit(table, "y").save(tmp_path / "model.json")
    model = disttree.load(tmp_path / "model.json")
    assert model.to_frame()["rows"].tolist() == [12, 9, 3]
    with pytest.warns(DisttreeWarning, match="never saw"):
        shares = model.predict_proba(pa.table({"x": ["a", "b", None, "new"]}))[:, 0]
    assert shares == pytest.approx([8.25 / 9, 0.75 / 3, 9 / 12, 9 / 12])
    assert model.apply(table)[-1] == 0


def test_weights_are_rows():
    table = tables.class_table(500)
    twice = C45Classifier().fit(pa.concat_tables([table, table]), "label")
    assert (
        C45Classifier().fit(table, "label", [2.0] * 500).get_n_leaves()
        > C45Classifier().fit(table, "label").get_n_leaves()
    )
    assert (
        C45Classifier().fit(table, "label", [2.0] * 500).to_frame()["rows"][0] == twice.to_frame()["rows"][0]
    )


@pytest.mark.parametrize("n_rows", [40, 4000])
def test_values_closer_than_the_gap_are_reported(n_rows):
    table = pa.table({"x": np.arange(n_rows) * 1e-7, "y": np.arange(n_rows) >= n_rows // 2})
    with pytest.warns(DisttreeWarning, match="'x', 100% of neighbouring values.*`min_gap`"):
        assert C45Classifier().fit(table, "y").get_n_leaves() == 1
    assert (
        C45Classifier(min_gap=0).fit(table, "y").to_frame()["threshold"][0]
        == table["x"][n_rows // 2 - 1].as_py()
    )


def test_tasks_need_no_cached_state(monkeypatch):
    """As when a shard has moved to another worker between two passes."""
    table = tables.class_table(1500)
    expected, share_out = C45Classifier().fit(table, "label").fingerprint_, _LocalItems._share_out
    forgotten = []

    def forgetful(self, task, tick):
        for item in self._items:
            state = getattr(item, "cache", {})
            forgotten.extend(state)
            state.clear()
        return share_out(self, task, tick)

    monkeypatch.setattr(_LocalItems, "_share_out", forgetful)
    for sizes in (nullcontext(), tuned(hand_off_rows=0)):
        with sizes:
            assert C45Classifier().fit(table, "label").fingerprint_ == expected
    assert forgotten


def test_the_command_on_a_cluster(cluster, tmp_path):
    table, path = tables.class_table(), tmp_path / "model.json"
    folder = tables.write_parts(table, tmp_path / "data", 5)
    flags = (
        "--algorithm",
        "c45",
        "--confidence",
        "0.1",
        "--no-subtree-raising",
        "--scheduler",
        cluster.scheduler_address,
    )
    report = json.loads(output("train", folder, "--target", "label", "--out", path, "--json", *flags))
    expected = C45Classifier(0.1, subtree_raising=False).fit(table, "label")
    assert (report["rows"], report["fingerprint"]) == (3000, expected.fingerprint_)
    assert disttree.load(path).get_params() == expected.get_params()
    output("predict", path, folder, "--out", tmp_path / "out.parquet", "--proba")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written["prediction"].to_pylist() == expected.predict(table).tolist()
    assert written["probability_low"].to_pylist() == expected.predict_proba(table)[:, 1].tolist()
