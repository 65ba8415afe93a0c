"""Make a chain's splits one after another, each at about the cost of the rows that it peels off."""

from typing import NamedTuple

import numpy as np

from disttree._native import Floats, Int64s, inner
from disttree.algorithms.mae.ends import EndsWorkspace, search_ends, value_at
from disttree.algorithms.mae.margins import ABOVE_ALL
from disttree.algorithms.mae.remainder import ABOVE, AFTER, AT, BEFORE, BELOW, Remainder, remove_row
from disttree.algorithms.mae.splitter import TOLERANCE
from disttree.growth.splitting.runs import ROW_MASK, VALUE_SHIFT
from disttree.histograms.sums import weight_of
from disttree.model.tree import NONE


class Cuts(NamedTuple):
    """An entry for each of a chain's splits, or for each feature's best."""

    feature: Int64s
    score: Floats  # a split's gain, or a feature's cost
    below: Int64s  # the last value on the left
    above: Int64s  # the first on the right, or ABOVE_ALL if only missing values go there
    missing_branch: Int64s
    peeled_branch: Int64s  # the one with fewer rows
    totals: Int64s  # (entries, branches, width)

    @staticmethod
    def room_for(n_entries: int, width: int) -> "Cuts":
        feature, below, above, missing_branch, peeled_branch = np.empty((5, n_entries), np.int64)
        return Cuts(
            feature=feature,
            score=np.empty(n_entries),
            below=below,
            above=above,
            missing_branch=missing_branch,
            peeled_branch=peeled_branch,
            totals=np.empty((n_entries, 2, width), np.int64),
        )


@inner
def peel(
    rest: Remainder, min_rows: int, work: EndsWorkspace, by_feature: Cuts, peeled: Int64s, out: Cuts
) -> int:
    """Split until `out` is full, or the next split needs a search of all the rows. Returns how many.

    `peeled` is NONE for each row, and gets the number of the split that takes it off the chain.
    """
    for step in range(len(out.feature)):
        if not _keeps_median(rest, min_rows, work):
            return step
        least, unsplit = np.inf, 0.0
        for feature in range(len(rest.entries)):
            by_feature.score[feature] = np.inf
            if rest.is_categorical[feature]:
                if rest.n_filled[feature] > 1 and (least == np.inf or rest.n_opposed[feature]):
                    return step
            elif not search_ends(rest, feature, least == np.inf, peeled, work):
                return step
            elif work.best.cut[0] != NONE:
                _note_cut(work, feature, by_feature)
                least, unsplit = min(least, by_feature.score[feature]), work.best.scores[0, 1]
        if least == np.inf:
            return step
        feature, tolerance = 0, TOLERANCE * unsplit
        while by_feature.score[feature] > least + tolerance:
            feature += 1
        for cost in (least, by_feature.score[feature]):
            if abs(unsplit - cost - tolerance) < tolerance / 2:  # a cut between the ends might just tie
                return step
        out.feature[step], out.score[step] = feature, max(unsplit - least, 0.0)
        _take_off(rest, feature, by_feature, step, peeled, out)
    return len(out.feature)


@inner
def _keeps_median(rest: Remainder, min_rows: int, work: EndsWorkspace) -> bool:
    """Whether the remaining rows may be split, and have the median that they began with, and no other."""
    sums, packing = rest.sums[-1], work.scan.packing
    lead = abs(weight_of(sums[BELOW], 0, packing) - weight_of(sums[ABOVE], 0, packing))
    n_others = sums[BELOW, 0] + sums[ABOVE, 0]
    is_only = weight_of(sums[AT], 0, packing) - lead > rest.margin
    return bool(is_only and n_others > 0 and n_others + sums[AT, 0] >= min_rows)


@inner
def _note_cut(work: EndsWorkspace, feature: int, out: Cuts) -> None:
    """Copy what the last search found, but for `below`, which a lump may hide."""
    runs, cut, missing_branch = work.runs, work.best.cut[0], work.best.missing_branch[0]
    out.score[feature], out.missing_branch[feature] = work.best.scores[0, 0], missing_branch
    out.above[feature] = runs.entries[cut] >> VALUE_SHIFT if cut < runs.stop[0] else ABOVE_ALL
    totals = out.totals[feature]
    for digit in range(totals.shape[1]):
        totals[0, digit] = totals[1, digit] = 0
        for at, entry in enumerate(runs.entries[: runs.stop[0]]):
            branch = int(at >= cut) if entry >> VALUE_SHIFT else missing_branch
            totals[branch, digit] += runs.terms[entry & ROW_MASK, digit]


@inner
def _take_off(rest: Remainder, feature: int, by_feature: Cuts, step: int, peeled: Int64s, out: Cuts) -> None:
    """Make a feature's cut the chain's next split, and remove the rows of its smaller side."""
    totals, above, entries = by_feature.totals[feature], by_feature.above[feature], rest.entries[feature]
    branch, links = int(totals[1, 0] < totals[0, 0]), rest.links[feature]
    out.above[step], out.missing_branch[step] = above, by_feature.missing_branch[feature]
    out.peeled_branch[step] = branch
    for digit in range(totals.shape[1]):
        out.totals[step, 0, digit], out.totals[step, 1, digit] = totals[0, digit], totals[1, digit]
    while True:
        link = int(links[-1, BEFORE] if branch else links[0, AFTER])
        value = value_at(rest, feature, link)
        if value < above:
            out.below[step] = value
        if (value >= above) != branch:
            break
        peeled[entries[link - 1] & ROW_MASK] = step
        remove_row(rest, entries[link - 1] & ROW_MASK)
    for entry in entries[: len(entries) * (out.missing_branch[step] == branch)]:
        if entry >> VALUE_SHIFT:
            break
        if peeled[entry & ROW_MASK] == NONE:
            peeled[entry & ROW_MASK] = step
            remove_row(rest, entry & ROW_MASK)
