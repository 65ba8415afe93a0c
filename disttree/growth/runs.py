"""Runs: the one form in which a split rule sees data.

A run lists one node's sums in the order of one feature's values, missing first. Its rows may be a
histogram's cells, rows that a shuffle brought together, or the rows of a node that was handed off.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from disttree.histograms.layout import Block
from disttree.jit import Array, inner
from disttree.model.tree import runs as spans

VALUE_SHIFT = 32
ROW_MASK = (1 << VALUE_SHIFT) - 1
NO_TARGETS = np.empty((0, 0), np.int64)


class Runs(NamedTuple):
    node: Array  # for each run, an index into the open nodes; a node's runs are best kept together
    feature: Array
    start: Array  # its slice of `entries`
    stop: Array
    entries: Array  # value << VALUE_SHIFT | row; value 0 is missing, and a cut may part any two others
    keys: Array  # for each value, its code or key
    groups: Array  # for each row, its class
    terms: Array  # and what it adds to that class's sum
    targets: Array  # and, for medians, its target's digits: then a run's rows are consecutive and ascend
    is_whole: bool  # false if they are ranges, in which most values are lumped together
    is_coarse: bool  # true if the features that have keys are here by their bins


def from_histograms(histograms: Array, block: Block, is_wanted: Array) -> Runs:
    """A run for each wanted node and feature. Its rows are the cells that are not empty."""
    n_nodes, n_groups, n_bins, width = histograms.shape
    node, position = np.divmod(np.flatnonzero(is_wanted), len(block.features))
    start, length = block.start[position], np.diff(block.start)[position]
    if is_wanted.all():
        cells, first, steps = histograms, node * n_groups * n_bins + start, (1, n_bins)
        groups = _groups_of_cells(1 << (n_nodes - 1).bit_length(), n_groups, n_bins)  # a few sizes serve all
    else:  # few are wanted, so they are copied out, bin by bin
        cells = histograms[np.repeat(node, length), :, spans(start, length)]
        first, steps = (np.cumsum(length) - length) * n_groups, (n_groups, 1)
        groups = np.tile(np.arange(n_groups, dtype=np.int32), len(cells))
    terms = np.ascontiguousarray(cells, np.int64).reshape(-1, width)
    entries, bounds = np.empty(len(terms) + 1, np.int64), np.zeros(len(node) + 1, np.int64)
    _list_cells(terms, first, length, n_groups, *steps, entries, bounds)
    rows = (entries, np.arange(np.diff(block.start).max()), groups, terms, NO_TARGETS)
    return Runs(node, block.features[position], bounds[:-1], bounds[1:], *rows, True, True)


@lru_cache(maxsize=2)
def _groups_of_cells(n_nodes: int, n_groups: int, n_bins: int) -> Array:
    return np.tile(np.repeat(np.arange(n_groups, dtype=np.int32), n_bins), n_nodes)


@inner
def _list_cells(
    terms: Array,
    first: Array,
    length: Array,
    n_groups: int,
    code_step: int,
    group_step: int,
    entries: Array,
    bounds: Array,
) -> None:
    n_entries = 0
    for run in range(len(first)):
        for code in range(length[run]):
            lowest = first[run] + code * code_step
            for group in range(n_groups):
                cell = lowest + group * group_step
                entries[np.uint64(n_entries)] = code << VALUE_SHIFT | cell
                n_entries += terms[np.uint64(cell), 0] > 0
        bounds[run + 1] = n_entries
