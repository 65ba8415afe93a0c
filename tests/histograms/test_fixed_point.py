"""Fixed-point sums, against Python's fractions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree.dataset.binning.summaries import Span
from disttree.histograms import fixed_point
from disttree.histograms.plain_moments import add_squares

pytestmark = pytest.mark.quick


@given(st.lists(st.floats(-(2.0**30), 2.0**30).map(lambda x: round(x * 2**53) / 2**53), min_size=1))
def test_squares_in_registers_are_exact(values):
    out = np.zeros((1, 6), np.int64)
    add_squares(np.zeros(len(values), np.int32), np.array(values), 2.0**53, out)
    assert fixed_point.to_integers(out)[0] == sum((Fraction(value) * 2**53) ** 2 for value in values)


@settings(max_examples=200)
@given(st.lists(st.floats(1e-3, 1e12) | st.floats(-1e12, -1e-3) | st.just(0.0), min_size=1))
def test_fixed_point_sums_and_squares_are_exact(values):
    point = fixed_point.FixedPoint.holding(Span().add(np.array(values)))
    digits = fixed_point.digits(point.units(np.array(values)), point.n_digits)
    for power, terms in ((1, digits), (2, fixed_point.products(digits, digits))):
        total = fixed_point.to_integers(terms.sum(axis=0, keepdims=True))[0]
        assert total * Fraction(2) ** (power * point.exponent) == sum(Fraction(v) ** power for v in values)
