"""The arithmetic that the losses rest on."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disttree._native.elementary import exp_of_negative
from disttree.histograms.fixed_point import exact_size, exact_sum


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.floats(-700, 0))
def test_sums_are_exact_and_the_exponential_is_right(values, x):
    assert exact_sum(np.array(values)) == sum(map(Fraction, values))
    assert exp_of_negative(x) == pytest.approx(np.exp(x), rel=1e-15, abs=0)


@pytest.mark.quick
@pytest.mark.parametrize("exponents", [(-3, 3), (-1074, -1020), (-1074, 1023), (1015, 1023)])
def test_sums_of_chosen_values_over_many_blocks(exponents):
    random = np.random.default_rng(0)
    values = np.ldexp(random.uniform(-1, 1, (2, 2500)), random.integers(*exponents, (2, 2500)))
    is_chosen = random.random(2500) < 0.7
    chosen = values[:, is_chosen].ravel()
    assert exact_sum(values, is_chosen) == sum(map(Fraction, chosen))
    assert exact_size(values, is_chosen) == (sum(map(Fraction, abs(chosen))), abs(chosen).max())
