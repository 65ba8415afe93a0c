"""The rows that remain of one node while a chain of splits peels others off it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from disttree._native import Bools, Floats, Int32s, Int64s, inlined, inner, kernel
from disttree.algorithms.mae.margins import fill_spans, n_leaves_for, update_spans
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT
from disttree.histograms.sums import Packing, weight_of

BELOW, AT, ABOVE = range(3)  # where a target lies from the median
BEFORE, AFTER = 0, 1
COUNT = 2  # in a tally, after the two votes


class Remainder(NamedTuple):
    """Rows are numbered from 0, in the order of their targets."""

    entries: Int64s  # (features, rows), each in its feature's order
    terms: Int64s  # (rows, width)
    targets: Int64s  # (rows, digits)
    median: int  # a row that has the node's median
    side: NDArray[np.int8]  # of each row's target
    votes: Floats  # as `margins` has them
    margin: float  # far above the rounding of a sum of votes
    least_vote: float  # that is surely not negative

    place: Int32s  # (features, rows): each row's entry
    links: Int32s  # (features, rows + 2, 2): the known values that remain; entry i is at i + 1
    spans: Floats  # for each feature, as `margins` has them
    sums: Int64s  # (features + 1, sides, width): of each feature's missing values, and then of all the rows

    is_categorical: Bools
    first_tally: Int64s  # an ordered feature has one, for its missing values, and any other one for each code
    tallies: Floats  # (tallies, 3)
    n_filled: Int64s  # for each feature, the tallies that have rows
    n_opposed: Int64s  # and those that may have another median


@kernel
def remainder_of(
    entries: Int64s, terms: Int64s, targets: Int64s, first_tally: Int64s, categorical: Bools, packing: Packing
) -> Remainder:
    """All the rows of a node. `first_tally` has an entry for each feature, and then their total."""
    (n_features, n_rows), whole = entries.shape, 0.0
    side, votes = np.empty(n_rows, np.int8), np.empty((n_rows, 2))
    for row in range(n_rows):
        votes[row, 0] = weight_of(terms[row], 0, packing)
        whole += votes[row, 0]
    median, so_far = 0, votes[0, 0]
    while 2 * so_far < whole:
        median += 1
        so_far += votes[median, 0]
    for row in range(n_rows):
        side[row], weight = AT, votes[row, 0]
        for digit in range(targets.shape[1]):
            if targets[row, digit] != targets[median, digit]:
                side[row] = BELOW if row < median else ABOVE
        votes[row, 0] = -weight if side[row] == ABOVE else weight
        votes[row, 1] = -weight if side[row] == BELOW else weight
    margin = 1e-8 * whole
    rest = Remainder(
        entries=entries,
        terms=terms,
        targets=targets,
        median=median,
        side=side,
        votes=votes,
        margin=margin,
        least_vote=margin * (packing.weight_at > 0),  # counts add up exactly
        place=np.empty((n_features, n_rows), np.int32),
        links=np.empty((n_features, n_rows + 2, 2), np.int32),
        spans=np.empty((n_features, 2 * n_leaves_for(n_rows), 2, 3)),
        sums=np.zeros((n_features + 1, 3, packing.width), np.int64),
        is_categorical=categorical,
        first_tally=first_tally,
        tallies=np.zeros((first_tally[-1], 3)),
        n_filled=np.zeros(n_features, np.int64),
        n_opposed=np.zeros(n_features, np.int64),
    )
    _fill(rest)
    return rest


@inner
def _fill(rest: Remainder) -> None:
    """Put in every row: its places, links, tallies and sums. Assumes that the sums start at zero."""
    n_features, n_rows = rest.entries.shape
    for feature in range(n_features):
        links, last = rest.links[feature], 0
        for at, entry in enumerate(rest.entries[feature]):
            rest.place[feature, entry & ROW_MASK] = at
            _tally(rest, feature, entry, 1)
            if entry >> VALUE_SHIFT:
                links[last, AFTER], links[at + 1, BEFORE], last = at + 1, last, at + 1
        links[last, AFTER], links[n_rows + 1, BEFORE] = n_rows + 1, last
        fill_spans(rest.entries[feature], rest.votes, rest.spans[feature])
    for row in range(n_rows):
        add_row(rest, row, 1, rest.sums[n_features])


@inlined
def add_row(rest: Remainder, row: int, times: int, sums: Int64s) -> None:
    """Shapes: sums (sides, width)."""
    for digit in range(sums.shape[1]):
        sums[rest.side[row], digit] += times * rest.terms[row, digit]


@inner
def _tally(rest: Remainder, feature: int, entry: int, times: int) -> None:
    """Count an entry in, or out, if it is missing or a category."""
    value, row = entry >> VALUE_SHIFT, entry & ROW_MASK
    if value == 0:
        add_row(rest, row, times, rest.sums[feature])
    elif not rest.is_categorical[feature]:
        return
    tally = rest.tallies[rest.first_tally[feature] + value]
    for sign in (-1, 1):
        if tally[COUNT]:
            rest.n_filled[feature] += sign
            rest.n_opposed[feature] += sign * (min(tally[0], tally[1]) < rest.least_vote)
        if sign < 0:
            tally[0] += times * rest.votes[row, 0]
            tally[1] += times * rest.votes[row, 1]
            tally[COUNT] += times


@inner
def remove_row(rest: Remainder, row: int) -> None:
    """Assumes that it remains."""
    n_features = len(rest.entries)
    add_row(rest, row, -1, rest.sums[n_features])
    for feature in range(n_features):
        _tally(rest, feature, rest.entries[feature, rest.place[feature, row]], -1)
    rest.votes[row, 0] = rest.votes[row, 1] = 0.0
    for feature in range(n_features):
        at, links = int(rest.place[feature, row]), rest.links[feature]
        if rest.entries[feature, at] >> VALUE_SHIFT and not rest.is_categorical[feature]:
            before, after = links[at + 1, BEFORE], links[at + 1, AFTER]
            links[before, AFTER], links[after, BEFORE] = after, before
            update_spans(rest.entries[feature], rest.votes, at, rest.spans[feature])
