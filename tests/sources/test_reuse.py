"""Rows that are kept between readings give the tree that reading again gives, within their allowance."""

import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

from disttree import Files
from disttree._native.tuning import tuned
from disttree.sources import open_source
from disttree.sources.base import Request
from disttree.sources.csv.blocks import Reader
from disttree.sources.held import Allowance
from disttree.sources.parquet.row_groups import RowGroups
from tests.helpers.reading import columns, fingerprint


def _table(n_rows=400):
    random = np.random.default_rng(0)
    x, n = random.normal(size=n_rows), random.integers(0, 50, n_rows)
    return pa.table({"x": x, "n": n, "word": random.choice(["a", "b"], n_rows), "y": x + n / 25 > 1})


@pytest.fixture
def readings(monkeypatch):
    """How often each span of a CSV file, or run of row groups, was decoded."""
    counts, blocks, read = Counter(), Reader.blocks, RowGroups.read
    monkeypatch.setattr(Reader, "blocks", lambda own: counts.update([own._span.start]) or blocks(own))
    monkeypatch.setattr(RowGroups, "read", lambda own, n: counts.update(own.groups[:1]) or read(own, n))
    return counts


@pytest.mark.parametrize(("name", "most"), [("t.csv", 3), ("t.parquet", 2)])
def test_files_are_decoded_once_as_far_as_there_is_room(tmp_path, readings, name, most):
    table, path = _table(), tmp_path / name
    csv.write_csv(table, path) if most == 3 else pq.write_table(table, path, row_group_size=100)
    expected = fingerprint(table, max_depth=3)
    for room, times in ((1 << 20, {1}), (table.nbytes // 2, {1, most}), (0, {most})):
        readings.clear()
        with tuned(reread_bytes=room, text_bytes=512, partition_rows=100):
            assert fingerprint(path, max_depth=3, n_jobs=1) == expected
        assert {min(readings.values()), max(readings.values())} == times


def _read_within(data, allowance):
    source = open_source(data)
    with tuned(text_bytes=64):
        return source.select(Request(source.columns, allowance=allowance)).partitions


def _values(partitions):
    return pa.Table.from_batches([batch for each in partitions for batch in each.batches()]).to_pydict()


@pytest.mark.parametrize(
    ("last", "options", "first_value"),
    [
        ("2.5", {}, 1.25),
        ("NA", {}, 1.25),
        ("1.000,5", {}, 1250.0),
        ("7", {"decimal": ","}, 1250),
        ("2.5", {"text": ["x"]}, "1.250"),
    ],
)
def test_a_late_cell_or_an_option_overrules_floats_that_were_kept(tmp_path, last, options, first_value):
    (tmp_path / "t.csv").write_text("x|y\n" + "1.250|1\n" * 200 + f"{last}|0\n")
    files = Files(tmp_path / "t.csv", **options)
    found = _values(_read_within(files, Allowance(1 << 20)))
    assert found == columns(files)
    assert repr(found["x"][0]) == repr(first_value)


def test_kept_rows_never_travel_and_are_freed_by_the_second_reading(tmp_path):
    csv.write_csv(table := _table(40), tmp_path / "t.csv")
    partitions = _read_within(tmp_path / "t.csv", allowance := Allowance(1 << 20))
    assert _values(partitions) == table.to_pydict()
    assert not allowance.takes(1 << 20)
    assert _values(pickle.loads(pickle.dumps(partitions))) == table.to_pydict()
    assert _values(partitions) == _values(partitions) == table.to_pydict()
    assert allowance.takes(1 << 20)


def test_a_reading_that_stopped_early_is_not_taken_for_the_whole(tmp_path):
    csv.write_csv(table := _table(40), tmp_path / "t.csv")
    partitions = _read_within(tmp_path / "t.csv", Allowance(1 << 20))
    next(partitions[0].batches())
    assert _values(partitions) == table.to_pydict()


@pytest.mark.parametrize(("use_dictionary", "is_kept"), [(False, False), (True, True)])
def test_parquet_that_is_only_copied_is_not_kept(tmp_path, use_dictionary, is_kept):
    table = pa.table({"x": np.random.default_rng(0).normal(size=20_000)})
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=use_dictionary)
    _values(_read_within(tmp_path / "t.parquet", allowance := Allowance(1 << 20)))
    assert allowance.takes(1 << 20) != is_kept
