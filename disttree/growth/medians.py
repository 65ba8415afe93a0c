"""Every node's exact weighted median, by selection over the shards.

Each pass cuts a node's interval of targets into buckets, and keeps the one in which half of its weight is
reached, narrowed to the values that it holds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree.columns.ordering import ordering_of
from disttree.engines import Dataset
from disttree.growth.draft import Draft
from disttree.histograms import fixed_point
from disttree.histograms.placement import GrowingTree
from disttree.histograms.scale import Scale, weight_of
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Medians, Statistic, short_runs
from disttree.histograms.tasks import added
from disttree.jit import Array, inner
from disttree.tuning import tuning

_KEYS = np.iinfo(np.int64)
_FLOATS = ordering_of(pa.float64())
_FEWEST_BUCKETS, _MOST_BUCKETS = 4, 2048


class _Buckets(NamedTuple):
    weight: Array  # (nodes, buckets, digits) a row count, then any weight
    low: Array
    high: Array

    def merge(self, other: "_Buckets") -> "_Buckets":
        return _Buckets(
            self.weight + other.weight, np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        )


@dataclass(frozen=True)
class _Walk:
    """Takes each row from its leaf up through the nodes above it."""

    tree: GrowingTree
    parent: Array
    statistic: Statistic
    nodes: Array

    def _rows(self, shards: Iterable[Shard]) -> Iterable[tuple[Array, Array, Array, Array, Array]]:
        slots = self.tree.slots(self.nodes)
        for shard in shards:
            placed = shard.placed(self.tree)
            for rows in short_runs(len(placed.nodes)):
                outcomes = shard.outcomes(placed, rows)
                keys = _FLOATS.keys(pa.array(outcomes.target)).values
                yield placed.nodes[rows], self.parent, slots, keys, self.statistic.terms(outcomes)

    def buckets(self, low: Array, high: Array, n_buckets: int, shards: Iterable[Shard]) -> _Buckets:
        shape = (len(self.nodes), n_buckets)
        weight = np.zeros((*shape, self.statistic.scale.weight_stop), np.int64)
        out = _Buckets(weight, np.full(shape, _KEYS.max), np.full(shape, _KEYS.min))
        step = (high - low).view(np.uint64) // np.uint64(n_buckets) + np.uint64(1)
        for rows in self._rows(shards):
            _fill_buckets(*rows, low, high, step, out)
        return out

    def balances(self, median: Array, shards: Iterable[Shard]) -> Array:
        """The sum of each node's rows above its median, less the sum of the others."""
        out = np.zeros((len(self.nodes), 1, self.statistic.width), np.int64)
        for rows in self._rows(shards):
            _fill_balances(*rows, median, out)
        return out


def quantiles(draft: Draft, nodes: Array, parent: Array, quantile: float, shards: Dataset[Shard]) -> Array:
    """For a statistic whose weight has one digit. Rows count for the nodes that `parent` leads up to."""
    excess = -draft.totals[nodes, 0, :2]
    excess[:, 1] = np.clip(np.round(2 * quantile * excess[:, 1]).astype(np.int64), 2 * excess[:, 1] + 1, -1)
    _, lower, upper = _select(_Walk(draft.tree(), parent, draft.statistic, nodes), excess, shards)
    return np.asarray(lower / 2 + upper / 2)


def _select(walk: _Walk, excess: Array, shards: Dataset[Shard]) -> tuple[Array, Array, Array]:
    """The key and the target at which `excess` plus twice the weight reaches 0; and the next, if just so."""
    scale, nodes, rows = walk.statistic.scale, walk.nodes, -excess[:, 0]
    low, high = np.full(len(nodes), _KEYS.min), np.full(len(nodes), _KEYS.max)
    next_value, is_even = high.copy(), np.zeros(len(nodes), bool)
    room = max(_FEWEST_BUCKETS, tuning().histogram_bytes // (32 * (scale.weight_stop + 2)))
    while len(open_ := np.flatnonzero(low < high)[: room // _FEWEST_BUCKETS]):
        n_buckets = max(_FEWEST_BUCKETS, min(room // len(open_), _MOST_BUCKETS, 8 * rows[open_].max()))
        task = partial(replace(walk, nodes=nodes[open_]).buckets, low[open_], high[open_], n_buckets)
        _narrow(shards.reduce(task, _Buckets.merge), open_, scale, excess, low, high, next_value, is_even)
    lower, upper = (_FLOATS.column(keys).to_numpy() for keys in (low, np.where(is_even, next_value, low)))
    return low, lower, upper


def medians_and_deviations(
    draft: Draft, statistic: Medians, nodes: Array, shards: Dataset[Shard]
) -> tuple[Array, Array]:
    """Where exactly half of the weight is reached, the median lies midway to the next value."""
    walk = _Walk(draft.tree(), draft.parent, statistic, nodes)
    keys, lower, upper = _select(walk, -draft.totals[nodes, 0, : statistic.scale.weight_stop], shards)
    balances = shards.reduce(partial(walk.balances, keys), added)
    (weight, _), (net_weight, net_target) = (
        statistic.exact_sums(draft.totals[nodes]),
        statistic.exact_sums(balances),
    )
    deviation = (net_target - net_weight * fixed_point.to_integers(statistic.target_digits(lower))) / weight
    return (lower + upper) / 2, np.ldexp(deviation.astype(np.float64), statistic.target.exponent)


@inner
def _fill_buckets(
    leaves: Array,
    parent: Array,
    slots: Array,
    keys: Array,
    terms: Array,
    low: Array,
    high: Array,
    step: Array,
    out: _Buckets,
) -> None:
    for row in range(len(leaves)):
        node, key = np.int64(leaves[row]), keys[row]
        while node >= 0:
            slot, node = slots[node], parent[node]
            if slot < len(low) and low[slot] <= key <= high[slot]:
                bucket = (np.uint64(key) - np.uint64(low[slot])) // step[slot]
                out.low[slot, bucket], out.high[slot, bucket] = (
                    min(out.low[slot, bucket], key),
                    max(out.high[slot, bucket], key),
                )
                for place in range(out.weight.shape[2]):
                    out.weight[slot, bucket, place] += terms[row, place]


@inner
def _fill_balances(
    leaves: Array, parent: Array, slots: Array, keys: Array, terms: Array, median: Array, out: Array
) -> None:
    for row in range(len(leaves)):
        node = np.int64(leaves[row])
        while node >= 0:
            slot, node = slots[node], parent[node]
            for place in range(terms.shape[1] if slot < len(median) else 0):
                out[slot, 0, place] += terms[row, place] * (2 * (keys[row] > median[slot]) - 1)


@inner
def _narrow(
    buckets: _Buckets,
    nodes: Array,
    scale: Scale,
    excess: Array,
    low: Array,
    high: Array,
    next_value: Array,
    is_even: Array,
) -> None:
    for slot, node in enumerate(nodes):
        bucket = -1
        while weight_of(excess[node], 0, scale) < 0:
            bucket += 1
            for place in range(excess.shape[1]):
                excess[node, place] += 2 * buckets.weight[slot, bucket, place]
        is_even[node] = weight_of(excess[node], 0, scale) == 0
        for place in range(excess.shape[1]):
            excess[node, place] -= 2 * buckets.weight[slot, bucket, place]
        low[node], high[node] = buckets.low[slot, bucket], buckets.high[slot, bucket]
        for later in buckets.low[slot, bucket + 1 :]:
            next_value[node] = min(next_value[node], later)
