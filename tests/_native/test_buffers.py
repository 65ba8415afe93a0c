import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from disttree._native import rows_where


@given(st.lists(st.booleans()))
def test_rows_where_is_flatnonzero(flags):
    rows = rows_where(np.array(flags, bool))
    assert (rows.dtype, rows.tolist()) == (np.uint32, np.flatnonzero(flags).tolist())
