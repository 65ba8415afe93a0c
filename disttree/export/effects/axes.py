"""A grid's values in words, and their places along an axis."""

import math

import numpy as np
import pyarrow as pa

from disttree._native import Array
from disttree.columns import DAY, Kind, Labels, Value, kind_of, value_words
from disttree.export.effects.charts import ChartAxis
from disttree.export.evaluation.plots import round_ticks, tick_words
from disttree.inspection.effects.grids import FeatureGrid

MISSING_WORDS = "(missing)"
_DAYS = (Kind.DATE, Kind.TIMESTAMP, Kind.ZONED_TIMESTAMP)
_TIME_TICKS = 4


def exact_values(values: pa.Array) -> list[Value | None]:
    labels = Labels(values.type)
    distinct, indices = labels.encode(values)
    known = [
        *labels.values(distinct.fill_null(distinct.drop_null()[0]) if distinct.null_count else distinct),
        None,
    ]
    return [known[index] for index in indices.tolist()]


def grid_words(grid: FeatureGrid) -> list[str]:
    """With every digit."""
    values = exact_values(grid.values)
    words = iter(value_words([each for each in values if each is not None], grid.values.type))
    return [MISSING_WORDS if each is None else next(words) for each in values]


def chart_axis(grid: FeatureGrid) -> ChartAxis:
    """Its words are as short as they can be while they tell the values apart."""
    name, kind, words = grid.feature.name, kind_of(grid.values.type), grid_words(grid)
    if grid.feature.is_categorical or kind is None or not kind.is_ordered:
        return ChartAxis(name, words, np.full(len(words), np.nan), np.empty(0), [])
    positions = np.array([math.nan if each is None else float(each) for each in exact_values(grid.values)])
    positions[np.abs(positions) > 1e300] = np.nan  # so that ticks past them are finite
    known = positions[np.isfinite(positions)]
    if not len(known):
        return ChartAxis(name, words, positions, known, [])
    if kind is Kind.NUMBER:
        ticks = round_ticks(float(known.min()), float(known.max()))
        return ChartAxis(
            name, _rounded(words, positions), positions, ticks, list(map(tick_words, ticks.tolist()))
        )
    ticks = np.unique(np.linspace(known.min(), known.max(), _TIME_TICKS))
    labels = value_words(ticks.tolist(), grid.values.type)
    if kind in _DAYS and np.ptp(known) > 2 * _TIME_TICKS * DAY:
        labels, days = ([each.partition(" ")[0] for each in own] for own in (labels, words))
        words = days if len(set(days)) == len(set(words)) else words
    elif np.ptp(known) > 1e10:  # ten seconds
        labels = [each.partition(".")[0] for each in labels]
    return ChartAxis(name, words, positions, ticks, labels)


def _rounded(words: list[str], numbers: Array) -> list[str]:
    for digits in range(3, 16):
        short = [
            min(own, f"{float(f'{number:.{digits}g}'):.15g}", key=len)
            if "." in own and math.isfinite(number)
            else own
            for own, number in zip(words, numbers.tolist(), strict=True)
        ]
        if len(set(short)) == len(set(words)):
            return short
    return words
