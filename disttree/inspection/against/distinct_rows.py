"""The distinct rows of a few numbers, with their weights: all of them, or a sample that no order changes."""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, UInt64s
from disttree.dataset.binning.sample import add_to_hashes
from disttree.inspection.exact_sums import GroupSums


class DistinctRows(NamedTuple):
    """The `limit` rows with the smallest hashes, and the next, whose hash tells what share they are.

    A row that ends in the sample was in it from its first copy on, so none of its copies is missed.
    """

    hashes: UInt64s
    rows: Floats  # (n_hashes, width)
    squares: GroupSums  # of the weights of each row's copies
    limit: int

    @staticmethod
    def of(rows: Floats, weight: Array, limit: int) -> "DistinctRows":
        hashes = np.zeros(len(rows), np.uint64)
        for at, column in enumerate(rows.T):
            add_to_hashes(hashes, str(at), np.ascontiguousarray(column + 0.0), None)
        hashes, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        first, is_kept = first[: limit + 1], place <= limit
        squares = GroupSums.of(place[is_kept], len(first), weight[is_kept], weight[is_kept])
        return DistinctRows(hashes[: limit + 1], rows[first], squares, limit)

    def merge(self, other: "DistinctRows") -> "DistinctRows":
        both = np.concatenate([self.hashes, other.hashes])
        hashes, first, place = np.unique(both, return_index=True, return_inverse=True)
        squares = self.squares.followed_by(other.squares).regrouped(place, len(hashes))
        rows = np.concatenate([self.rows, other.rows])[first]
        return DistinctRows(hashes, rows, squares, self.limit).limited(other.limit)

    def limited(self, limit: int) -> "DistinctRows":
        stop = min(self.limit, limit) + 1
        squares = self.squares._replace(digits=self.squares.digits[:stop])
        return DistinctRows(self.hashes[:stop], self.rows[:stop], squares, stop - 1)

    def weighted(self, unit: int) -> tuple[Floats, Floats]:
        """The rows, and the squared weights that each stands for. Weights count units of 2 ** `unit`."""
        scale = 2.0**64 / float(self.hashes[-1]) if len(self.hashes) > self.limit else 1.0
        return self.rows[: self.limit], scale * self.squares.floats(2 * unit)[: self.limit]
