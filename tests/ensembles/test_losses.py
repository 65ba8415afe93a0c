"""The arithmetic that the losses rest on."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disttree._native.elementary import exp_of_negative
from disttree.histograms.fixed_point import exact_sum


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.floats(-700, 0))
def test_sums_are_exact_and_the_exponential_is_right(values, x):
    assert exact_sum(np.array(values)) == sum(map(Fraction, values))
    assert exp_of_negative(x) == pytest.approx(np.exp(x), rel=1e-15, abs=0)
