"""A shard's rows, kept partitioned by node, so that a split and a count touch only that node's."""

from typing import NamedTuple

import numpy as np

from disttree._native import Int32s, Int64s, Ints, UInt8s, UInt32s, UInt64s, inlined, inner, scratch
from disttree.algorithms.newton.in_memory.nodes import N_NODES, NodeArrays, smaller_child
from disttree.dataset import Shard, View
from disttree.dataset.shard import COLUMNS
from disttree.histograms.accumulate import TILE_FEATURES, Tile
from disttree.histograms.gradients import Gradients
from disttree.histograms.packed import PACKED_ROWS, PackedSums, add_rows, unpack


class PartitionedRows(NamedTuple):
    narrow: UInt8s  # (rows, features), to count by
    wide: Ints | None
    narrow_columns: UInt8s  # (features, rows), to split by
    wide_columns: Ints | None
    terms: Int64s  # (rows, lanes)
    order: UInt32s  # the tree's rows; within a node they ascend
    spare: UInt32s
    bounds: Int64s  # (nodes, 2): each node's slice of `order`

    @staticmethod
    def of(shard: Shard, view: View, statistic: Gradients, n_nodes: int) -> "PartitionedRows":
        """All at the root. The view's target is the gradient, and its weight the Hessian."""
        (gradient, hessian), drawn = view.target_and_weight(shard), view.rows(shard)
        assert hessian is not None
        if COLUMNS not in shard.cache:
            shard.cache[COLUMNS] = ("", 0, shard.codes.column_major())
        narrow_columns, wide_columns = shard.cache[COLUMNS][2]
        order = np.arange(len(shard), dtype=np.uint32) if drawn is None else drawn
        bounds = np.zeros((n_nodes, 2), np.int64)
        bounds[0, 1] = len(order)
        return PartitionedRows(
            narrow=shard.codes.narrow,
            wide=shard.codes.wide if len(wide_columns) else None,
            narrow_columns=narrow_columns,
            wide_columns=wide_columns if len(wide_columns) else None,
            terms=statistic.packed_terms(gradient, hessian),
            order=order,
            spare=scratch(len(order), np.uint32),
            bounds=bounds,
        )


class Places(NamedTuple):
    place: Int64s  # by feature, as in `FeatureLayout`
    starts: UInt64s  # by place: where that feature's bins begin


@inner
def split_and_count(
    rows: PartitionedRows,
    nodes: NodeArrays,
    parents: Int64s,
    places: Places,
    packed: PackedSums,
    histograms: Int64s,
    first_spare: int,
    replaces: bool,
) -> None:
    """Partition each parent's rows, and add those of its smaller child to a histogram, or replace that.

    It is the child's own, or if `first_spare` is not 0, the next from there on. A parent of NONE stands for
    the root's. `histograms` is (histograms, bins, 4).
    """
    for index, parent in enumerate(parents):
        node = 0
        if parent >= 0:
            _split(rows, nodes, parent, places.place[nodes.feature[parent]], rows.wide_columns)
            node = smaller_child(nodes, parent)
        out = histograms[first_spare + index if first_spare else nodes.histogram[node]]
        start, stop = rows.bounds[node, 0], rows.bounds[node, 1]
        for first in range(start, max(stop, start + replaces), PACKED_ROWS):
            own = rows.order[first : min(first + PACKED_ROWS, stop)]
            _count(rows.narrow, places.starts, own, rows.terms, packed)
            _count(rows.wide, places.starts[rows.narrow.shape[1] :], own, rows.terms, packed)
            unpack(packed, out, replaces and first == start)


@inner
def _count(codes: Ints | None, starts: UInt64s, rows: UInt32s, terms: Int64s, packed: PackedSums) -> None:
    """Add at most `PACKED_ROWS` rows. `codes` is (rows, features), and `starts` begins with its features."""
    if codes is not None:
        for first in range(0, codes.shape[1], TILE_FEATURES):
            own = starts[first : min(first + TILE_FEATURES, codes.shape[1])]
            tile = Tile(codes=codes, first=first, starts=own)
            add_rows(tile, rows, rows, terms, packed)


@inlined
def _split(rows: PartitionedRows, nodes: NodeArrays, node: int, place: int, wide: Ints | None) -> None:
    """Partition an opened node's rows, and set its children's bounds. `wide` is `rows.wide_columns`."""
    start, stop, n_narrow = rows.bounds[node, 0], rows.bounds[node, 1], len(rows.narrow_columns)
    own, branches, middle = rows.order[start:stop], nodes.branches[node], start
    if place < n_narrow:
        middle += _partition(rows.narrow_columns[place], branches, own, rows.spare)
    elif wide is not None:
        middle += _partition(wide[place - n_narrow], branches, own, rows.spare)
    left = nodes.first_child[node]
    rows.bounds[left, 0], rows.bounds[left, 1] = start, middle
    rows.bounds[left + 1, 0], rows.bounds[left + 1, 1] = middle, stop


@inner
def _partition(column: Ints, branches: UInt8s, rows: UInt32s, spare: UInt32s) -> int:
    """Move the rows of branch 0 to the front, and return their number. Both sides keep their order.

    There is no jump, since a row's side is a coin toss.
    """
    n_right = np.uint64(0)
    for index in range(np.uint64(len(rows))):
        row = rows[index]
        rows[index - n_right] = spare[n_right] = row
        n_right += branches[column[row]]
    n_left = np.uint64(len(rows)) - n_right
    right = rows[n_left:]
    for index in range(n_right):
        right[index] = spare[index]
    return int(n_left)


@inner
def mark_leaves(
    rows: PartitionedRows, nodes: NodeArrays, place: Int64s, numbers: Int64s, out: Int32s
) -> None:
    """Write, for each of the tree's rows, the number of its leaf. `numbers` is by node, and `out` by row."""
    for node in range(nodes.counts[N_NODES]):
        own, left = rows.order[rows.bounds[node, 0] : rows.bounds[node, 1]], nodes.first_child[node]
        if nodes.arrival[node] >= 0 and not nodes.is_taken[node]:
            number = numbers[node]
            for row in own:
                out[row] = number
        elif nodes.is_taken[node] and nodes.histogram[left] < 0:  # its rows were never partitioned
            _mark_children(
                rows,
                rows.wide_columns,
                place[nodes.feature[node]],
                nodes.branches[node],
                own,
                numbers[left],
                out,
            )


@inlined
def _mark_children(
    rows: PartitionedRows,
    wide: Ints | None,
    place: int,
    branches: UInt8s,
    own: UInt32s,
    left: int,
    out: Int32s,
) -> None:
    """Write `left`, or the next number, for each of the `own` rows. `branches` is by code."""
    if place < len(rows.narrow_columns):
        column = rows.narrow_columns[place]
        for row in own:
            out[row] = left + branches[column[row]]
    elif wide is not None:
        wide_column = wide[place - len(rows.narrow_columns)]
        for row in own:
            out[row] = left + branches[wide_column[row]]
