"""Footers are read where the tasks run, and a file is opened again only if its type is in doubt."""

import os
import threading
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier, DisttreeError, Files
from disttree.engines import map_on_engine
from disttree.sources import open_source
from disttree.sources.base import Request
from disttree.sources.parquet import opening
from tests.helpers.command import output
from tests.helpers.reading import fingerprint
from tests.helpers.stores import on_cue

N_FILES = 100
NULLS = [None, None]


def write(folder, usual, others):
    """Returns each file's rows. `others` has the column `x` of some files, by their numbers."""
    parts = [pa.table({"x": others.get(number, usual), "y": [number % 3, 0]}) for number in range(N_FILES)]
    for number, table in enumerate(parts):
        pq.write_table(table, folder / f"{number:03d}.parquet")
    return parts


@pytest.fixture
def opened(monkeypatch):
    """How often this process opens each file."""
    counts, real = Counter(), opening._native_file

    def counting(path):
        counts[path.name] += 1
        return real(path)

    monkeypatch.setattr(opening, "_native_file", counting)
    return counts


def type_of_x(data):
    return open_source(data, map_on_engine).select(Request(["x"])).schema.field("x").type


@pytest.mark.quick
def test_one_file_of_another_width_costs_two_more_openings(tmp_path, opened):
    write(tmp_path, pa.array([1, 2], pa.int32()), {70: pa.array([2**40, 3])})
    assert type_of_x(tmp_path) == pa.int64()
    assert {name for name, count in opened.items() if count > 1} == {"000.parquet", "070.parquet"}
    assert opened.total() == N_FILES + 2


@pytest.mark.quick
@pytest.mark.parametrize("with_values", [0, 1, 16, 17, 99])
def test_only_types_that_hold_a_value_count(tmp_path, with_values):
    others = {with_values: pa.array([None, 7.5]), 50: pa.array([1, 2], pa.int8())}
    write(tmp_path, pa.array(NULLS, pa.float64()), others | {60: pa.array(NULLS, pa.string())})
    assert type_of_x(tmp_path) == pa.float64()
    (tmp_path / f"{with_values:03d}.parquet").unlink()
    assert type_of_x(tmp_path) == pa.int8()


@pytest.mark.quick
def test_a_clash_names_the_first_files_with_values(tmp_path):
    write(tmp_path, pa.array(NULLS, pa.string()), {30: ["a", "b"], 31: ["c", "d"], 80: [1, 2]})
    with pytest.raises(DisttreeError, match=r"030.parquet but .*080.parquet"):
        type_of_x(tmp_path)


def test_the_driver_opens_no_footer(client, tmp_path, opened):
    rows = pa.concat_tables(write(tmp_path, pa.array([1, 2]), {}), promote_options="permissive")
    model = DecisionTreeClassifier().fit(Files(tmp_path, where="x > 0"), "y")
    assert len(model.predict(tmp_path)) == len(rows)
    assert model.fingerprint_ == fingerprint(rows)
    assert not opened


def test_commands_join_the_cluster_before_they_read_footers(cluster, tmp_path, opened, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    write(Path("data"), pa.array([1, 2]), {})
    for command in (
        "train data --target y --validate data --out m.json",
        "predict m.json data --out scored.parquet",
        "check data --model m.json",
        "rank data --target y",
    ):
        output(*command.split(), "--scheduler", cluster.scheduler_address)
    assert not opened


def test_a_worker_names_a_damaged_file(client, tmp_path):
    write(tmp_path, pa.array([1, 2]), {})
    os.truncate(tmp_path / "077.parquet", 100)
    with pytest.raises(DisttreeError, match=r"077.parquet is damaged"):
        open_source(tmp_path, map_on_engine)


def test_extension_types_are_the_driver_s(client, tmp_path):
    """pandas registers them when it first writes a frame, which the workers need not have done."""
    frame = pd.DataFrame({"x": pd.period_range("2024-01", periods=2, freq="M")})
    for number in range(20):
        frame.to_parquet(tmp_path / f"{number}.parquet")
    expected = open_source(tmp_path).select(Request(["x"])).schema
    assert type_of_x(tmp_path) == expected.field("x").type


def test_requests_to_a_store_overlap(tmp_path, monkeypatch):
    """Two files wait for each other, both for their footers and for their rows."""
    rows, pair = write(tmp_path, pa.array([1, 2]), {}), threading.Barrier(2)
    met = []

    def meet(operation, path, *_):
        if operation == "open" and Path(path).name in ("000.parquet", "063.parquet"):
            met.append(pair.wait(30))

    on_cue(monkeypatch, meet)
    assert fingerprint(f"folders://{tmp_path}", n_jobs=1) == fingerprint(
        pa.concat_tables(rows, promote_options="permissive")
    )
    assert len(met) >= 4
