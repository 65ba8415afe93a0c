"""Every node's exact weighted median, by selection over the shards.

Each pass cuts a node's interval of targets into buckets, and keeps the one in which half of its weight is
reached, narrowed to the values that it holds.
"""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from disttree._native import Array, Bools, Int32s, Int64s, UInt64s, inner
from disttree._native.tuning import tuning
from disttree.columns.ordering import ordering_of
from disttree.dataset import RoutingTree, Shard
from disttree.engines import Distributed
from disttree.growth.tree import GrowingTree
from disttree.histograms import fixed_point
from disttree.histograms.statistics import Medians, Statistic, chunks
from disttree.histograms.sums import Packing, weight_of

_KEYS = np.iinfo(np.int64)
_FLOATS = ordering_of(pa.float64())
_FEWEST_BUCKETS, _MOST_BUCKETS = 4, 2048


class _Buckets(NamedTuple):
    weight: Int64s  # (nodes, buckets, digits) a row count, then any weight
    low: Int64s
    high: Int64s

    def merge(self, other: "_Buckets") -> "_Buckets":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Buckets(weight=self.weight + other.weight, low=low, high=high)


class _KeyedRows(NamedTuple):
    leaves: Int32s
    keys: Int64s  # of the targets, in their order
    terms: Int64s  # (rows, width)


@dataclass(frozen=True)
class _QuantileWalk:
    """Takes each row from its leaf up through the nodes above it."""

    tree: RoutingTree
    parent: Array
    statistic: Statistic
    nodes: Array

    def _rows(self, shards: Iterable[Shard]) -> Iterable[_KeyedRows]:
        for shard in shards:
            positions = shard.positions(self.tree)
            for rows in chunks(len(positions.nodes)):
                outcomes = shard.outcomes(positions, rows)
                keys = _FLOATS.keys(pa.array(outcomes.target)).values
                yield _KeyedRows(
                    leaves=positions.nodes[rows], keys=keys, terms=self.statistic.terms(outcomes)
                )

    def buckets(self, low: Array, high: Array, n_buckets: int, shards: Iterable[Shard]) -> _Buckets:
        shape, slots = (len(self.nodes), n_buckets), self.tree.slots(self.nodes)
        weight = np.zeros((*shape, self.statistic.packing.weight_stop), np.int64)
        out = _Buckets(weight=weight, low=np.full(shape, _KEYS.max), high=np.full(shape, _KEYS.min))
        step = (high - low).view(np.uint64) // np.uint64(n_buckets) + np.uint64(1)
        for rows in self._rows(shards):
            _fill_buckets(rows, self.parent, slots, low, high, step, out)
        return out

    def balances(self, median: Array, shards: Iterable[Shard]) -> Array:
        """The sum of each node's rows above its median, less the sum of the others."""
        out = np.zeros((len(self.nodes), 1, self.statistic.width), np.int64)
        slots = self.tree.slots(self.nodes)
        for rows in self._rows(shards):
            _fill_balances(rows, self.parent, slots, median, out)
        return out


def quantiles(
    tree: GrowingTree, nodes: Array, parent: Array, shards: Distributed[Shard], quantile: float
) -> Array:
    """For a statistic whose weight has one digit. Rows count for the nodes that `parent` leads up to."""
    excess = -tree.totals[nodes, 0, :2]
    excess[:, 1] = np.clip(np.round(2 * quantile * excess[:, 1]).astype(np.int64), 2 * excess[:, 1] + 1, -1)
    walk = _QuantileWalk(tree=tree.routing(), parent=parent, statistic=tree.statistic, nodes=nodes)
    _, lower, upper = _select(walk, excess, shards)
    return np.asarray(lower / 2 + upper / 2)


def _select(walk: _QuantileWalk, excess: Array, shards: Distributed[Shard]) -> tuple[Array, Array, Array]:
    """The key and the target at which `excess` plus twice the weight reaches 0; and the next, if just so."""
    packing, nodes, rows = walk.statistic.packing, walk.nodes, -excess[:, 0]
    low, high = np.full(len(nodes), _KEYS.min), np.full(len(nodes), _KEYS.max)
    next_value, is_even = high.copy(), np.zeros(len(nodes), bool)
    room = max(_FEWEST_BUCKETS, tuning().histogram_bytes // (32 * (packing.weight_stop + 2)))
    while len(open_ := np.flatnonzero(low < high)[: room // _FEWEST_BUCKETS]):
        n_buckets = max(_FEWEST_BUCKETS, min(room // len(open_), _MOST_BUCKETS, 8 * rows[open_].max()))
        task = partial(replace(walk, nodes=nodes[open_]).buckets, low[open_], high[open_], n_buckets)
        _narrow(shards.reduce(task, _Buckets.merge), open_, packing, excess, low, high, next_value, is_even)
    lower, upper = (_FLOATS.column(keys).to_numpy() for keys in (low, np.where(is_even, next_value, low)))
    return low, lower, upper


def medians_and_deviations(
    statistic: Medians, shards: Distributed[Shard], tree: GrowingTree, nodes: Array
) -> tuple[Array, Array]:
    """Where exactly half of the weight is reached, the median lies midway to the next value."""
    walk = _QuantileWalk(tree=tree.routing(), parent=tree.parent, statistic=statistic, nodes=nodes)
    keys, lower, upper = _select(walk, -tree.totals[nodes, 0, : statistic.packing.weight_stop], shards)
    balances = shards.reduce(partial(walk.balances, keys), operator.add)
    weight, _ = statistic.exact_sums(tree.totals[nodes])
    net_weight, net_target = statistic.exact_sums(balances)
    deviation = (net_target - net_weight * fixed_point.to_integers(statistic.target_digits(lower))) / weight
    return (lower + upper) / 2, np.ldexp(deviation.astype(np.float64), statistic.target.exponent)


@inner
def _fill_buckets(
    rows: _KeyedRows, parent: Int64s, slots: Int32s, low: Int64s, high: Int64s, step: UInt64s, out: _Buckets
) -> None:
    """Add each row to its leaf and those above. Shapes: parent and slots (nodes,); the limits (slots,)."""
    for row in range(len(rows.leaves)):
        node, key = np.int64(rows.leaves[row]), rows.keys[row]
        while node >= 0:
            slot, node = slots[node], parent[node]
            if slot < len(low) and low[slot] <= key <= high[slot]:
                bucket = (np.uint64(key) - np.uint64(low[slot])) // step[slot]
                out.low[slot, bucket] = min(out.low[slot, bucket], key)
                out.high[slot, bucket] = max(out.high[slot, bucket], key)
                for place in range(out.weight.shape[2]):
                    out.weight[slot, bucket, place] += rows.terms[row, place]


@inner
def _fill_balances(rows: _KeyedRows, parent: Int64s, slots: Int32s, median: Int64s, out: Int64s) -> None:
    """Shapes: parent and slots (nodes,), median (slots,), out (slots, 1, width)."""
    for row in range(len(rows.leaves)):
        node = np.int64(rows.leaves[row])
        while node >= 0:
            slot, node = slots[node], parent[node]
            for place in range(rows.terms.shape[1] if slot < len(median) else 0):
                out[slot, 0, place] += rows.terms[row, place] * (2 * (rows.keys[row] > median[slot]) - 1)


@inner
def _narrow(
    buckets: _Buckets,
    nodes: Int64s,
    packing: Packing,
    excess: Int64s,
    low: Int64s,
    high: Int64s,
    next_value: Int64s,
    is_even: Bools,
) -> None:
    """Shrink each node's range to the bucket in which its negative `excess` of weight is made up.

    `nodes` has an entry for each slot of `buckets`, and indexes the arrays after `packing`.
    """
    for slot, node in enumerate(nodes):
        bucket = -1
        while weight_of(excess[node], 0, packing) < 0:
            bucket += 1
            for place in range(excess.shape[1]):
                excess[node, place] += 2 * buckets.weight[slot, bucket, place]
        is_even[node] = weight_of(excess[node], 0, packing) == 0
        for place in range(excess.shape[1]):
            excess[node, place] -= 2 * buckets.weight[slot, bucket, place]
        low[node], high[node] = buckets.low[slot, bucket], buckets.high[slot, bucket]
        for later in buckets.low[slot, bucket + 1 :]:
            next_value[node] = min(next_value[node], later)
