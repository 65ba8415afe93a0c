"""Deep trees, wide data and many classes: how the work is cut up never changes the model."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import disttree
from disttree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    DisttreeError,
    ID3Classifier,
)
from disttree._native.tuning import tuned
from disttree.algorithms import domains
from disttree.histograms.builder import LazyHistograms
from tests.helpers import tables
from tests.helpers.command import output


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier("error", max_bins=None, max_depth=12),
        DecisionTreeRegressor(min_impurity_decrease=1e-5),
        DecisionTreeRegressor("mae", min_samples_leaf=3),
        ID3Classifier(),
    ],
    ids=repr,
)
def test_hand_off_does_not_change_the_tree(model, capsys):
    table, target = (
        (tables.number_table(), "amount")
        if isinstance(model, DecisionTreeRegressor)
        else (tables.class_table(), "label")
    )
    weight, fingerprints = np.random.default_rng(0).lognormal(size=len(table)), set()
    for rows in (0, 100, 4096):
        with tuned(hand_off_rows=rows):
            fingerprints.add(model.set_params(verbose=True).fit(table, target, weight).fingerprint_)
        assert ("subtrees: done" in capsys.readouterr().err) == (rows > 0)
    assert len(fingerprints) == 1


def test_a_chain_of_5000_levels(tmp_path):
    table, path = pa.table({"x": np.arange(5001), "y": np.arange(5001) % 2}), tmp_path / "model.json"
    with tuned(hand_off_rows=4900):
        DecisionTreeClassifier(max_bins=None, ccp_alpha=1e-12).fit(table, "y").save(path)
    model = pickle.loads(pickle.dumps(disttree.load(path)))
    assert (model.get_depth(), model.score(table, "y"), len(model.to_frame())) == (5000, 1, 10_001)
    assert len(model.to_text().splitlines()) == 10_001
    assert "Depth: 5000" in output("show", path)


@pytest.mark.parametrize(("n_rows", "n_features", "n_classes"), [(1200, 2000, 2), (20_000, 12, 1000)])
def test_any_memory_limit_gives_one_tree(n_rows, n_features, n_classes):
    x = np.random.default_rng(0).random((n_rows, n_features), np.float32)
    y = ((x[:, -1] + x[:, 3]) / 2 * n_classes).astype(int)
    fits = [DecisionTreeClassifier(max_depth=3, memory_limit=limit).fit(x, y) for limit in (None, "100MB", 1)]
    assert len({model.fingerprint_ for model in fits}) == 1
    assert set(np.flatnonzero(fits[0].feature_importances_)) == {3, n_features - 1}


def test_sizes_are_read():
    assert [domains.n_bytes(each) for each in ("2GB", "1.5 MiB", "3k", "1e3", 4e9, None)] == [
        2e9,
        1.5 * 2**20,
        3000,
        1000,
        4e9,
        None,
    ]


@pytest.mark.parametrize("n_rows", [500, 100_000])
def test_a_target_that_is_an_identifier_is_refused_before_encoding(n_rows, capsys):
    table = pa.table({"x": np.arange(n_rows), "id": np.arange(n_rows).astype(str)})
    with pytest.raises(DisttreeError, match=r"The target 'id' has .* distinct values.* an identifier"):
        DecisionTreeClassifier(verbose=True).fit(table, "id")
    assert "encode" not in capsys.readouterr().err


def test_max_nodes_stops_a_subtree_that_was_handed_off():
    with pytest.raises(DisttreeError, match="passed 500 nodes"):
        DecisionTreeRegressor(max_nodes=500).fit(tables.number_table(), "amount")


def test_a_histogram_past_the_limit_is_refused():
    rows = np.arange(60_000)
    with pytest.raises(DisttreeError, match="histogram would take"):
        DecisionTreeClassifier(max_bins=60_000).fit(rows[:, None], rows // 2)


@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(max_bins=None), DecisionTreeRegressor("mae", max_depth=6), ID3Classifier()],
    ids=repr,
)
def test_where_passes_are_dear_large_nodes_are_handed_off(model, client):
    table, target = (
        (tables.number_table(), "amount")
        if isinstance(model, DecisionTreeRegressor)
        else (tables.class_table(), "label")
    )
    found = {}
    for n_bytes in (0, 1 << 26):
        with tuned(hand_off_rows=50, large_node_bytes=n_bytes):
            model.fit(table, target)
        found["level 2" in [each["name"] for each in model.report_["passes"]]] = model.fingerprint_
    assert found[True] == found[False]


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("model", "target", "weight"),
    [
        (DecisionTreeClassifier(max_depth=9), "label", None),
        (DecisionTreeClassifier(max_depth=9, max_bins=None), "label", "w"),
        (DecisionTreeRegressor(max_depth=9), "number", None),
        (DecisionTreeRegressor(max_depth=9), "number", "w"),
        (ID3Classifier(max_depth=7, max_bins=32), "label", None),
        (C45Classifier(max_depth=7, max_bins=32), "label", None),
    ],
)
def test_sharing_out_nodes_instead_of_shards_gives_the_same_tree(model, target, weight, n_jobs, monkeypatch):
    random = np.random.default_rng(0)
    x = random.random((4, 6000))
    columns = {f"x{at}": pa.array(each, mask=random.random(len(each)) < 0.03) for at, each in enumerate(x)}
    number = x.sum(axis=0) + 0.1 * random.random(x.shape[1])
    columns |= {
        "kind": pa.array((3 * x[0]).astype(int).astype(str)),
        target: number if target == "number" else number + random.normal(0, 0.4, len(number)) > 2,
    }
    table = pa.table(columns | ({"w": 0.1 + random.random(len(number))} if weight else {}))
    asked, between = [], LazyHistograms.between
    monkeypatch.setattr(LazyHistograms, "between", lambda *arguments: asked.append(1) or between(*arguments))
    model.set_params(n_jobs=n_jobs)
    with tuned(hand_off_rows=0, batch_rows=200, cached_bytes=1 << 40):
        by_shard = model.fit(table, target, weight).fingerprint_
    assert not asked
    with tuned(hand_off_rows=0, batch_rows=200, cached_bytes=0):
        assert model.fit(table, target, weight).fingerprint_ == by_shard
    assert asked
