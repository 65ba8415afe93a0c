"""Runs: the one form in which a split rule sees data.

A run lists one node's sums in the order of one feature's values, missing first. Its rows may be a
histogram's cells, rows that a shuffle brought together, or the rows of a node that was handed off.
"""

from typing import NamedTuple

import numpy as np

from disttree.histograms.layout import Block
from disttree.jit import Array, inner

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
    """A run for each wanted node and feature, with a row for each cell that is not empty."""
    node, position = np.divmod(np.flatnonzero(is_wanted), len(block.features))
    n_groups, width, lengths = histograms.shape[1], histograms.shape[3], np.diff(block.start)
    most = n_groups * int(lengths[position].sum()) + 1
    entries, groups, terms = (
        np.empty(most, np.int64),
        np.empty(most, np.int32),
        np.empty((most, width), np.int64),
    )
    bounds = np.zeros(len(node) + 1, np.int64)
    _list_cells(histograms, node, block.start[position], lengths[position], entries, groups, terms, bounds)
    codes, used = np.arange(lengths.max()), bounds[-1]
    cells = (entries[: used + 1], codes, groups[:used], terms[:used], NO_TARGETS)
    return Runs(node, block.features[position], bounds[:-1], bounds[1:], *cells, True, True)


@inner
def _list_cells(
    histograms: Array,
    node: Array,
    start: Array,
    length: Array,
    entries: Array,
    groups: Array,
    terms: Array,
    bounds: Array,
) -> None:
    """An empty cell is written too, and then overwritten, which spares a branch."""
    n_entries = 0
    for run in range(len(node)):
        own = histograms[node[run]]
        for code in range(length[run]):
            for group in range(len(own)):
                at, row = np.uint64(start[run] + code), np.uint64(n_entries)
                entries[row], groups[row] = code << VALUE_SHIFT | n_entries, group
                for place in range(own.shape[2]):
                    terms[row, place] = own[group, at, place]
                n_entries += own[group, at, 0] > 0
        bounds[run + 1] = n_entries
