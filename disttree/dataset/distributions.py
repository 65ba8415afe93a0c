"""Each feature's training distribution, from the number of rows that have each of its codes."""

import operator
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from disttree._native import Int32s, Int64s, Ints
from disttree.columns import Exact, ordering_of
from disttree.dataset.binning.bins import CategoryBins, OrderedBins, QuantileBins, ValueBins
from disttree.dataset.binning.plan import Plan
from disttree.dataset.binning.summaries import count_indices
from disttree.dataset.dataset import EncodedData
from disttree.dataset.layout import FeatureLayout
from disttree.dataset.shard import Shard
from disttree.model.distributions import Distribution, decile_ends

_BLOCK_VALUES = 1 << 16  # counted at a time, so that they stay in cache
_BLOCK_FEATURES = 64
_UNSAMPLED_SHARE = 0.01


def count_codes(dataset: EncodedData) -> Int64s:
    """The rows in each bin, with the features end to end, as in a histogram. It takes a pass."""
    return dataset.shards.reduce(partial(_count_codes, dataset.layout), operator.add)


def _count_codes(layout: FeatureLayout, shards: Iterable[Shard]) -> Int64s:
    bounds = np.append(0, np.cumsum(layout.n_codes[np.argsort(layout.place)]))
    by_place = np.zeros(bounds[-1], np.int64)
    for shard in shards:
        for codes, first_place in ((shard.codes.narrow, 0), (shard.codes.wide, layout.n_narrow)):
            for first in range(0, codes.shape[1], _BLOCK_FEATURES):
                columns = codes[:, first : first + _BLOCK_FEATURES]
                own = bounds[first_place + first :][: columns.shape[1] + 1]
                by_place[own[0] : own[-1]] += count_indices(
                    _as_bins(columns, own[:-1] - own[0]), own[-1] - own[0]
                )
    return np.concatenate([by_place[bounds[place] : bounds[place + 1]] for place in layout.place.tolist()])


def _as_bins(columns: Ints, starts: Int64s) -> Iterator[Int32s]:
    """Each code plus the start of its column's bins, some rows at a time, in one buffer."""
    step = max(1, min(_BLOCK_VALUES // len(starts), len(columns)))
    added = np.tile(starts.astype(np.int32), (step, 1))  # broadcasting short rows would be slow
    out = np.empty_like(added)
    for row in range(0, len(columns), step):
        own = out[: len(columns) - row]
        own[:] = columns[row : row + step]
        own += added[: len(own)]
        yield own.ravel()


def feature_distributions(plan: Plan, layout: FeatureLayout, rows: Int64s) -> tuple[Distribution, ...]:
    """`rows` is as `count_codes` gives it. Ordered features, perhaps thousands, are done together."""
    starts, is_ordered = np.cumsum(layout.n_codes) - layout.n_codes, ~layout.is_categorical
    is_joined = np.repeat(is_ordered, layout.n_codes)
    is_joined[starts] = False  # the missing values
    fine, lengths = rows[is_joined], layout.n_codes[is_ordered] - 1
    ends = decile_ends(fine, lengths) if len(fine) else fine
    counts = np.diff(np.cumsum(fine)[ends], prepend=0).tolist()
    stops = np.searchsorted(ends, np.cumsum(lengths))
    ends -= np.repeat(np.cumsum(lengths) - lengths, np.diff(stops, prepend=0))
    spans = map(slice, [0, *stops.tolist()], stops.tolist())
    found = []
    for bins, start, n_codes in zip(plan.bins, starts.tolist(), layout.n_codes.tolist(), strict=True):
        own = rows[start : start + n_codes]
        if isinstance(bins, CategoryBins):
            n_singletons = plan.singletons.get(bins.feature.name, 0)
            found.append(Distribution(tuple(own.tolist()), n_singletons=n_singletons))
        else:
            edges = _edges(bins, ends[span := next(spans)], own, plan.n_rows)
            found.append(Distribution((int(own[0]), *counts[span]), edges))
    return tuple(found)


def _edges(bins: OrderedBins, ends: Int64s, rows: Int64s, n_rows: int) -> tuple[Exact, ...]:
    """`ends` counts the fine bins from 0, without that of the missing values."""
    if isinstance(bins, ValueBins):  # the midpoint of a value and itself is that value
        below, above = [0, *(last := ends.tolist())], [0, *(each + 1 for each in last[:-1]), last[-1]]
        return tuple(ordering_of(bins.feature.type).midpoints(bins.keys[below], bins.keys[above]).tolist())
    if isinstance(bins, QuantileBins):
        cuts = bins.edges[ends[:-1]]
    else:
        cuts = ordering_of(bins.key_type).exact(bins.cuts[ends[:-1]])
    # The sample is of distinct rows, so it can miss a value that many identical rows have. An outer bin that
    # holds more than the sample led us to expect may reach further than its range.
    span = bins.sampled
    low = span.low if int(rows[1]) <= (span.first_share + _UNSAMPLED_SHARE) * n_rows else -np.inf
    high = span.high if int(rows[-1]) <= (span.last_share + _UNSAMPLED_SHARE) * n_rows else np.inf
    return (low, *cuts.tolist(), high)
