"""Where each feature's bins lie in a histogram.

A histogram has the shape (nodes, groups, bins, width). The bins of all features lie end to end, a group
is a class (regression has one), and the last axis holds a row count and then fixed-point digits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from disttree.binning.bins import Bins
from disttree.jit import Array
from disttree.model.codes import Encoder


class Layout(NamedTuple):
    """Each array has an entry a feature, in the order of their names."""

    start: Array
    n_codes: Array
    is_categorical: Array
    place: Array  # where a shard keeps the feature's codes

    @staticmethod
    def of(bins: Sequence[Bins], encoder: Encoder) -> "Layout":
        n_codes = np.array([each.n_codes for each in bins], np.int64)
        is_categorical = np.array([each.feature.is_categorical for each in bins])
        return Layout(np.cumsum(n_codes) - n_codes, n_codes, is_categorical, encoder.place)

    @property
    def n_bins(self) -> int:
        return int(self.start[-1] + self.n_codes[-1])

    @property
    def start_by_place(self) -> Array:
        return np.asarray(self.start[np.argsort(self.place)], np.uint64)
