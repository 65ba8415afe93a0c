"""Runs: the one form in which a split rule sees data.

A run lists one node's sums in the order of one feature's values, missing first. Its rows may be a
histogram's cells, rows that a shuffle brought together, or the rows of a node that was handed off.
"""

from functools import lru_cache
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


def from_histograms(histograms: Array, block: Block) -> Runs:
    """`histograms` are int64, and are not copied."""
    n_nodes, n_groups, n_bins, width = histograms.shape
    node, position = np.divmod(np.arange(n_nodes * len(block.features)), len(block.features))
    terms = histograms.reshape(-1, width)
    entries, bounds = np.empty(len(terms) + 1, np.int64), np.zeros(len(node) + 1, np.int64)
    _list_cells(terms, n_nodes, n_groups, block.start, entries, bounds)
    codes, groups = np.arange(np.diff(block.start).max()), _groups_of_cells(n_nodes, n_groups, n_bins)
    return Runs(
        node,
        block.features[position],
        bounds[:-1],
        bounds[1:],
        entries,
        codes,
        groups,
        terms,
        NO_TARGETS,
        True,
        True,
    )


@lru_cache(maxsize=1)
def _groups_of_cells(n_nodes: int, n_groups: int, n_bins: int) -> Array:
    return np.tile(np.repeat(np.arange(n_groups, dtype=np.int32), n_bins), n_nodes)


@inner
def _list_cells(
    terms: Array, n_nodes: int, n_groups: int, start: Array, entries: Array, bounds: Array
) -> None:
    n_features, n_bins, n_entries = len(start) - 1, start[-1], 0
    for node in range(n_nodes):
        for feature in range(n_features):
            first = node * n_groups * n_bins + start[feature]
            for code in range(start[feature + 1] - start[feature]):
                for group in range(n_groups):
                    cell = first + code + group * n_bins
                    entries[np.uint64(n_entries)] = code << VALUE_SHIFT | cell
                    n_entries += terms[np.uint64(cell), 0] > 0
            bounds[node * n_features + feature + 1] = n_entries
