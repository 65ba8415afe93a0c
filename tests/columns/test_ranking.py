"""Ranking values among cuts, against NumPy's binary search."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from disttree.columns.ordering import Keys, float_keys
from disttree.columns.ranking import Ranker
from disttree.model.codes import Encoder, FeatureCoder, ThresholdCoder

pytestmark = pytest.mark.quick

INT64 = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9)


LONG = 2100  # past the rows for which no table is made


def spaced(first, steps):
    return [cut for cut in itertools.accumulate(steps, initial=first) if cut < 2**63]


EVEN_CUTS = st.builds(
    lambda first, steps, packing: spaced(first, [step << packing for step in steps]),
    INT64,
    st.lists(st.integers(1, 20), max_size=40),
    st.integers(0, 60),
)


@settings(max_examples=600)
@given(
    cuts=st.lists(INT64, max_size=40) | EVEN_CUTS,
    others=st.lists(INT64, max_size=20),
    n_below=st.integers(0, 2),
)
def test_ranking_equals_a_binary_search(cuts, others, n_below):
    cuts = np.sort(np.array(cuts, np.int64))
    keys = np.concatenate([cuts, cuts + 1, cuts - 1, [0, 1, -1, -(2**63), 2**63 - 1, *others]])
    ranker = Ranker(
        Keys(np.append([0] * n_below, cuts) if n_below else cuts, np.arange(len(cuts) + n_below) < n_below)
    )
    for own in (keys, np.resize(keys, LONG)):
        codes = np.empty(len(own), np.uint8)
        ranker.fill(Keys(own, None), codes)
        assert_array_equal(codes, np.searchsorted(cuts, own) + 1 + n_below)


@settings(max_examples=300)
@given(
    cuts=st.lists(st.floats(allow_nan=False, width=32), max_size=9)
    | st.lists(st.floats(allow_nan=False), max_size=2)
    | st.lists(st.integers(-40, 40).map(lambda n: n / 4), unique=True)
    | st.lists(st.integers(-40, 40).map(lambda n: n / 10), unique=True),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_ranking_floats_equals_a_binary_search(cuts, dtype):
    cuts = np.sort(np.array(cuts, np.float64))
    with np.errstate(over="ignore"):
        exact = np.append(cuts, [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf]).astype(dtype)
        floats = np.resize([exact, np.nextafter(exact, np.inf), np.nextafter(exact, -np.inf)], LONG)
    batch = pa.record_batch({"a": floats, "b": floats[::-1], "c": floats.astype(np.float64)})[3:]
    coders = [
        FeatureCoder(each.name, len(cuts) + 2, ThresholdCoder(each.type, float_keys(cuts)))
        for each in batch.schema
    ]
    values = np.stack(batch.columns, axis=1)
    assert_array_equal(
        Encoder(coders)(batch).narrow, np.where(np.isnan(values), 0, np.searchsorted(cuts, values) + 1)
    )
