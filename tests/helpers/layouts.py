"""Tiny data sets, laid out in folders on a disk or in a store."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from disttree import DecisionTreeClassifier
from tests.helpers import stores  # noqa: F401 - it registers folders://

TABLE = pa.table({"x": [1, 2, 3, 4], "label": ["a", "a", "b", "b"]})
everywhere = pytest.mark.parametrize("scheme", ["", "folders://"])


def lay_out(folder, *names, table=TABLE):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / name) if name.endswith(".parquet") else (folder / name).touch()


def tiny_tree(data=TABLE, **parameters):
    return DecisionTreeClassifier(**parameters).fit(data, "label")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
