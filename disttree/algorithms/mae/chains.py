"""Grow chains of splits without searching all their rows at every level.

Where one target is the median of nearly every range of rows, few splits gain, and those only peel a few rows
off one end of a feature. The tree is then about as deep as it has rows, and a search of each level would take
quadratic time. `peeling` finds the same splits from the ends alone.
"""

from collections.abc import Iterator

import numpy as np

from disttree._native import Bools, Int64s
from disttree.algorithms.mae.deviations import MedianWorkspace
from disttree.algorithms.mae.ends import N_LUMPS, EndsWorkspace
from disttree.algorithms.mae.margins import ABOVE_ALL
from disttree.algorithms.mae.peeling import Cuts, peel
from disttree.algorithms.mae.remainder import remainder_of
from disttree.algorithms.mae.splitter import MaeSplitter
from disttree.growth.grower import TreeGrower
from disttree.growth.search.presorted_search import PresortedSearch
from disttree.growth.splitting import BestCuts, Runs, Splits, Ties
from disttree.growth.splitting.splits import largest_branch
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree
from disttree.model.tree import NONE

_LINKS = 4  # splits that show a chain; it is also looked for only once in so many levels
_FIRST_LINKS = 16  # for a task's first chain, so that other trees do not wait for these kernels to compile
_KEPT = 0.85  # the least share of the rows that those leave on it, in a task
_FEWEST_LEVELS = 16  # a tree that must end sooner costs little either way


def is_on_chain(
    tree: GrowingTree, stopping: StoppingRule, nodes: Int64s, kept: float, n_links: int = _LINKS
) -> Bools:
    """Whether the `n_links` splits above each node left it this share of their rows, and many may follow."""
    above = nodes
    for _ in range(n_links):
        above = np.where(above == NONE, NONE, tree.parent[above])
    may_go_on = stopping.levels_left(tree.depth[nodes]) >= _FEWEST_LEVELS
    return np.asarray((above != NONE) & (tree.rows(nodes) >= kept * tree.rows(above)) & may_go_on)


class ChainSearch(PresortedSearch):
    """For a `MaeSplitter` that sees every feature, with no constraints and no least gain."""

    _splitter: MaeSplitter

    def grow(self, grower: TreeGrower) -> Iterator[Splits]:
        n_links = _FIRST_LINKS
        for splits in super().grow(grower):
            yield splits
            if grower.n_levels % _LINKS == 0:
                is_chain = is_on_chain(self._tree, grower.stopping, grower.open_nodes, _KEPT, n_links)
                if is_chain.any():
                    n_links = _LINKS
                    yield from self._follow(grower, grower.open_nodes[is_chain])

    def _follow(self, grower: TreeGrower, nodes: Int64s) -> Iterator[Splits]:
        """Add the chain below each of these open nodes, as far as its ends decide it."""
        assert self._branch is not None
        self._descend(grower.open_nodes, self._branch)
        self._branch = np.zeros(len(self._node), np.int64)
        tree, layout, statistic = self._tree, self._tree.layout, self._tree.statistic
        starts, stops = (np.searchsorted(self._node, nodes, side) for side in ("left", "right"))
        work = self._workspace(int((stops - starts).max()) + N_LUMPS)
        first_tally = np.append(0, np.cumsum(np.where(layout.is_categorical, layout.n_codes, 1)))
        by_feature = Cuts.room_for(layout.n_features, statistic.width)
        terms, targets = statistic.terms(self._outcomes), statistic.target_digits(self._outcomes.target)
        room = grower.stopping.levels_left(tree.depth[nodes])
        chains, split_nodes, n_nodes = [], [], len(tree)
        for node, start, stop, levels_left in zip(nodes, starts, stops, room, strict=True):
            own, peeled = slice(start, stop), np.full(stop - start, NONE)
            entries = np.ascontiguousarray(self._entries[:, own] - start)
            rest = remainder_of(
                entries, terms[own], targets[own], first_tally, layout.is_categorical, statistic.packing
            )
            cuts = Cuts.room_for(min(len(peeled), int(levels_left)), statistic.width)
            if n_splits := peel(rest, grower.stopping.min_rows, work, by_feature, peeled, cuts):
                chains.append(cuts := Cuts._make(each[:n_splits] for each in cuts))
                left, right = 2 * np.arange(n_splits), 2 * np.arange(n_splits) + 1
                on, off = np.where(cuts.peeled_branch, (left, right), (right, left))
                split_nodes.append(np.append(node, n_nodes + on[:-1]))
                self._branch[own] = np.where(peeled == NONE, on[-1], off[peeled])  # from its first child
                n_nodes += 2 * n_splits
        if chains:
            joined = Cuts._make(map(np.concatenate, zip(*chains, strict=True)))
            grower.graft(splits := self._splits(np.concatenate(split_nodes), joined))
            yield splits

    def _workspace(self, n_items: int) -> EndsWorkspace:
        statistic, first = self._tree.statistic, np.zeros(1, np.int64)
        runs = Runs(
            node=first,
            feature=first,
            start=first,
            stop=np.array([n_items]),
            entries=np.empty(n_items, np.int64),
            keys=self._keys,
            groups=np.zeros(n_items, np.int32),
            terms=np.empty((n_items, statistic.width), np.int64),
            targets=statistic.target_digits(np.resize(self._outcomes.target, n_items)),
        )
        return EndsWorkspace(
            runs=runs,
            best=BestCuts.none(runs, self._splitter.unscanned(1)),
            ties=Ties(unsplit=np.zeros(1), tolerance=np.zeros(1), per_gain=0.0),
            scan=MedianWorkspace.of(runs, self._splitter.min_leaf_rows, statistic.packing, False),
            rows=np.empty(n_items),
            terms=np.empty_like(runs.terms),
            order=np.empty(n_items, np.int64),
            between=np.empty((3, statistic.width), np.int64),
        )

    def _splits(self, nodes: Int64s, cuts: Cuts) -> Splits:
        totals, n_children = cuts.totals.reshape(2 * len(nodes), 1, -1), np.full(len(nodes), 2)
        is_between, keys = cuts.above != ABOVE_ALL, np.full((2, len(nodes)), np.iinfo(np.int64).max)
        keys[:, is_between] = self._keys[cuts.below[is_between]], self._keys[cuts.above[is_between]]
        return Splits.none(totals)._replace(
            node=nodes,
            feature=cuts.feature,
            gain=cuts.score,
            n_children=n_children,
            missing_branch=cuts.missing_branch,
            default_branch=largest_branch(self._tree.statistic.weights(totals), n_children),
            below=keys[0],
            above=keys[1],
            n_categories=np.zeros(len(nodes), np.int64),
            child_totals=totals,
            child_share=np.zeros(len(totals)),
        )
