"""Queries, datasets, streams and sparse matrices train the tree of their rows."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from scipy import sparse

import disttree
from disttree import DecisionTreeClassifier, DisttreeError, DisttreeWarning, GradientBoostingRegressor
from disttree._native.tuning import tuned
from tests.helpers.reading import fingerprint
from tests.helpers.tables import class_table

TABLE = class_table(2000).rename_columns({"label": "y", "size": '^a "size".*$'})


class Exporter:
    """Has nothing but the protocol, and gives its rows once."""

    def __init__(self, batches, schema):
        self._reader = pa.RecordBatchReader.from_batches(schema, batches)

    def __arrow_c_stream__(self, requested_schema=None):
        return self._reader.__arrow_c_stream__(requested_schema)


def dataset(table, folder, file_format):
    options = {"max_rows_per_group": 300, "max_rows_per_file": 900, "use_threads": False}
    ds.write_dataset(table, folder, format=file_format, existing_data_behavior="delete_matching", **options)
    return ds.dataset(folder, format=file_format)


FORMS = {
    "reader": lambda table, _: table.to_reader(150),
    "exporter": lambda table, _: Exporter(table.to_batches(7), table.schema),
    "lazy frame": lambda table, _: pytest.importorskip("polars").from_arrow(table).lazy(),
    "relation": lambda table, _: pytest.importorskip("duckdb").connect().from_arrow(table),
    "parquet dataset": lambda table, folder: dataset(table, folder, "parquet"),
    "filtered dataset": lambda table, folder: dataset(table, folder, "parquet").filter(
        pc.field("count") >= 0
    ),
    "ipc dataset": lambda table, folder: dataset(table, folder, "ipc"),
    "scanner": lambda table, _: ds.dataset(table).scanner(),
}


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(name, marks=[] if name in ("lazy frame", "relation") else pytest.mark.every_stack)
        for name in FORMS
    ],
)
def test_each_form_fits_and_predicts_as_its_table(form, tmp_path):
    def made(table=TABLE):
        return FORMS[form](table, tmp_path)

    tree = DecisionTreeClassifier(max_depth=5).fit(TABLE, "y")
    nested = TABLE.append_column("s", pa.array([{"e": [n % 7, n % 5]} for n in range(len(TABLE))]))
    with tuned(batch_rows=64, partition_rows=500, reused_bytes=20_000):  # most batches go to the disk
        assert fingerprint(made(), max_depth=5) == tree.fingerprint_
        assert fingerprint(made(TABLE.drop_columns("y")), TABLE["y"], max_depth=5) == tree.fingerprint_
        assert fingerprint(made(nested)) == fingerprint(nested) != fingerprint(TABLE)
        assert tree.predict(made()).tolist() == tree.predict(TABLE).tolist()
        assert tree.score(made(), "y") == tree.score(TABLE, "y")
        assert len(DecisionTreeClassifier(min_samples_split=10**6).fit(TABLE, "y").predict(made())) == len(
            TABLE
        )


def test_hive_folders_of_a_dataset_and_a_cluster(client, tmp_path):
    ds.write_dataset(TABLE, tmp_path, format="parquet", partitioning=["count"], partitioning_flavor="hive")
    with tuned(reused_bytes=0):
        for data in (ds.dataset(tmp_path, partitioning="hive"), TABLE.to_reader(150)):
            assert fingerprint(data, max_depth=3) == fingerprint(TABLE, max_depth=3)


def test_a_lazy_frame_with_integers_that_arrow_lacks():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"x": pl.Series([1, 2**100], dtype=pl.Int128), "y": [0, 1]})
    assert fingerprint(frame.lazy()) == fingerprint(frame)


def test_a_stream_is_not_held_whole():
    random, held = np.random.default_rng(0), []

    def batches():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            yield pa.record_batch({name: pc.round(random.random(30_000)) for name in "abcy"})

    schema = pa.schema(dict.fromkeys("abcy", pa.float64()))
    model = DecisionTreeClassifier(max_depth=1, memory_limit="16MB").fit(Exporter(batches(), schema), "y")
    assert model.metadata_["rows"] == 1_200_000  # which take 38 MB
    assert max(held) - held[0] < 16e6


def test_a_query_is_run_once_and_its_faults_are_explained():
    duckdb, pl = pytest.importorskip("duckdb"), pytest.importorskip("polars")
    (connection := duckdb.connect()).execute("CREATE SEQUENCE counter")
    fingerprint(connection.sql("SELECT nextval('counter') % 9 AS x, range % 2 AS y FROM range(5000)"))
    assert connection.sql("SELECT currval('counter')").fetchall() == [(5000,)]
    failing = pl.LazyFrame({"x": ["a"], "y": [1]}).with_columns(pl.col("x").cast(pl.Int64))
    with pytest.raises(DisttreeError, match=r"Cannot read the polars\.LazyFrame"):
        fingerprint(failing)
    fingerprint(reader := TABLE.to_reader())
    with (
        pytest.warns(DisttreeWarning, match="gives them once"),
        pytest.raises(DisttreeError, match="no rows"),
    ):
        fingerprint(reader)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, bool])
def test_a_sparse_matrix_is_its_dense_one(form, dtype):
    random = np.random.default_rng(0)
    dense = (random.normal(0, 5, (2500, 12)) * (random.random((2500, 12)) < 0.2)).astype(dtype)
    y = (dense[:, 0] > 0) ^ (dense[:, 7] != 0)
    if dense.dtype.kind == "f":
        dense[::50, 7] = np.nan
    with tuned(batch_rows=64):
        model = DecisionTreeClassifier(max_depth=4).fit(form(dense), y)
        assert model.fingerprint_ == fingerprint(dense, y, max_depth=4)
        assert np.array_equal(model.predict_proba(form(dense)), model.predict_proba(dense))


def test_a_sparse_matrix_is_never_dense_whole(client):
    matrix = sparse.random_array((40_000, 200), density=0.01, format="csr", rng=0)
    y = matrix[:, [3]].toarray().ravel()
    on_dask = GradientBoostingRegressor(n_estimators=2).fit(matrix, y)
    with disttree.use_engine("threads"), tuned(batch_rows=1024, batch_values=1 << 18):
        model = GradientBoostingRegressor(n_estimators=2).fit(matrix, y)
        tracemalloc.start()
        model.predict(matrix)
        DecisionTreeClassifier(max_depth=1, n_jobs=1).fit(matrix, y > 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert model.fingerprint_ == on_dask.fingerprint_
    assert peak < 40_000 * 200 * 8


def test_a_sparse_matrix_that_cannot_fit_is_refused_at_once():
    with pytest.raises(DisttreeError, match=r"1,000,000,000 rows and 200,000 columns takes 200,000\.0 GB"):
        fingerprint(sparse.coo_array((10**9, 200_000)), np.broadcast_to(0, 10**9))
