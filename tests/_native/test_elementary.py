"""Our own elementary functions, against the C library's."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree._native.elementary import log2

pytestmark = pytest.mark.quick


@settings(max_examples=300)
@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log2_is_accurate(x):
    assert log2(x) == pytest.approx(math.log2(x), rel=1e-15, abs=0)
