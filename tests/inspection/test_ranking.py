"""`rank_features` and `disttree rank`."""

import io
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from disttree import DisttreeError, DisttreeWarning, rank_features
from tests.helpers import brute_force, tables
from tests.helpers.command import output


def best_gain(criterion, column, targets):
    rows = range(len(column))

    def cost(parts):
        return float(sum(brute_force.cost(criterion, [targets[r] for r in p], [1] * len(p)) for p in parts))

    parts = min(brute_force.id3_parts(column, rows), key=cost)
    return (cost([rows]) - cost(parts)) / len(rows), [len(part) for part in parts]


def test_the_weather(reference_data):
    table = rank_features(reference_data / "datasets/weather.nominal.parquet", "play")
    assert table.index.tolist() == ["outlook", "humidity", "windy", "temperature"]
    assert table.loc["outlook"].round(3).to_dict() == {
        "conditional_entropy": 0.694,
        "information_gain": 0.247,
        "gain_ratio": 0.156,
        "gini_gain": 0.116,
        "adjusted_gain": 0.097,  # 0.247 (1 - 2 * 0.247 / 0.814), from the variance and the sum of squares
    }


def test_classes_equal_brute_force():
    table = tables.class_table(120)
    with tables.tiny_pieces(9):
        ranked = rank_features(table, "label")
    columns = table.to_pydict()
    labels = columns.pop("label")
    for name, column in columns.items():
        gain, sizes = best_gain("entropy", column, labels)
        split = -sum(size / 120 * np.log2(size / 120) for size in sizes)
        left = brute_force.cost("entropy", labels, [1] * 120) / 120 - gain
        assert ranked.loc[name].tolist()[:4] == pytest.approx(
            [left, gain, gain / split, best_gain("gini", column, labels)[0]]
        )
    assert ranked["information_gain"].is_monotonic_decreasing


def test_numbers_equal_brute_force():
    table = tables.number_table(70)
    with tables.tiny_pieces(9):
        ranked = rank_features(table.drop_columns("amount"), table["amount"])
    gains = {
        name: best_gain("squared_error", table[name].to_pylist(), table["amount"].to_pylist())[0]
        for name in table.drop_columns("amount").column_names
    }
    assert ranked["variance_gain"].to_dict() == pytest.approx(gains)
    by_chance = (len(table["colour"].unique()) - 1) * np.var(table["amount"].to_numpy(), ddof=1) / 70
    assert ranked.loc["colour", "adjusted_gain"] == pytest.approx(gains["colour"] - by_chance)


def test_every_column_is_ranked():
    table = pa.table(
        {"id": [f"row {n}" for n in range(256)], "same": [1] * 256, "none": [None] * 256, "y": [0, 1] * 128}
    )
    ranked = rank_features(table, "y")
    assert ranked[["information_gain", "gain_ratio"]].T.to_dict("list") == {
        "id": [1, 1 / 8],
        "none": [0, 0],
        "same": [0, 0],
    }
    with pytest.raises(DisttreeError, match="`task` is 'other'"):
        rank_features(table, "y", "other")


def test_a_cluster_gives_the_same_table(cluster):
    table = tables.class_table()
    expected = rank_features(table, "label")
    with cluster.get_client():
        assert rank_features(
            dd.from_pandas(tables.shuffled(table).to_pandas(), npartitions=5), "label"
        ).equals(expected)


def test_the_command_prints_bars_json_or_csv(tmp_path):
    table = tables.class_table().rename_columns({"when": "=when\x1b"})
    command = ("rank", tables.write_parts(table, tmp_path, 3), "--target", "label")
    expected = rank_features(table, "label")
    lines = output(*command).splitlines()
    assert (lines[1].split()[0], lines[1].count("█"), len(lines)) == ("size", 20, 5)
    assert all(line.isprintable() for line in lines)
    assert pd.DataFrame(json.loads(output(*command, "--json"))).set_index("feature").equals(expected)
    written = pd.read_csv(io.StringIO(output(*command, "--format", "csv")), index_col="feature")
    assert "'=when\x1b" in written.index
    np.testing.assert_allclose(written, expected)


def test_an_identifier_too_varied_to_count_is_ranked():
    rows = np.arange(70_000)
    with pytest.warns(DisttreeWarning, match="'id' has over 65,536 categories"):
        ranked = rank_features(pa.table({"id": rows.astype(str), "x": rows % 2, "y": rows % 2}), "y")
    assert ranked["information_gain"].to_dict() == {"x": 1, "id": 0}
