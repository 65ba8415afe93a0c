"""Tables that neither deltalake nor pyiceberg wrote. `tests/saved/sail/tables.sql` made them."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from disttree import DisttreeError, Files
from tests import SAVED
from tests.helpers.lakes import assert_same

LEFT = pa.Table.from_pylist(
    [
        {"n": n, "part": n % 2, "s": {"x": n / 4, "k": str(n % 3)}, "y": "a" if n % 5 < 2 else "b"}
        for n in range(20)
        if n % 7 != 3
    ]
)
KEPT = (pc.field("part") == 1) & (pc.field("s", "x") > 1)


def test_delta_with_deletion_vectors_and_column_mapping():
    assert_same(SAVED / "sail/delta", LEFT)
    assert_same(Files(SAVED / "sail/delta", where="part = 1 and s.x > 1"), LEFT.filter(KEPT))


def test_iceberg_with_each_kind_of_delete(object_store):
    import s3fs

    s3fs.S3FileSystem(**object_store.options).put(str(SAVED / "sail"), "bucket/sail", recursive=True)
    options = {"storage_options": object_store.options}
    assert_same(Files("s3://bucket/sail/iceberg", **options), LEFT)
    assert_same(Files("s3://bucket/sail/iceberg", where="part = 1 and s.x > 1", **options), LEFT.filter(KEPT))
    with pytest.raises(DisttreeError, match="has equality deletes"):
        assert_same(Files("s3://bucket/sail/equality", **options), LEFT)
