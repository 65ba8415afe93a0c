"""Route rows without a branch, down a tree whose every split parts one-byte codes in two.

Each node has a bit for each code, so thresholds, categories and missing values are all one lookup.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Bools, Ints, UInt8s, UInt32s, UInt64s, inner, scratch
from disttree._native.intrinsics import STREAM_AHEAD, prefetch
from disttree.model.codes import NARROW_CODES
from disttree.model.routing import Router, missing_children
from disttree.model.tree import spans

_WORDS = NARROW_CODES // 64
_BLOCK = 1024


class BitRouter(NamedTuple):
    place: UInt32s  # the column of codes that each node tests
    first_child: UInt32s  # a leaf's is itself, and its bits are all 0
    bits: UInt64s  # (nodes, words): the branch of each code
    is_split: Bools

    @staticmethod
    def of(router: Router, n_narrow: int) -> "BitRouter | None":
        """None if some split is of another kind."""
        tree = router.branching
        is_split, missing_branch = tree.n_children > 0, missing_children(tree) - tree.first_child
        has_two = (tree.n_children == 2) & (tree.default_branch >= 0) & (router.places < n_narrow)
        if not n_narrow or not has_two[is_split].all() or (router.key_cuts[:, 0] >= 0).any():
            return None
        n_listed = (tree.category_stop - tree.category_start) * is_split
        first_right = np.where(n_listed > 0, NARROW_CODES * (1 - tree.default_branch), router.cuts + 1)
        n_left = np.clip(first_right[:, None] - 64 * np.arange(_WORDS), 0, 64)
        bits = ~np.uint64(0) << n_left.astype(np.uint64)
        node, at = np.repeat(np.arange(len(bits)), n_listed), spans(tree.category_start, n_listed)
        word, bit = np.divmod(tree.category_code[at], 64)
        differs = (tree.category_branch[at] != tree.default_branch[node]).astype(np.uint64)
        np.bitwise_xor.at(bits, (node, word), differs << bit.astype(np.uint64))
        bits[:, 0] = bits[:, 0] & ~np.uint64(1) | (missing_branch == 1)
        first_child = np.where(is_split, tree.first_child, np.arange(len(bits))).astype(np.uint32)
        place = (router.places * is_split).astype(np.uint32)
        return BitRouter(
            place=place, first_child=first_child, bits=bits * is_split[:, None], is_split=is_split
        )

    def descend(self, narrow: Array, nodes: Array, rows: Array | None) -> Array:
        leaves = scratch(len(nodes), nodes.dtype)
        descend_by_bits(self, narrow, rows, nodes, leaves)
        return leaves


@inner
def descend_by_bits(steps: BitRouter, codes: UInt8s, rows: Ints | None, nodes: Ints, out: Ints) -> None:
    """Write to `out` the leaf below each of `nodes`.

    Shapes: codes (n_rows, n_narrow); rows, nodes and out (n,), where None for rows means 0 to n. Assumes that
    rows and nodes are in range. A block of rows goes down a level at a time, so that no row waits for
    another.
    """
    for first in range(0, len(nodes), _BLOCK):
        now, later, is_unfinished = nodes[first : first + _BLOCK], out[first : first + _BLOCK], True
        while is_unfinished:
            is_unfinished = False
            for index in range(len(now)):
                row, node = first + index if rows is None else rows[first + index], np.uint32(now[index])
                if rows is not None:
                    prefetch(codes, row * codes.shape[1] + STREAM_AHEAD)
                code = np.uint64(codes[np.uint64(row), steps.place[node]])
                word = steps.bits[node, code >> np.uint64(6)]
                child = steps.first_child[node] + (word >> (code & np.uint64(63)) & np.uint64(1))
                later[index] = child
                is_unfinished |= steps.is_split[child]
            now = later
