"""Promise 1: the same rows and parameters give the same model, however they arrive."""

from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.helpers import tables

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*only one class", "ignore:.*never cuts", "ignore:.*near-identical spellings"
)

TREE_PARAMETERS = st.fixed_dictionaries(
    {},
    optional={
        "max_bins": st.integers(2, 6) | st.none(),
        "min_samples_leaf": st.integers(1, 3),
        "max_leaf_nodes": st.integers(2, 8),
        "max_depth": st.integers(1, 5),
    },
)
CLASSIFIERS = st.builds(
    lambda criterion, class_weight, more: DecisionTreeClassifier(
        criterion, class_weight=class_weight, **more
    ),
    st.sampled_from(["gini", "entropy", "error"]),
    st.sampled_from([None, "balanced"]),
    TREE_PARAMETERS,
)
REGRESSORS = st.builds(
    lambda criterion, more: DecisionTreeRegressor(criterion, **more),
    st.sampled_from(["variance", "mae"]),
    TREE_PARAMETERS,
)
ID3 = st.builds(ID3Classifier, max_bins=st.sampled_from([None, 3]))
C45 = st.builds(
    C45Classifier,
    min_samples_leaf=st.integers(1, 2),
    prune=st.booleans(),
    max_bins=st.sampled_from([None, None, 3]),
)
JOBS = st.one_of(
    st.tuples(CLASSIFIERS | ID3, tables.labelled_tables()),
    st.tuples(REGRESSORS, tables.labelled_tables(tables.NUMBERS)),
)
ALL_JOBS = JOBS | st.tuples(C45, tables.labelled_tables(columns=tables.SMALL_VALUES))


def fingerprint_from_pieces(model, table, weight, data):
    rows = data.draw(st.permutations(range(len(table))))
    columns = data.draw(st.permutations(table.column_names))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(table)), max_size=5)))  # repeats make empty files
    model.set_params(n_jobs=data.draw(st.integers(1, 3)))
    with TemporaryDirectory() as folder, tables.tiny_pieces(data.draw(st.integers(1, 9))):
        tables.write_parts(table.take(rows).select(columns), folder, cuts, row_group_size=7)
        return model.fit(folder, "y", weight).fingerprint_


@settings(max_examples=200)
@given(job=ALL_JOBS, weight=st.sampled_from([None, "w"]), data=st.data())
def test_partitioning_order_and_threads_do_not_matter(job, weight, data):
    model, table = job
    whole = model.fit(table, "y", weight).fingerprint_
    assert fingerprint_from_pieces(model, table, weight, data) == whole
    assert isinstance(model, C45Classifier) or model.to_frame()["rows"][0] == len(table)


@settings(max_examples=15)
@given(job=ALL_JOBS, weight=st.sampled_from([None, "w"]), data=st.data())
def test_worker_processes_give_the_tree_of_threads(cluster, job, weight, data):
    model, table = job
    on_threads = model.fit(table, "y", weight).fingerprint_
    with cluster.get_client():
        assert fingerprint_from_pieces(model, table, weight, data) == on_threads


@given(job=JOBS, data=st.data())
def test_whole_weights_equal_repeated_rows(job, data):
    model, table = job
    counting_rows = {"min_samples_leaf": 1, "class_weight": None}
    model.set_params(**{name: value for name, value in counting_rows.items() if name in model.get_params()})
    repeats = data.draw(st.lists(st.integers(0, 3), min_size=len(table), max_size=len(table)).filter(any))
    repeated = model.fit(table.take(np.repeat(np.arange(len(table)), repeats)), "y").fingerprint_
    assert model.fit(table, "y", repeats).fingerprint_ == repeated


@pytest.mark.parametrize(
    ("model", "target"),
    [(DecisionTreeClassifier(max_depth=7), "label"), (DecisionTreeRegressor(max_depth=7), "amount")],
)
def test_sampled_quantile_bins_do_not_depend_on_the_order(model, target, tmp_path):
    table = tables.mixed_table(150_000).select(["size", "count", "colour", "when", target])  # past the sample
    whole = model.fit(table, target).fingerprint_
    for n_parts, arranged in [
        (1, table.sort_by("size")),
        (3, table.sort_by(target)),
        (12, tables.shuffled(table)),
    ]:
        assert (
            model.fit(tables.write_parts(arranged, tmp_path / str(n_parts), n_parts), target).fingerprint_
            == whole
        )
        nodes = model.to_frame()
        assert nodes["rows"][nodes["feature"].isna()].sum() == len(table)


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.to_pandas,
        lambda table: table.to_pandas(strings_to_categorical=True),
        lambda table: table.to_pandas().convert_dtypes(),
        lambda table: table.to_pandas().convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.to_pandas().astype(
            {"colour": object, "count": "float32", "when": "datetime64[s]"}
        ),
        lambda table: table.combine_chunks().to_batches()[0],
        pl.from_arrow,
        lambda table: pl.from_arrow(table).with_columns(pl.col("colour").cast(pl.Categorical)).lazy(),
        lambda table: dd.from_pandas(table.to_pandas(), npartitions=5),
    ],
)
def test_the_container_and_the_storage_types_do_not_matter(convert):
    table = tables.class_table()
    expected = DecisionTreeClassifier(max_depth=6, max_bins=16).fit(table, "label")
    model = DecisionTreeClassifier(max_depth=6, max_bins=16).fit(convert(table), "label")
    assert model.fingerprint_ == expected.fingerprint_
    assert list(np.asarray(model.predict(convert(table)))) == list(expected.predict(table))


def test_the_fingerprint_tells_models_apart():
    table = tables.class_table()
    renamed = table.rename_columns({"size": "sizes"})
    fits = [(3, table), (4, table), (3, table[1:]), (3, renamed)]
    assert len({DecisionTreeClassifier(max_depth=d).fit(t, "label").fingerprint_ for d, t in fits}) == len(
        fits
    )
