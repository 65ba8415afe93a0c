"""Grow several trees in the same passes, and route shards down finished trees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from disttree.binning.bins import Bins
from disttree.engines import Dataset, Engine
from disttree.growth.draft import Draft
from disttree.growth.finish import by_ordered_feature
from disttree.growth.grower import Grower
from disttree.growth.hand_off import HandOff
from disttree.growth.rules import SplitRule, StoppingRule
from disttree.growth.shard_search import ShardSearch
from disttree.histograms.draws import Sampling, TreeRows
from disttree.histograms.layout import Layout
from disttree.histograms.shard import Shard
from disttree.jit import Array
from disttree.model.routing import Router
from disttree.model.tree import Tree
from disttree.progress import Tick, silent

_SHALLOW = 8
_USUAL_DEPTH = 20


@dataclass(frozen=True)
class Roots:
    """The view of a shard for each tree."""

    sampling: Sampling
    keys: Sequence[int]
    is_remembered: bool  # whether there is room to keep each tree's rows' nodes between passes

    def __call__(self, shard: Shard) -> Iterator[TreeRows]:
        for root, key in enumerate(self.keys):
            yield TreeRows(shard, root, self.sampling, key, self.is_remembered)


def grow_together(
    views: Dataset[Shard],
    paths: Array,
    rule: SplitRule,
    stop: StoppingRule,
    threads: Engine,
    total_weight: float,
    tick: Tick = silent,
) -> Grower:
    """`paths` has a key for each root. A best-first tree must be the only one."""
    draft = Draft(rule.layout, rule.statistic, np.zeros(len(paths), np.int64), paths)
    grower = Grower(draft, stop, total_weight, len(paths))
    hand_off = HandOff(views, grower, rule)
    takes: Callable[[Array], Array] | None = hand_off.takes
    if stop.max_leaves:
        takes = None
    elif (stop.max_depth or np.inf) <= _SHALLOW:
        takes = hand_off.takes_all  # a shuffle for only some nodes would be one more pass, and save none
    for _ in grower.levels(ShardSearch(views, draft, rule, stop, threads), takes):
        tick(min(0.9, grower.n_levels / (1 + (stop.max_depth or _USUAL_DEPTH))))
    for _ in hand_off.rounds(silent):
        pass
    return grower


def router_of(tree: Tree, bins: Sequence[Bins], layout: Layout) -> Router:
    """It sends each encoded row where the model sends the raw one."""
    last_left = np.full(len(tree), np.iinfo(np.int64).max)
    for _, own, nodes in by_ordered_feature(tree.branching, bins):
        finite = nodes[tree.threshold[nodes] != np.inf]
        last_left[finite] = own.last_left(tree.threshold[finite])
    return layout.router(tree.branching, last_left)


def leaves_of(router: Router, shard: Shard, rows: Array | None = None) -> Array:
    return router.descend(shard.codes, np.zeros(len(shard) if rows is None else len(rows), np.int32), rows)
