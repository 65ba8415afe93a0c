"""Runs: the one form in which a splitter sees data.

A run lists one node's sums in the order of one feature's values, missing first. Its rows may be a
histogram's cells, rows that a shuffle brought together, or the rows of a node that was handed off.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int32s, Int64s, kernel
from disttree.dataset import Block
from disttree.model.tree import spans

VALUE_SHIFT = 32
ROW_MASK = (1 << VALUE_SHIFT) - 1
NO_TARGETS = np.empty((0, 0), np.int64)


class Runs(NamedTuple):
    node: Int64s  # for each run, an index into the open nodes; a node's runs are best kept together
    feature: Int64s
    start: Int64s  # its slice of `entries`
    stop: Int64s
    entries: Int64s  # value << VALUE_SHIFT | row; value 0 is missing, and a cut may part any two others
    keys: Int64s  # for each value, its code or key
    groups: Int32s  # for each row, its class
    terms: Int64s  # and what it adds to that class's sum
    targets: Int64s = NO_TARGETS  # for medians, its target's digits; a run's rows are then consecutive
    is_whole: bool = True  # false if they are ranges, in which most values are lumped together
    is_coarse: bool = False  # true if the features that have keys are here by their bins

    def longest(self) -> int:
        return int((self.stop - self.start).max(initial=0))


def from_histograms(histograms: Array, block: Block, is_wanted: Array) -> Runs:
    """A run for each wanted node and feature. Its rows are the cells that are not empty."""
    n_nodes, n_groups, n_bins, width = histograms.shape
    node, position = np.divmod(np.flatnonzero(is_wanted), len(block.features))
    start, length = block.start[position], np.diff(block.start)[position]
    if is_wanted.all():
        cells, first, code_step, group_step = histograms, node * n_groups * n_bins + start, 1, n_bins
        groups = _groups_of_cells(1 << (n_nodes - 1).bit_length(), n_groups, n_bins)  # a few sizes serve all
    elif np.ptp(np.diff(block.start)) == 0:  # features of one length are copied out whole
        n_codes = int(block.start[1])
        cells = histograms.reshape(n_nodes, n_groups, -1, n_codes, width)[node, :, position]
        first, code_step, group_step = np.arange(len(node)) * n_groups * n_codes, 1, n_codes
        groups = _groups_of_cells(1 << len(node).bit_length(), n_groups, n_codes)
    else:  # few are wanted, so they are copied out, bin by bin
        cells = histograms[np.repeat(node, length), :, spans(start, length)]
        first, code_step, group_step = (np.cumsum(length) - length) * n_groups, n_groups, 1
        groups = np.tile(np.arange(n_groups, dtype=np.int32), len(cells))
    terms = np.ascontiguousarray(cells, np.int64).reshape(-1, width)
    entries, bounds = _list_cells(terms, first, length, n_groups, code_step, group_step)
    return Runs(
        node=node,
        feature=block.features[position],
        start=bounds[:-1],
        stop=bounds[1:],
        entries=entries,
        keys=np.arange(np.diff(block.start).max()),
        groups=groups,
        terms=terms,
        is_coarse=True,
    )


@lru_cache(maxsize=4)
def _groups_of_cells(n_nodes: int, n_groups: int, n_bins: int) -> Array:
    return np.tile(np.repeat(np.arange(n_groups, dtype=np.int32), n_bins), n_nodes)


@kernel
def _list_cells(
    terms: Int64s, first: Int64s, length: Int64s, n_groups: int, code_step: int, group_step: int
) -> tuple[Int64s, Int64s]:
    """The entries of the cells that have rows, and the bounds of each run among them.

    `terms` is (cells, width). Run i has `length[i]` codes, whose cells lie at the two steps from `first[i]`.
    """
    entries, bounds, n_entries = np.empty(len(terms) + 1, np.int64), np.zeros(len(first) + 1, np.int64), 0
    for run in range(len(first)):
        for code in range(length[run]):
            lowest = first[run] + code * code_step
            for group in range(n_groups):
                cell = lowest + group * group_step
                entries[np.uint64(n_entries)] = code << VALUE_SHIFT | cell
                n_entries += terms[np.uint64(cell), 0] > 0
        bounds[run + 1] = n_entries
    return entries, bounds
