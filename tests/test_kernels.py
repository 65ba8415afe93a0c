"""Kernels against plain NumPy or Python."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree import impurity
from disttree.binning.summaries import Span
from disttree.columns.ordering import Keys
from disttree.columns.ranking import Ranker
from disttree.histograms import fixed_point

INT64 = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9)


@settings(max_examples=300)
@given(cuts=st.lists(INT64, max_size=40), others=st.lists(INT64, max_size=20))
def test_ranking_equals_a_binary_search(cuts, others):
    sorted_cuts = np.sort(np.array(cuts, np.int64))
    keys = np.concatenate([sorted_cuts, sorted_cuts + 1, sorted_cuts - 1, np.array(others, np.int64)])
    codes = np.empty(len(keys), np.uint8)
    Ranker(Keys(sorted_cuts, None)).fill(Keys(keys, None), codes)
    assert codes.tolist() == (np.searchsorted(sorted_cuts, keys) + 1).tolist()


@settings(max_examples=300)
@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log2_is_accurate(x):
    assert impurity.log2(x) == pytest.approx(math.log2(x), rel=1e-15, abs=0)


@settings(max_examples=200)
@given(st.lists(st.floats(1e-3, 1e12) | st.floats(-1e12, -1e-3) | st.just(0.0), min_size=1))
def test_fixed_point_sums_and_squares_are_exact(values):
    point = fixed_point.FixedPoint.holding(Span().add(np.array(values)))
    digits = fixed_point.digits(point.units(np.array(values)), point.n_digits)
    for power, terms in ((1, digits), (2, fixed_point.products(digits, digits))):
        total = fixed_point.to_integers(terms.sum(axis=0, keepdims=True))[0]
        assert total * Fraction(2) ** (power * point.exponent) == sum(Fraction(v) ** power for v in values)
