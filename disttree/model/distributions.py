"""How the training rows were spread over each feature's values, and over the model's predictions."""

from dataclasses import dataclass

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.columns import Exact

_PARTS = 10
_PERCENT = 100
_DROPPED_BITS = 42  # of a float's 52, so that a cell is a thousandth as wide as it is far from the centre


@dataclass(frozen=True, slots=True)
class Distribution:
    """The rows that lack a value, and then those in each bin: a range of values, or a category's code.

    Bin i, counting from 1, holds the values above `edges[i - 1]`, up to `edges[i]`. The first edge is the
    least value, and belongs to bin 1. Categories have no edges, and nor has a feature with no values.
    """

    counts: tuple[int, ...]
    edges: tuple[Exact, ...] = ()
    n_singletons: int = 0  # categories that just one row had
    bin_of_code: tuple[int, ...] = ()  # if a warm start gave the feature other codes than were counted


@dataclass(frozen=True, slots=True)
class Distributions:
    """Outside the fingerprint. A CART or ID3 tree lists no predictions, since its leaves count them."""

    features: tuple[Distribution, ...]  # in the order of the model's
    predictions: Distribution | None = None  # of `tracked` values
    out_of_bag: Distribution | None = None  # the same, by those of a forest's trees that did not draw the row
    out_of_bag_share: float = 0.0  # the chance that a tree did not


def tracked(outputs: Floats) -> Floats:
    """One number for each row of (rows, outputs): its only one, the second of two, or the largest's index."""
    return outputs[:, -1] if outputs.shape[1] <= 2 else outputs.argmax(axis=1).astype(np.float64)


def decile_ends(counts: Int64s, lengths: Int64s) -> Int64s:
    """Join the fine bins of several features, which lie end to end. Gives the last fine bin of each new one.

    A bin with a tenth of the rows stays alone. The other rows are cut into tenths, of at least 1% each, so
    that the prices above 0 still have several bins if most are 0. No feature may be without rows.
    """
    starts = np.cumsum(lengths) - lengths
    totals = np.add.reduceat(counts, starts)
    is_heavy = counts >= np.repeat(-(-totals // _PARTS), lengths)
    light = np.where(is_heavy, 0, counts)
    light_totals = np.add.reduceat(light, starts)
    n_parts = np.clip(_PERCENT * light_totals // totals, 1, _PARTS)
    # Each fine bin goes to the part that its middle falls in.
    middles = np.cumsum(light) - np.repeat(np.cumsum(light_totals) - light_totals, lengths) - light / 2
    part = (middles * np.repeat(n_parts / np.maximum(light_totals, 1), lengths)).astype(np.int8)
    is_end = np.append((part[1:] != part[:-1]) | is_heavy[1:] | is_heavy[:-1], True)
    is_end[starts - 1] = True
    return np.flatnonzero(is_end)


@dataclass(frozen=True, slots=True)
class ValueGrid:
    """Exact counts of floats in fixed, narrow cells. Merging in any order gives the same result."""

    centre: float  # cells are narrowest here
    low: Floats  # the least value in each occupied cell, in order
    high: Floats
    counts: Int64s

    @staticmethod
    def of(centre: float, values: Floats, counts: Int64s | None = None) -> "ValueGrid":
        if counts is not None:
            order = np.argsort(values)
            return ValueGrid._gathered(centre, values[order], values[order], counts[order])
        values = np.sort(values)
        return ValueGrid._gathered(centre, values, values, None)

    @staticmethod
    def _gathered(centre: float, low: Floats, high: Floats, counts: Array | None) -> "ValueGrid":
        if not len(low):
            return ValueGrid(centre, low, high, np.empty(0, np.int64))
        cells = (low - centre + 0.0).view(np.int64) >> _DROPPED_BITS
        starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        counts = np.diff(starts, append=len(low)) if counts is None else np.add.reduceat(counts, starts)
        return ValueGrid(centre, low[starts] + 0.0, np.maximum.reduceat(high, starts) + 0.0, counts)

    def merge(self, other: "ValueGrid") -> "ValueGrid":
        order = np.argsort(low := np.append(self.low, other.low), kind="stable")
        high, counts = np.append(self.high, other.high), np.append(self.counts, other.counts)
        return ValueGrid._gathered(self.centre, low[order], high[order], counts[order])

    def distribution(self) -> Distribution | None:
        """None if no value was counted."""
        if not len(self.counts):
            return None
        ends = decile_ends(self.counts, np.array([len(self.counts)]))
        below, above = self.high[ends[:-1]], self.low[ends[:-1] + 1]
        cuts = np.where((middle := below / 2 + above / 2) < above, np.maximum(middle, below), below)
        counts = np.diff(np.cumsum(self.counts)[ends], prepend=0)
        return Distribution((0, *counts.tolist()), (float(self.low[0]), *cuts.tolist(), float(self.high[-1])))
