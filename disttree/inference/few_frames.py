"""Read the few rows of a pandas dataframe as plain Python values.

The usual way judges a column by its type, and not cell by cell. So only those types are read here whose
cells mean what the column would; it is left to judge the rest.
"""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from disttree.columns import Kind
from disttree.dataset.matching import open_for
from disttree.dataset.records import MOMENTS
from disttree.errors import DisttreeError
from disttree.model import Feature, Fitted
from disttree.model.float_routing import WHOLE_FLOATS
from disttree.sources import MemorySource

CellReader = Callable[[Any], Any]

_REFUSED = object()  # in place of a cell; no feature takes it


class FrameReader:
    """For dataframes with these columns and dtypes. Nothing in it changes once it is made."""

    def __init__(self, model: Fitted, tested: Sequence[Feature], frame: pd.DataFrame) -> None:
        self._layout = _layout(frame)
        self._cells: list[tuple[int, CellReader | None]] | None = None
        try:
            source = open_for(model, frame)
            source.require_single(each.name for each in tested)
        except DisttreeError:
            return
        assert isinstance(source, MemorySource)
        position, dtypes = dict(zip(source.columns, source.positions, strict=True)), self._layout[1]
        if all(name in position for name in model.feature_names):  # or else one lies in a nested column
            at = [position[each.name] for each in tested]
            self._cells = [
                (i, _cell_reader(each.kind, dtypes[i])) for i, each in zip(at, tested, strict=True)
            ]

    def suits(self, frame: pd.DataFrame) -> bool:
        return _layout(frame) == self._layout

    def rows(self, frame: pd.DataFrame) -> list[list[Any]] | None:
        """Each row's values of the tested features. None if the columns do not match the model's."""
        if self._cells is None:
            return None
        rows = frame.to_numpy(object).tolist()
        return [[read(row[at]) if read else row[at] for at, read in self._cells] for row in rows]


def _layout(frame: pd.DataFrame) -> tuple[list[str], list[Any]]:
    return list(map(str, frame.columns.tolist())), frame.dtypes.tolist()


def _cell_reader(kind: Kind, dtype: Any) -> CellReader | None:
    """None if the cells are as the feature takes them, or else of a type that it refuses."""
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return _day if kind in MOMENTS else _exact_as_float
    if kind in MOMENTS:
        is_stamp = dtype.kind == "M" and isinstance(dtype, np.dtype | pd.DatetimeTZDtype)
        return _without_na if is_stamp else _only_missing
    if isinstance(dtype, np.dtype):
        return None if dtype.kind in "fiub" else _refused
    if isinstance(dtype, pd.CategoricalDtype):
        return None if dtype.categories.inferred_type == "string" else _refused
    is_nullable = dtype.kind in "fiub" and not isinstance(dtype, pd.ArrowDtype | pd.SparseDtype)
    return _without_na if is_nullable or isinstance(dtype, pd.StringDtype) else _refused


def _refused(cell: Any) -> Any:
    return _REFUSED


def _without_na(cell: Any) -> Any:
    return None if cell is pd.NA or cell is pd.NaT else cell


def _only_missing(cell: Any) -> Any:
    """Unlike a dict, a dataframe may not spell a date as text."""
    return None if cell is None or (type(cell) is float and cell != cell) else _REFUSED


def _day(cell: Any) -> Any:
    """Arrow would read a datetime among dates as a date."""
    return cell if type(cell) is date else _only_missing(cell)


def _exact_as_float(cell: Any) -> Any:
    """Arrow refuses a long integer among floats."""
    return _REFUSED if type(cell) is int and abs(cell) > WHOLE_FLOATS else cell
