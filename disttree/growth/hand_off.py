"""Hand small nodes off: shuffle their rows to tasks, each of which finishes some subtrees alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from disttree.engines import Dataset, ThreadEngine
from disttree.growth.draft import Draft
from disttree.growth.grower import Grower
from disttree.growth.local_search import LocalSearch
from disttree.growth.rounds import plan_rounds
from disttree.growth.rules import SplitRule, StoppingRule
from disttree.growth.shard_search import ShardSearch
from disttree.growth.splits import Splits
from disttree.histograms.grouping import group_rows
from disttree.histograms.placement import GrowingTree, Placed
from disttree.histograms.shard import Shard
from disttree.jit import Array
from disttree.progress import Tick, part_of, silent
from disttree.tuning import tuning

_TASKS_PER_THREAD = 4
_DEEP = 30
_CELLS_A_ROW = 4  # a shuffle costs, for each row, about what this many cells of a histogram do


class HandOff:
    def __init__(self, shards: Dataset[Shard], grower: Grower, rule: SplitRule) -> None:
        self._shards, self._grower, self._rule = shards, grower, rule
        self._task_rows = max(2, tuning().exchange_values // rule.layout.n_features)

    def takes(self, nodes: Array) -> Array:
        are_cheaper = self._are_cheaper_as_rows(nodes)
        return np.asarray(
            are_cheaper & self._repay_a_shuffle(nodes[are_cheaper]) | self._save_dear_passes(nodes)
        )

    def takes_all(self, nodes: Array) -> Array:
        return np.full(len(nodes), self.takes(nodes).all())

    def _repay_a_shuffle(self, nodes: Array) -> bool:
        """A shuffle visits every row, which a few small nodes near the depth limit do not repay."""
        draft, layout, statistic = self._grower.draft, self._rule.layout, self._rule.statistic
        if len(self._grower.aside) or len(layout.last_keys) or statistic.keeps_targets:
            return True
        levels = np.minimum(self._grower.stop.levels_left(draft.depth[nodes]), _DEEP)
        cells = (2.0**levels - 1).sum() * layout.n_codes.sum() * statistic.n_groups
        return bool(cells >= _CELLS_A_ROW * statistic.rows(draft.totals[: self._grower.n_trees]).sum())

    def _save_dear_passes(self, nodes: Array) -> bool:
        """Whether shuffling all these nodes once costs less than starting a pass for each level below."""
        draft, layout, shards = self._grower.draft, self._rule.layout, self._shards
        if not len(nodes) or draft.statistic.has_fractions or not tuning().hand_off_rows:
            return False
        n_bytes = draft.statistic.rows(draft.totals[nodes]) * (
            layout.n_features + 8 * len(layout.last_keys) + 16
        )
        levels = min(self._grower.stop.levels_left(draft.depth[nodes]).max(), _DEEP)
        per_task = max(n_bytes.max(), n_bytes.sum() / shards.parallelism)
        return bool(per_task <= min(tuning().large_node_bytes, (levels - 1) * shards.pass_bytes))

    def _are_cheaper_as_rows(self, nodes: Array) -> Array:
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

    def rounds(self, tick: Tick) -> Iterator[Splits]:
        """Grow the subtrees below the nodes that were set aside, giving each round's once grafted on."""
        if not len(self._grower.aside):
            return
        grower, draft, tree = self._grower, self._grower.draft, self._grower.draft.tree()
        is_large = ~self._are_cheaper_as_rows(grower.aside) & (self._shards.pass_bytes > 0)
        is_large &= not draft.statistic.has_fractions
        nodes, n_large = grower.aside[np.argsort(~is_large, kind="stable")], int(is_large.sum())
        rows = self._rule.statistic.rows(draft.totals[nodes[n_large:]])
        small = plan_rounds(rows, self._task_rows, self._shards.parallelism) if len(rows) else ()
        rounds = [(0, np.arange(n_large + 1))] * bool(n_large) + [(n_large + at, each) for at, each in small]
        for number, (first, bounds) in enumerate(rounds):
            grafts, n_nodes = [], len(draft)
            own = nodes[first : first + bounds[-1]]
            roots = np.split(own, bounds[1:-1])
            finish = _FinishLarge if first < n_large else _Finish
            tasks = [
                finish(
                    self._rule,
                    grower.stop,
                    grower.total_weight,
                    grower.n_trees,
                    draft.depth[each],
                    draft.path[each],
                )
                for each in roots
            ]
            grown = self._shards.exchange(_Send(tree, own, bounds), tasks, part_of(tick, number, len(rounds)))
            for its_roots, splits in zip(roots, grown, strict=True):
                numbers = np.append(its_roots, n_nodes + np.arange(len(splits.child_totals)))
                grafts.append(splits._replace(node=numbers[splits.node]))
                n_nodes += len(splits.child_totals)
            grower.check_size(n_nodes)
            draft.add(grafted := Splits.concatenate(grafts))
            grower.aside = nodes[first + bounds[-1] :]
            yield grafted
        tick(1.0)


@dataclass(frozen=True)
class _Send:
    tree: GrowingTree
    nodes: Array
    bounds: Array

    def __call__(self, shards: Iterable[Shard]) -> list[list[tuple[Shard, Placed]]]:
        slots, root_type = self.tree.slots(self.nodes), np.min_scalar_type(np.diff(self.bounds).max())
        pieces: list[list[tuple[Shard, Placed]]] = [[] for _ in self.bounds[1:]]
        for shard in shards:
            placed = shard.placed(self.tree)
            grouped = group_rows(placed.nodes, slots, len(self.nodes))
            entries, cells, cuts = grouped.entries, grouped.cells(), grouped.bounds[self.bounds]
            for task, piece in enumerate(pieces):
                own = slice(cuts[task], cuts[task + 1])
                fractions = placed.take(entries[own]).fractions
                at_roots = Placed((cells[own] - int(self.bounds[task])).astype(root_type), None, fractions)
                piece.append((shard.take(placed.rows_of(entries[own])), at_roots))
        return pieces


@dataclass(frozen=True)
class _Finish:
    rule: SplitRule
    stop: StoppingRule
    total_weight: float | None
    n_trees: int
    root_depths: Array
    root_paths: Array

    def _grower(self) -> Grower:
        draft = Draft(self.rule.layout, self.rule.statistic, self.root_depths, self.root_paths)
        return Grower(draft, self.stop, self.total_weight, self.n_trees)

    def __call__(self, pieces: Sequence[list[tuple[Shard, Placed]]]) -> Splits:
        shards, placed = zip(*(each for piece in pieces for each in piece), strict=True)
        grower = self._grower()
        search = LocalSearch(self.rule, grower.draft, Shard.concatenate(shards), Placed.concatenate(placed))
        return Splits.concatenate(list(grower.levels(search)))


class _FinishLarge(_Finish):
    """One node that is still worth histograms. The task does for it what the driver does for the root."""

    def __call__(self, pieces: Sequence[list[tuple[Shard, Placed]]]) -> Splits:
        grower = self._grower()
        with ThreadEngine(1) as thread:
            shards = thread.spread([shard for piece in pieces for shard, _ in piece if len(shard)])
            hand_off = HandOff(shards, grower, self.rule)
            levels = list(
                grower.levels(ShardSearch(shards, grower.draft, self.rule, self.stop, thread), hand_off.takes)
            )
            return Splits.concatenate([*levels, *hand_off.rounds(silent)])
