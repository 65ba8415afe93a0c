"""Dask collections as input, on threads and on worker processes."""

import itertools
import time
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from distributed import get_task_stream

from disttree import DecisionTreeClassifier, DecisionTreeRegressor, DisttreeError
from disttree._native.tuning import tuned
from tests.helpers import reading, tables

fingerprint = partial(reading.fingerprint, max_depth=5)


@pytest.fixture(params=["threads", "cluster"])
def _engine(request):
    if request.param == "cluster":
        request.getfixturevalue("client")


@pytest.fixture(scope="module")
def frame():
    return tables.class_table().to_pandas()


@pytest.fixture(scope="module")
def expected(frame):
    return DecisionTreeClassifier(max_depth=5).fit(frame, "label")


@pytest.mark.usefixtures("_engine")
class TestOnEachEngine:
    @pytest.mark.parametrize("n_partitions", [1, 3, 12])
    def test_partitions_do_not_matter(self, frame, expected, n_partitions):
        assert fingerprint(dd.from_pandas(frame, npartitions=n_partitions), "label") == expected.fingerprint_

    def test_partitions_may_be_empty(self, frame):
        lazy = dd.from_pandas(frame.sort_values("count", ignore_index=True), npartitions=8)
        assert fingerprint(lazy[lazy["count"] > 6], "label") == fingerprint(
            frame[frame["count"] > 6], "label"
        )

    def test_a_target_partitioned_in_its_own_way_is_aligned(self, frame, expected):
        lazy, label = dd.from_pandas(frame, npartitions=4), frame["label"]
        for y in (
            lazy["label"],
            dd.from_pandas(label, npartitions=7),
            da.from_array(label.to_numpy(str), chunks=701),
            label,
            label.tolist(),
        ):
            assert fingerprint(lazy.drop(columns="label"), y) == expected.fingerprint_

    def test_a_target_read_from_the_same_files_is_aligned(self, expected, tmp_path):
        lazy = dd.read_parquet(tables.write_parts(tables.class_table(), tmp_path, 12))
        assert fingerprint(lazy.drop(columns="label"), lazy["label"]) == expected.fingerprint_
        assert (
            fingerprint(lazy.drop(columns="label"), dd.read_parquet(tmp_path)["label"])
            == expected.fingerprint_
        )

    def test_a_target_that_does_not_line_up_is_an_error(self, frame):
        x = dd.from_pandas(frame.drop(columns="label"), npartitions=4)
        reordered = dd.from_pandas(frame["label"].sample(frac=1, random_state=0), npartitions=4, sort=False)
        with pytest.raises(DisttreeError, match="do not line up"):
            fingerprint(x, reordered)
        with pytest.raises(DisttreeError, match="2,999 values but the data has 3,000 rows"):
            fingerprint(x, dd.from_pandas(frame["label"][1:], npartitions=4))

    def test_a_dataframe_gets_lazy_predictions(self, frame, expected):
        lazy = dd.from_pandas(frame, npartitions=3)
        predicted, shares = expected.predict(lazy), expected.predict_proba(lazy)
        assert isinstance(predicted, dd.Series)
        assert predicted.compute().tolist() == expected.predict(frame).tolist()
        assert list(shares.columns) == list(expected.classes_)
        np.testing.assert_array_equal(shares.compute(), expected.predict_proba(frame))
        assert expected.score(lazy, "label") == expected.score(frame, "label")

    def test_arrays(self):
        random = np.random.default_rng(0)
        x, weight = random.normal(size=(2000, 5)), random.random(2000)
        y = x[:, 0] + x[:, 3] ** 2
        lazy = da.from_array(x, chunks=(300, 2))
        model = DecisionTreeRegressor(max_depth=5).fit(lazy, da.from_array(y, chunks=777), weight)
        assert model.fingerprint_ == DecisionTreeRegressor(max_depth=5).fit(x, y, weight).fingerprint_
        assert isinstance(model.predict(lazy), da.Array)
        np.testing.assert_array_equal(model.predict(lazy).compute(), model.predict(x))
        classifier = DecisionTreeClassifier(max_depth=3).fit(lazy, y > 1)
        np.testing.assert_array_equal(classifier.predict_proba(lazy).compute(), classifier.predict_proba(x))

    def test_an_error_in_a_task_keeps_its_type_and_words(self, frame):
        with pytest.raises(DisttreeError, match=r"weight 'w' has a value that is negative \(-1\)"):
            fingerprint(dd.from_pandas(frame.assign(w=-1), npartitions=3), "label", "w")


def test_data_that_changes_between_passes_is_an_error():
    calls = itertools.count()

    def make(_):
        return pd.DataFrame({"x": [0, 1], "y": [0, 1 + next(calls)]})

    with pytest.raises(DisttreeError, match="changed between two passes"):
        fingerprint(dd.from_map(make, [0], meta={"x": int, "y": int}), "y")


def test_the_workers_do_the_counting_and_keep_nothing_afterwards(client, expected, tmp_path):
    folder = tables.write_parts(tables.class_table(), tmp_path, 12)
    with get_task_stream(client) as tasks:
        assert fingerprint(folder, "label") == expected.fingerprint_
    assert {task["worker"] for task in tasks.data if "histogram" in task["key"]} == set(client.nthreads())
    deadline = time.monotonic() + 30
    while any(client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(client.has_what().values())


def test_rows_do_not_reach_the_driver(client, tmp_path):
    """What the driver fetches is as large for 600,000 rows as for 200,000."""

    def largest_result(n_rows):
        folder = tables.write_parts(tables.class_table(n_rows), tmp_path / str(n_rows), 4)
        with get_task_stream(client) as tasks, tuned(large_node_bytes=0):  # no rows move between workers
            fingerprint(folder, "label")
        return max(task["nbytes"] for task in tasks.data if "encode" not in task["key"])

    assert largest_result(600_000) < 1.1 * largest_result(200_000)


def test_a_fit_may_run_inside_a_task(client, frame, expected):
    model = client.submit(DecisionTreeClassifier(max_depth=5).fit, frame, "label").result(timeout=120)
    assert model.fingerprint_ == expected.fingerprint_


def test_a_local_cluster_listens_on_loopback_only(cluster):
    processes = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in cluster.workers.values())]
    listening = [c for each in processes for c in each.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_integers_that_pandas_made_floats_are_read(tmp_path):
    table = pa.table({"i": [None, 1, 2, 3], "y": [0, 0, 1, 1]})
    assert fingerprint(dd.read_parquet(tables.write_parts(table, tmp_path, 2)), "y") == fingerprint(
        table, "y"
    )


@pytest.mark.usefixtures("_engine")
@pytest.mark.filterwarnings("ignore:Dask currently has limited support")  # from `.values` on strings
@pytest.mark.parametrize(
    "reorder", [lambda d: d.sort_values("count"), lambda d: d.merge(d[["when"]], on="when")]
)
def test_rows_in_no_fixed_order_are_not_paired_by_position(frame, reorder):
    lazy = reorder(dd.from_pandas(frame, npartitions=4))
    expected = fingerprint(lazy[["size", "label"]], "label")
    assert fingerprint(lazy[["size"]], lazy["label"]) == expected
    with pytest.raises(DisttreeError, match="sort, join or shuffle"):
        fingerprint(lazy[["size"]], lazy["label"].values)
    kept = lazy.persist()
    assert fingerprint(kept[["size"]], kept["label"].values) == expected
