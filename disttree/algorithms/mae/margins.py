"""Find the cuts of one feature at which a side may have another median than its node's, as rows leave.

A row casts two votes, each as large as its weight: whether its target is at most the node's median, and
whether it is at least that. Rows whose votes both add up to more than 0 have that same median, and a cut
with two such sides gains nothing. A segment tree keeps the least and the greatest running sum of the votes.

In every kernel, `entries` are one node's for one feature, `votes` is (rows, 2) with zeros for the rows that
have left, and `spans` is (2 * leaves, 2, 3): a heap whose leaves are blocks of entries. Missing values are
passed over.
"""

import numpy as np

from disttree._native import Floats, Int64s, inlined, inner
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT

SUM, LEAST, GREATEST = range(3)
ABOVE_ALL = 1 << 62  # a value that no entry has
_BLOCK = 8


@inner
def n_leaves_for(n_rows: int) -> int:
    n_leaves = 1
    while n_leaves * _BLOCK < n_rows:
        n_leaves *= 2
    return n_leaves


@inlined
def _value_at(entries: Int64s, at: int) -> int:
    """Of one feature's sorted entries; past their end, a value above them all."""
    return int(entries[at] >> VALUE_SHIFT) if at < len(entries) else ABOVE_ALL


@inner
def _fill_leaf(entries: Int64s, votes: Floats, block: int, spans: Floats) -> None:
    """Sum one block of entries into its leaf of `spans`. `votes` is (rows, 2)."""
    for vote in range(2):
        total, least, greatest = 0.0, np.inf, -np.inf
        for at in range(block * _BLOCK, min((block + 1) * _BLOCK, len(entries))):
            value = _value_at(entries, at)
            if value:
                total += votes[entries[at] & ROW_MASK, vote]
                if value != _value_at(entries, at + 1):
                    least, greatest = min(least, total), max(greatest, total)
        span = spans[len(spans) // 2 + block, vote]
        span[SUM], span[LEAST], span[GREATEST] = total, least, greatest


@inlined
def _join(spans: Floats, parent: int) -> None:
    """Make an inner node of `spans` from its two children."""
    for vote in range(2):
        left, right, span = spans[2 * parent, vote], spans[2 * parent + 1, vote], spans[parent, vote]
        span[SUM] = left[SUM] + right[SUM]
        span[LEAST] = min(left[LEAST], left[SUM] + right[LEAST])
        span[GREATEST] = max(left[GREATEST], left[SUM] + right[GREATEST])


@inner
def fill_spans(entries: Int64s, votes: Floats, spans: Floats) -> None:
    """Fill the whole of `spans` (nodes, 2, 3) from one feature's entries. `votes` is (rows, 2)."""
    for block in range(len(spans) // 2):
        _fill_leaf(entries, votes, block, spans)
    for parent in range(len(spans) // 2 - 1, 0, -1):
        _join(spans, parent)


@inner
def update_spans(entries: Int64s, votes: Floats, at: int, spans: Floats) -> None:
    """After a change to the votes of the entry `at`."""
    _fill_leaf(entries, votes, at // _BLOCK, spans)
    parent = (len(spans) // 2 + at // _BLOCK) // 2
    while parent:
        _join(spans, parent)
        parent //= 2


@inner
def low_end(entries: Int64s, votes: Floats, vote: int, limit: float, spans: Floats) -> int:
    """A value, or 0, past which the votes on the left of every cut add up to more than `limit`."""
    span, total = 1, 0.0
    while span < len(spans) // 2:
        passed = total + spans[2 * span, vote, SUM]
        is_later = passed + spans[2 * span + 1, vote, LEAST] <= limit
        span, total = 2 * span + is_later, passed if is_later else total
    first = (span - len(spans) // 2) * _BLOCK
    end = _value_at(entries, first - 1) if first else 0  # in case the block's own sums round otherwise
    for at in range(first, min(first + _BLOCK, len(entries))):
        value = _value_at(entries, at)
        if value:
            total += votes[entries[at] & ROW_MASK, vote]
            end = value if total <= limit and value != _value_at(entries, at + 1) else end
    return end


@inner
def high_end(entries: Int64s, votes: Floats, vote: int, limit: float, spans: Floats) -> int:
    """A value, or ABOVE_ALL, before which the votes on the right of every cut add up to more than `limit`."""
    span, total, most = 1, 0.0, spans[1, vote, SUM] - limit
    while span < len(spans) // 2:
        is_later = total + spans[2 * span, vote, GREATEST] < most
        span, total = 2 * span + is_later, total + spans[2 * span, vote, SUM] * is_later
    first = (span - len(spans) // 2) * _BLOCK
    for at in range(first, min(first + _BLOCK, len(entries))):
        value = _value_at(entries, at)
        if value:
            total += votes[entries[at] & ROW_MASK, vote]
            if total >= most and value != _value_at(entries, at + 1):
                return _value_at(entries, at + 1)
    return _value_at(entries, first + _BLOCK)
