"""Columns as text, against the words that rules and reports give each value."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from disttree.columns import Labels, value_words
from disttree.inference.value_text import as_text, feature_text
from disttree.model.schema import Feature

TICKS = [0, 1, -1, 1500, 90_061_000, -90_061_010, 1_700_000_000_120]
COLUMNS = [
    pa.array([0, -7, 2**62]),
    pa.array([True, False]),
    pa.array([0.0, 3.0, -2.5, 0.1, 12345678901.0, 1e300, np.inf]),
    pa.array([0.1, 7, -1.5], pa.float32()),
    pa.array(map(Decimal, ["0", "100", "-1.50", "0.001"]), pa.decimal128(38, 10)),
    pa.array([0, -1, 20_000], pa.date32()),
    pa.array([0, 1500, 86_399_000], pa.time32("ms")),
    *(pa.array(TICKS, pa.duration(unit)) for unit in ("s", "ms", "ns")),
    *(pa.array(TICKS, pa.timestamp("ms", zone)) for zone in (None, "UTC", "America/New_York", "-03:30")),
]


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
@pytest.mark.every_stack
def test_values_read_as_in_the_rules(column):
    labels = Labels(column.type)
    distinct, indices = labels.encode(column)
    expected = value_words(labels.values(distinct.take(indices)), column.type)
    with_null = pa.concat_arrays([column, pa.nulls(1, column.type)])
    assert feature_text(with_null, Feature("x", column.type)).to_pylist() == [*expected, None]


@pytest.mark.parametrize(
    ("trained_on", "column", "expected"),
    [
        (pa.bool_(), pa.array(["True", "False", "1", None]), ["true", "false", "1", None]),
        (pa.bool_(), pa.array([1.0, 0.0, np.nan]), ["true", "false", None]),
        (pa.date32(), pa.array([0, 60], pa.timestamp("s")), ["1970-01-01", "1970-01-01 00:01:00"]),
        (
            pa.timestamp("us", "+01:00"),
            pa.array([0], pa.timestamp("s", "UTC")),
            ["1970-01-01 01:00:00+01:00"],
        ),
        (
            pa.timestamp("s", "No/Where"),
            pa.array([0], pa.timestamp("s", "UTC")),
            ["1970-01-01 00:00:00+00:00"],
        ),
        (pa.int64(), pa.array([None], pa.list_(pa.int8())), [None]),
    ],
)
def test_another_storage_gives_the_features_own_words(trained_on, column, expected):
    assert feature_text(column, Feature("x", trained_on)).to_pylist() == expected


def test_text_stays_as_it_is():
    texts = ["", " 1.50 ", "a,'b'", "Z", None]
    assert as_text(pa.array(texts, pa.large_string()).dictionary_encode()).to_pylist() == texts
