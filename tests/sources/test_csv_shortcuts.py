"""Plain numbers and ISO timestamps take shortcuts, with which the general patterns must agree."""

from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disttree.sources.csv.cell_counts import count_cells
from disttree.sources.csv.spellings import SPELLINGS

_FORMS = [
    r"[01]",
    r"[+-]?[019]{1,4}",
    r"[+-]?[019]{0,4}\.[019]{3}",
    r"[+-]?[019]{1,2}\.[019]{0,4}",
    r"[+-]?[019]{1,2}(\.[019]{2,4})?[eE][+-]?[019]{1,2}",
    r"[+-]?(inf|Infinity)",
    r"-?[019]{18,20}",
]
_CELLS = [st.none(), *(st.from_regex(form, fullmatch=True) for form in _FORMS)]
_COLUMNS = st.lists(st.sampled_from(_CELLS), min_size=1, max_size=3).flatmap(
    lambda forms: st.lists(st.one_of(forms), min_size=1, max_size=5)
)


@settings(max_examples=80)
@given(_COLUMNS, st.sampled_from([1, 150]))
def test_bytes_and_patterns_give_the_same_counts(cells, n_copies):
    """With many copies of the first cell, the sample misses the others but the last."""
    column = pa.array(["sliced off", *cells[:1] * n_copies, *cells[1:]], pa.string())[1:]
    counts, floats = count_cells(column, ())
    by_patterns, _ = count_cells(column, ("a word that no cell has",))
    assert counts == replace(by_patterns, amounts=None, units=())
    assert floats.to_pylist() == [cell and float(cell) for cell in column.to_pylist()]


@pytest.mark.parametrize(
    ("cells", "traits"),
    [
        (["0", "-0", "10"], set()),
        (["1", "-07"], {"padded"}),
        (["1", "1e3"], {"fraction"}),
        (["1"] * 99 + ["1.5"], {"fraction"}),
        (["1", "9" * 19], {"long"}),
    ],
)
def test_traits_of_whole_numbers(cells, traits):
    assert count_cells(pa.array(cells), ())[0].fits["."].traits == traits


@pytest.mark.parametrize("day", ["2024-02-29", "2023-02-29", "2024-13-01", "0000-01-01", "9999-12-31"])
def test_iso_timestamps_are_read_as_beside_any_other_cell(day):
    clocks = ["T00:00:00", " 23:59:50.0", " 10:20:30.500", "T10:00:00.000000100", " 10:00:00.102"]
    cells = [None, *(day + clock + zone for clock in clocks for zone in ("", "Z", "+00", "-0500", "-03:30"))]
    standard = SPELLINGS["dmy"].standard
    assert standard(pa.array(cells)) == standard(pa.array([*cells, "1 May 2024"]))[:-1]
