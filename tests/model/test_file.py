"""The model file: round trips, damage, and files from released versions."""

import hashlib
import json
import re
import struct
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import disttree
from disttree import DecisionTreeClassifier, DisttreeError
from tests import SAVED
from tests.helpers import tables

TABLE = tables.class_table(300)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    DecisionTreeClassifier(max_depth=4, categorical=["count"]).fit(TABLE, "label").save(path)
    return path.read_text()


@pytest.mark.filterwarnings("ignore:.*only one class", "ignore:.*near-identical spellings")
@given(table=tables.labelled_tables())
def test_a_loaded_model_is_the_saved_one(table, tmp_path):
    model = DecisionTreeClassifier(class_weight={"no": 2, "yes": 1, "maybe": 1}, max_bins=4).fit(
        table, "y", "w"
    )
    model.save(tmp_path / "model.json")
    loaded = disttree.load(tmp_path / "model.json")
    assert (loaded.get_params(), loaded.to_text()) == (model.get_params(), model.to_text())
    assert loaded.to_frame().equals(model.to_frame())
    assert loaded.apply(table).tolist() == model.apply(table).tolist()


def as_first_worded(text, is_weighted):
    """Up to 0.2.0, text rounded an integer column's threshold down, and did not say "by weight"."""
    text = re.sub(r"(count (?:<=|>) \d+)\.5", r"\1", text)
    return (text.replace("% by weight, ", "% of ") if is_weighted else text).splitlines()


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.model.json")), ids=lambda path: path.name)
def test_released_files_still_open(path):
    """Each has a case beside it: some rows, and what the version that saved it answered."""
    case = json.loads(path.with_name(path.name.replace(".model.", ".case.")).read_text())
    model = disttree.load(path)
    last_tree = getattr(model, "estimators_", [model])[-1]
    text = as_first_worded(last_tree.to_text(), model.get_params().get("class_weight") is not None)
    assert (model.fingerprint_, text) == (case["fingerprint"], case["text"])
    assert model.predict(tables.from_json(case["rows"])).tolist() == case["predictions"]


def test_a_file_with_every_key_of_version_3_opens_whole(tmp_path):
    model = disttree.load(SAVED / "v3-tree.json")
    rows = pd.DataFrame({"flag": [False, True, True], "size": [1, 1, 7]})
    assert model.predict(rows).tolist() == [pd.Interval(0, 5), pd.Interval(5, 10), pd.Interval(10, 20)]
    assert model.feature_names_in_.tolist() == ["tags", "flag", "size"]
    assert model.feature_importances_ == pytest.approx([0, 3 / 35, 32 / 35])
    model.save(tmp_path / "again.json")
    saved, again = (
        json.loads(each.read_text()) for each in (SAVED / "v3-tree.json", tmp_path / "again.json")
    )
    assert (saved["features"][0]["as_text"], saved["target"]["is_weighted"]) == (True, True)
    assert again | {"version": 3} == saved


def test_the_fingerprint_is_as_documented(text):
    def spelled(values):
        return values and [
            str(Fraction(v)) if isinstance(v, float) else v for v in values
        ]  # whole numbers here

    document = json.loads(text)
    tree, kinds = (
        document["tree"],
        {"double": "number", "int64": "number", "string": "string", "timestamp[us]": "timestamp"},
    )
    thresholds = [Fraction(value) for value in tree["threshold"] if value is not None]
    words = [
        "cart",
        ["string", document["target"]["classes"]],
        [
            [f["name"], kinds[f["type"]], spelled(f["categories"]), f["rare"], f["unlisted_are_rare"]]
            for f in document["features"]
        ],
        [str(number) for number in thresholds if float(number) != number],
    ]
    content = json.dumps(words, separators=(",", ":")).encode()
    stops = [sum(tree["n_categories"][: node + 1]) for node in range(len(tree["rows"]))]
    tree |= {"start": [0, *stops[:-1]], "stop": stops}
    for name in [
        "n_children",
        "first_child",
        "feature",
        "missing_branch",
        "default_branch",
        "start",
        "stop",
        "category_code",
        "category_branch",
    ]:
        content += struct.pack(f"<{len(tree[name]) + 1}q", len(tree[name]), *tree[name])
    for floats in (thresholds, tree["share"], tree["impurity"], tree["value"]):
        content += struct.pack(f"<{len(floats)}d", *floats)
    assert hashlib.sha256(content).hexdigest() == document["fingerprint"]


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (("tree", "first_child", 1), 0, "cycle"),
        (("tree", "first_child", 0), 999, "out of range"),
        (("tree", "feature", 0), 4, "out of range"),
        (("tree", "missing_branch", 0), 2, "out of range"),
        (("tree", "category_code", 0), 500, "out of range"),
        (("tree", "category_branch", 0), 2, "out of range"),
        (("tree", "threshold", 0), None, "threshold"),
        (("tree", "threshold", 0), 0.123, "fingerprint"),
        (("tree", "share", 0), float("nan"), "damaged"),
        (("tree", "rows"), [], "wrong length"),
        (("features", 0, "type"), "binary", "not a type"),
        (("all_columns",), ["size"], "`all_columns` lacks a column"),
        (("parameters", "surprise"), 1, "parameters"),
        (("format",), "other", "not a disttree model"),
        (("version",), 99, "format version 99.*Upgrade"),
    ],
)
def test_damage_is_named(text, place, value, words, tmp_path):
    document = parent = json.loads(text)
    for step in place[:-1]:
        parent = parent[step]
    parent[place[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(DisttreeError, match=words):
        disttree.load(tmp_path / "model.json")


@settings(max_examples=400)
@given(data=st.data())
def test_any_edit_is_refused_or_harmless(text, data, tmp_path):
    document = parent = json.loads(text)
    while True:
        step = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[step], dict | list) or not parent[step] or not data.draw(st.integers(0, 7)):
            break
        parent = parent[step]
    parent[step] = data.draw(
        st.sampled_from([None, -1, 0, 1, 2, 3, 2**31 - 1, 10**30, 0.5, "", "inf", True, [], {}])
    )
    (tmp_path / "model.json").write_text(json.dumps(document))
    (tmp_path / "whole.json").write_text(text)
    try:
        loaded = disttree.load(tmp_path / "model.json")
    except DisttreeError:
        return
    assert loaded.apply(TABLE).tolist() == disttree.load(tmp_path / "whole.json").apply(TABLE).tolist()


def test_a_failed_save_leaves_the_old_file(text, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "full")

    (tmp_path / "model.json").write_text(text)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(DisttreeError, match="No space left"):
        DecisionTreeClassifier(max_depth=1).fit(TABLE, "label").save(tmp_path / "model.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.json", text)]
