"""ID3, against Weka's answers and a brute-force search."""

import json
from contextlib import nullcontext

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import disttree
from disttree import DisttreeWarning, ID3Classifier
from tests.helpers import brute_force, tables
from tests.helpers.command import output


def test_equals_weka(reference_data):
    answers = [json.loads(path.read_text()) for path in sorted(reference_data.glob("reference/*.id3.json"))]
    assert answers
    for answer in answers:
        table = pq.read_table(reference_data / f"datasets/{answer['dataset']}.parquet")
        model = ID3Classifier().fit(table, answer["target"])
        assert answer["with_columns_sorted_by_name"] == {
            "num_leaves": model.get_n_leaves(),
            "tree_size": len(model.to_frame()),
            "training_correct": round(model.score(table, answer["target"]) * len(table)),
            "empty_leaves": (model.to_frame()["rows"] == 0).sum(),
        }
        assert model.predict(table).tolist() == [
            answer["class_order"][index] for index in answer["predictions"]
        ]


@pytest.mark.filterwarnings("ignore:.*only one class")
@settings(max_examples=100)
@given(
    table=tables.labelled_tables(columns=tables.SMALL_VALUES, max_rows=30), size=st.none() | st.integers(1, 8)
)
def test_equals_brute_force(table, size):
    with tables.tiny_pieces(size) if size else nullcontext():
        model = ID3Classifier().fit(table, "y", "w")
    columns = table.to_pydict()
    targets, weights = columns.pop("y"), columns.pop("w")
    nodes, rows_of = model.to_frame(), brute_force.rows_by_node(model, table)

    def cost(parts):
        return sum(
            brute_force.cost("entropy", [targets[r] for r in p], [weights[r] for r in p]) for p in parts
        )

    for node, rows in zip(nodes.itertuples(), rows_of, strict=True):
        assert node.rows == len(rows)
        splits = [
            (cost(p), name, p) for name in sorted(columns) for p in brute_force.id3_parts(columns[name], rows)
        ]
        least = min((each[0] for each in splits), default=float("inf"))
        if not rows or least > cost([rows]) - 1e-9:
            assert node.feature is None
            continue
        _, name, parts = next(each for each in splits if each[0] < least + 1e-9)
        children = [rows_of[child] for child in nodes.index[nodes["parent"] == node.node]]
        assert (node.feature, [part for part in children if part]) == (name, parts)


def test_empty_branches_and_unseen_values_predict_the_parent(tmp_path):
    table = pa.table({"a": list("ppppqqqq"), "b": list("xxxyzzxy"), "y": list("nnnyoooo")})
    ID3Classifier().fit(table, "y").save(tmp_path / "model.json")
    model = disttree.load(tmp_path / "model.json")
    assert "b is z: n (no rows)" in model.to_text()
    with pytest.warns(DisttreeWarning, match="never saw"):
        shares = model.predict_proba(pa.table({"a": ["p", "p", "p", "new"], "b": ["z", "new", None, "x"]}))
    assert shares.tolist() == [[0.75, 0, 0.25]] * 3 + [[0.375, 0.5, 0.125]]


def test_missing_is_a_value_of_its_own():
    model = ID3Classifier().fit(pa.table({"x": [1, 2, None]}), list("abc"))
    assert model.to_frame()["condition"][1:].tolist() == ["x <= 1.5", "x > 1.5", "x is missing"]


def test_the_command_stops_at_max_depth(tmp_path):
    table = tables.class_table()
    folder = tables.write_parts(table, tmp_path / "data", 3)
    printed = output(
        "train",
        folder,
        "--target",
        "label",
        "--out",
        tmp_path / "m.json",
        "--algorithm",
        "id3",
        "--max-depth",
        "3",
    )
    assert "depth 3" in printed
    assert ID3Classifier(max_depth=3).fit(table, "label").fingerprint_ in printed
