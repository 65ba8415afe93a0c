"""Hand small nodes off: shuffle their rows to tasks, each of which finishes some subtrees alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from disttree.engines import Dataset
from disttree.growth.draft import Draft
from disttree.growth.grower import Grower
from disttree.growth.local_search import LocalSearch
from disttree.growth.rounds import plan_rounds
from disttree.growth.rules import SplitRule, StoppingRule
from disttree.growth.splits import Splits
from disttree.histograms.accumulate import NO_LABELS, group_rows
from disttree.histograms.placement import GrowingTree, Placed
from disttree.histograms.shard import Shard
from disttree.jit import Array
from disttree.progress import Tick, part_of
from disttree.tuning import tuning

_TASKS_PER_THREAD = 4
_DEEP = 30


class HandOff:
    def __init__(self, shards: Dataset[Shard], grower: Grower, rule: SplitRule) -> None:
        self._shards, self._grower, self._rule = shards, grower, rule
        self._task_rows = max(2, tuning().exchange_values // rule.layout.n_features)

    def takes(self, nodes: Array) -> Array:
        """Whether a node's rows fit a task, and cost less there than they would in passes over the shards."""
        draft, rule, limit = self._grower.draft, self._rule, tuning().hand_off_rows
        rows = rule.statistic.rows(draft.totals[nodes])
        fair_share = rule.statistic.rows(draft.totals[:1])[0] // (
            _TASKS_PER_THREAD * self._shards.parallelism
        )
        fits = rows <= min(self._task_rows, max(limit, fair_share) if limit else 0)
        has_keys = len(rule.layout.last_keys) > 0
        if rule.statistic.keeps_targets:
            return np.asarray(fits & (rows <= 4 * limit))
        if rule.scans_every_value and has_keys:
            return np.asarray(fits)  # a pass would sort its rows again at every level
        cells = rule.layout.n_codes.mean() * rule.statistic.n_groups * (3 if has_keys else 1)
        levels = np.minimum(self._grower.stop.levels_left(draft.depth[nodes]), _DEEP)
        is_cheaper = rows * (levels + 2) <= cells * (2.0**levels - 1)
        return np.asarray(fits & is_cheaper & (rows <= max(limit, cells)))

    def rounds(self, tick: Tick) -> Iterator[None]:
        """Grow the subtrees below the nodes that were set aside, pausing once each round is grafted on."""
        grower, draft, tree = self._grower, self._grower.draft, self._grower.draft.tree()
        nodes = grower.aside
        rows = self._rule.statistic.rows(draft.totals[nodes])
        rounds = list(plan_rounds(rows, self._task_rows, self._shards.parallelism))
        for number, (first, bounds) in enumerate(rounds):
            grafts, n_nodes = [], len(draft)
            own = nodes[first : first + bounds[-1]]
            roots = np.split(own, bounds[1:-1])
            tasks = [
                _Finish(self._rule, grower.stop, grower.total_weight, draft.depth[each]) for each in roots
            ]
            grown = self._shards.exchange(_Send(tree, own, bounds), tasks, part_of(tick, number, len(rounds)))
            for its_roots, splits in zip(roots, grown, strict=True):
                numbers = np.append(its_roots, n_nodes + np.arange(len(splits.child_totals)))
                grafts.append(splits._replace(node=numbers[splits.node]))
                n_nodes += len(splits.child_totals)
            grower.check_size(n_nodes)
            draft.add(Splits.concatenate(grafts))
            grower.aside = nodes[first + bounds[-1] :]
            yield
        tick(1.0)


@dataclass(frozen=True)
class _Send:
    tree: GrowingTree
    nodes: Array
    bounds: Array

    def __call__(self, shards: Iterable[Shard]) -> list[list[tuple[Shard, Placed]]]:
        slots = self.tree.slots(self.nodes)
        pieces: list[list[tuple[Shard, Placed]]] = [[] for _ in self.bounds[1:]]
        for shard in shards:
            placed = shard.placed(self.tree)
            entries, cells = group_rows(placed.nodes, slots, NO_LABELS, len(self.nodes), 1)
            cuts = np.searchsorted(cells, self.bounds)
            for task, piece in enumerate(pieces):
                own = slice(cuts[task], cuts[task + 1])
                fractions = placed.take(entries[own]).fractions
                at_roots = Placed(cells[own].astype(np.int64) - self.bounds[task], None, fractions)
                piece.append((shard.take(placed.rows_of(entries[own])), at_roots))
        return pieces


@dataclass(frozen=True)
class _Finish:
    rule: SplitRule
    stop: StoppingRule
    total_weight: float | None
    root_depths: Array

    def __call__(self, pieces: Sequence[list[tuple[Shard, Placed]]]) -> Splits:
        shards, placed = zip(*(each for piece in pieces for each in piece), strict=True)
        draft = Draft(self.rule.layout, self.rule.statistic, self.root_depths)
        grower = Grower(draft, self.stop, self.total_weight)
        search = LocalSearch(self.rule, draft, Shard.concatenate(shards), Placed.concatenate(placed))
        return Splits.concatenate(list(grower.levels(search)))
