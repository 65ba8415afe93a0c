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
from disttree.growth.shortcuts import with_shortcuts
from disttree.growth.tree import GrowingTree
from disttree.histograms import fixed_point
from disttree.histograms.statistics import Medians, Statistic, chunks
from disttree.histograms.sums import Packing, weight_of
from disttree.model.tree import NONE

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


class _Stops(NamedTuple):
    """Nodes in a line that ask the same of a row count it once, or a chain would take quadratic time."""

    next_node: Int64s  # for each node, the next above that a row must visit, or NONE
    heir: Int64s  # the next wanted node above, if that asks the same and so takes this one's sums; or NONE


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

    def _stops(self, slots: Array, low: Array, high: Array) -> _Stops:
        stops = _Stops(
            next_node=np.empty(len(self.parent), np.int64), heir=np.empty(len(self.parent), np.int64)
        )
        _find_stops(self.parent, slots, low, high, stops)
        return stops

    def buckets(self, low: Array, high: Array, n_buckets: int, shards: Iterable[Shard]) -> _Buckets:
        shape, slots = (len(self.nodes), n_buckets), self.tree.slots(self.nodes)
        weight = np.zeros((*shape, self.statistic.packing.weight_stop), np.int64)
        out = _Buckets(weight=weight, low=np.full(shape, _KEYS.max), high=np.full(shape, _KEYS.min))
        step = (high - low).view(np.uint64) // np.uint64(n_buckets) + np.uint64(1)
        stops = self._stops(slots, low, high)
        for rows in self._rows(shards):
            _fill_buckets(rows, stops.next_node, slots, low, high, step, out)
        _pass_up(stops.heir, slots, out.weight.reshape(len(low), -1), out.low, out.high)
        return out

    def balances(self, median: Array, shards: Iterable[Shard]) -> Array:
        """The sum of each node's rows above its median, less the sum of the others."""
        out = np.zeros((len(self.nodes), 1, self.statistic.width), np.int64)
        slots = self.tree.slots(self.nodes)
        stops, no_keys = self._stops(slots, median, median), np.empty((len(out), 0), np.int64)
        for rows in self._rows(shards):
            _fill_balances(rows, stops.next_node, slots, median, out)
        _pass_up(stops.heir, slots, out.reshape(len(out), -1), no_keys, no_keys)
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
    walk = _QuantileWalk(tree=with_shortcuts(tree), parent=tree.parent, statistic=statistic, nodes=nodes)
    keys, lower, upper = _select(walk, -tree.totals[nodes, 0, : statistic.packing.weight_stop], shards)
    balances = shards.reduce(partial(walk.balances, keys), operator.add)
    weight, _ = statistic.exact_sums(tree.totals[nodes])
    net_weight, net_target = statistic.exact_sums(balances)
    deviation = (net_target - net_weight * fixed_point.to_integers(statistic.target_digits(lower))) / weight
    return (lower + upper) / 2, np.ldexp(deviation.astype(np.float64), statistic.target.exponent)


@inner
def _find_stops(parent: Int64s, slots: Int32s, low: Int64s, high: Int64s, out: _Stops) -> None:
    """Shapes: parent and slots (nodes,), with parents before children; what each asks (slots,)."""
    for node in range(len(parent)):
        above, slot = parent[node], slots[node]
        if above >= 0 and slots[above] >= len(low):
            above = out.next_node[above]
        out.next_node[node], out.heir[node] = above, NONE
        if (
            above >= 0
            and slot < len(low)
            and (low[slot], high[slot]) == (low[slots[above]], high[slots[above]])
        ):
            out.next_node[node], out.heir[node] = out.next_node[above], above


@inner
def _pass_up(heir: Int64s, slots: Int32s, sums: Int64s, low: Int64s, high: Int64s) -> None:
    """Merge each node's results into its heir's. Shapes: heir and slots (nodes,); the rest (slots, any)."""
    for node in range(len(heir) - 1, -1, -1):
        if heir[node] >= 0:
            own, to = slots[node], slots[heir[node]]
            for place in range(sums.shape[1]):
                sums[to, place] += sums[own, place]
            for place in range(low.shape[1]):
                low[to, place] = min(low[to, place], low[own, place])
                high[to, place] = max(high[to, place], high[own, place])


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
