"""Predict for a few rows with no Arrow and no engine, which would cost far more than the work.

Python compares its numbers exactly, so a value gets the code that it would get in a column. Only plain values
are taken. Anything else is left to the usual way, which also has the words for every fault.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import Kind
from disttree.columns.ranking import MISSING
from disttree.dataset.matching import names_by_width
from disttree.dataset.records import MOMENTS, as_records, parsed
from disttree.errors import InputTypeError
from disttree.model import Codes, Fitted
from disttree.model.ensemble_predictor import Predictions, predictor_of
from disttree.model.predictor import tested_features
from disttree.model.schema import Feature
from disttree.sources.dataframes.convert import is_instance

if TYPE_CHECKING:
    from disttree.inference.few_frames import FrameReader

MOST_ROWS = 64  # up to here, a Python call for each value is quicker than setting up columns

_PLAIN_TYPES = {Kind.NUMBER: (float, int), Kind.STRING: (str,), Kind.BOOLEAN: (bool,)}
_EPOCHS = {False: datetime(1970, 1, 1), True: datetime(1970, 1, 1, tzinfo=UTC)}
_MICROSECOND = timedelta(microseconds=1)

Coder = Callable[[Any], int]


class _NotPlainError(Exception):
    """A value is of another type than its feature's usual one."""


def route_few(model: Fitted, data: object) -> Predictions | None:
    """None unless the data is a few dicts, lists or rows of an array or of pandas, all of plain values."""
    rows: Any
    if is_frame := is_instance(data, "pandas", "DataFrame"):
        rows = data
    elif type(data) is np.ndarray:
        is_few = data.ndim == 2 and 0 < len(data) <= MOST_ROWS and data.dtype.kind in "fiubO"
        rows = data.tolist() if is_few else None
    else:
        rows = as_records(data) or (data if type(data) is list and data and type(data[0]) is list else None)
    if rows is None or not 0 < len(rows) <= MOST_ROWS:
        return None
    if (router := model.prepared.get(RowRouter)) is None:
        router = model.prepared[RowRouter] = RowRouter(replace(model))
    try:
        return router.route_frame(rows) if is_frame else router(rows)
    except (_NotPlainError, InputTypeError, UnicodeError):
        return None


class RowRouter:
    """Threads may share it: all that changes is its reader of dataframes, which is replaced whole."""

    def __init__(self, model: Fitted) -> None:
        self._model = model
        self._frame_reader: FrameReader | None = None  # the last, since a service sends one layout
        self._needed = frozenset(model.feature_names)
        self._by_key: list[tuple[str, Coder]] | None = None
        self._by_position: dict[int, list[tuple[int, Coder]]] = {}  # for each width that rows may have
        if model.offset is not None or any(feature.nesting for feature in model.features):
            return
        self._tested = tested = list(tested_features(model).values())
        self._predictor = predictor_of(model, pa.schema({each.name: each.type for each in tested}))
        coding = self._predictor.coding
        tested.sort(key=lambda feature: coding.places[feature.name])
        self._by_key = [(each.name, _coder(each, coding.thresholds.get(each.name))) for each in tested]
        if not any(feature.kind in MOMENTS for feature in tested):  # only a dict may spell them as text
            for width, names in names_by_width(model).items():
                position = {name: index for index, name in enumerate(names)}
                self._by_position[width] = [(position[name], coder) for name, coder in self._by_key]

    def __call__(self, rows: Sequence[Any]) -> Predictions | None:
        coders: Sequence[tuple[Any, Coder]] | None
        if type(rows[0]) is list:
            coders = self._by_position.get(width := len(rows[0]))
            are_whole = all(type(row) is list and len(row) == width for row in rows)
        else:
            coders = self._by_key
            are_whole = all(type(row) is dict and self._are_values(row) for row in rows)
        if coders is None or not are_whole:
            return None
        return self._route(rows, coders)

    def route_frame(self, frame: Any) -> Predictions | None:
        from disttree.inference.few_frames import FrameReader  # which imports pandas

        if self._by_key is None:
            return None
        if (reader := self._frame_reader) is None or not reader.suits(frame):
            reader = self._frame_reader = FrameReader(self._model, self._tested, frame)
        if (rows := reader.rows(frame)) is None:
            return None
        return self._route(rows, [(at, coder) for at, (_, coder) in enumerate(self._by_key)])

    def _route(self, rows: Sequence[Any], coders: Sequence[tuple[Any, Coder]]) -> Predictions:
        table = np.array([[code(row[key]) for key, code in coders] for row in rows], np.uint32)
        return self._predictor.route(self._codes(table))

    def _are_values(self, record: dict[Any, Any]) -> bool:
        """Whether it has every feature, and is a row and not a dict of columns."""
        return self._needed <= record.keys() and not isinstance(next(iter(record.values())), list)

    def _codes(self, table: Array) -> Codes:
        encoder = self._predictor.coding.encoder
        return Codes(
            narrow=table[:, : encoder.n_narrow].astype(np.uint8),
            wide=table[:, encoder.n_narrow :].astype(encoder.wide_dtype),
            keys=np.empty((0, len(table)), np.int64),
        )


def _coder(feature: Feature, thresholds: Array | None) -> Coder:
    types = (int,) if feature.kind in MOMENTS else _PLAIN_TYPES.get(feature.kind, ())
    if thresholds is None:
        values, codes, unknown = feature.category_codes()
        coder = partial(_category_code, types, dict(zip(values, codes.tolist(), strict=True)), unknown)
    else:
        coder = partial(_rank, types, thresholds.tolist())
    return partial(_moment_code, feature, coder) if feature.kind in MOMENTS else coder


def _rank(types: tuple[type, ...], thresholds: list[Any], cell: Any) -> int:
    if type(cell) in types and cell == cell:
        return bisect_left(thresholds, cell) + 1
    return _missing_code(cell)


def _category_code(types: tuple[type, ...], codes: dict[Any, int], unknown: int, cell: Any) -> int:
    if type(cell) not in types or cell != cell:
        return _missing_code(cell)
    if type(cell) is str and not cell.isascii():
        cell.encode()  # half of a surrogate pair is no text
    return codes.get(cell, unknown)


def _moment_code(feature: Feature, code_of_nanoseconds: Coder, cell: Any) -> int:
    if is_instance(cell, "pandas", "Timestamp"):
        cell = _as_datetime(cell)
    if type(moment := parsed(feature, cell)) is not datetime:
        return _missing_code(cell)
    return code_of_nanoseconds((moment - _EPOCHS[moment.tzinfo is not None]) // _MICROSECOND * 1000)


def _as_datetime(stamp: Any) -> Any:
    if stamp.nanosecond or not MINYEAR < stamp.year < MAXYEAR:
        raise _NotPlainError
    return (stamp if stamp.tzinfo is None else stamp.tz_convert(UTC)).to_pydatetime()


def _missing_code(cell: Any) -> int:
    if cell is None or (type(cell) is float and cell != cell):
        return MISSING
    raise _NotPlainError
