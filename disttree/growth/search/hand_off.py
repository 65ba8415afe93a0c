"""Hand small nodes off: shuffle their rows to tasks, each of which finishes some subtrees alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._io.progress import Tick, part_of, stage
from disttree._native import Array, Bools, Int64s, UInt64s
from disttree._native.tuning import tuning
from disttree.dataset import Positions, RoutingTree, Shard
from disttree.growth.constraints import Inherited
from disttree.growth.grower import TreeGrower
from disttree.growth.search.histogram_search import HistogramSearch
from disttree.growth.search.rounds import plan_rounds
from disttree.growth.splitting import Splits
from disttree.histograms.grouping import group_rows

_TASKS_PER_THREAD = 4
_SHALLOW, _DEEP = 8, 30  # in levels
_CELLS_A_ROW = 4  # a shuffle costs, for each row, about what this many cells of a histogram do

Parcel = list[tuple[Shard, Positions]]  # one task's rows from some shards, each row at its subtree's root


class Subtrees(NamedTuple):
    """The roots that one task is handed."""

    seeds: UInt64s
    depths: Int64s
    inherited: Inherited | None
    is_large: bool  # one node that is still worth histograms, and is handed off only to save passes


class HandOff:
    """Decides which nodes to hand off, by what each way would cost. That never changes the tree."""

    def __init__(self, search: HistogramSearch, grower: TreeGrower, is_one_of_many: bool) -> None:
        self._search, self._shards, self._grower, self._tree = search, search.shards, grower, grower.tree
        self._task_rows = max(2, tuning().exchange_values // self._tree.layout.n_features)
        # For an ensemble's shallow trees, a shuffle of only some nodes would be one more pass, and save none.
        self._is_all_or_none = is_one_of_many and (grower.stopping.max_depth or _DEEP) <= _SHALLOW

    def takes(self, nodes: Int64s) -> Bools:
        if self._grower.stopping.max_leaves:  # each split is weighed against all others, so none can go alone
            return np.zeros(len(nodes), bool)
        is_small = self._is_small(nodes)
        is_taken = is_small & self._is_worth_a_shuffle(nodes[is_small]) | self._saves_passes(nodes)
        return is_taken & is_taken.all() if self._is_all_or_none else is_taken

    def _levels_left(self, nodes: Int64s) -> Int64s:
        return np.minimum(self._grower.stopping.levels_left(self._tree.depth[nodes]), _DEEP)

    def _is_small(self, nodes: Int64s) -> Bools:
        """Whether a node's rows fit a task, and cost less there than they would in passes over the shards."""
        rows, limit = self._tree.rows(nodes), tuning().hand_off_rows
        fair_share = self._tree.rows(slice(1))[0] // (_TASKS_PER_THREAD * self._shards.parallelism)
        fits = rows <= min(self._task_rows, max(limit, fair_share) if limit else 0)
        is_small = fits & self._search.is_cheaper_as_rows(rows, self._levels_left(nodes))
        most_rows = tuning().large_node_bytes // (8 * self._tree.layout.n_features) if limit else 0
        return np.asarray(is_small | (rows <= most_rows) & self._search.starts_chain(nodes))

    def _is_worth_a_shuffle(self, nodes: Int64s) -> bool:
        """A shuffle visits every row, which a few small nodes near the depth limit do not repay."""
        if len(self._grower.handed_off) or self._search.shuffles:
            return True
        n_nodes = (2.0 ** self._levels_left(nodes) - 1).sum()
        cells = n_nodes * self._tree.layout.n_codes.sum() * self._tree.statistic.n_groups
        return bool(cells >= _CELLS_A_ROW * self._tree.rows(slice(self._grower.n_trees)).sum())

    @property
    def _may_take_large(self) -> bool:
        """A task's own shards hold whole rows, so rows that were divided cannot go there."""
        return self._shards.pass_bytes > 0 and not self._tree.statistic.divides_rows

    def _saves_passes(self, nodes: Int64s) -> bool:
        """Whether shuffling all these nodes once costs less than starting a pass for each level below."""
        if not (len(nodes) and self._may_take_large and tuning().hand_off_rows):
            return False
        layout, shards = self._tree.layout, self._shards
        n_bytes = self._tree.rows(nodes) * (layout.n_features + 8 * len(layout.last_keys) + 16)
        per_task = max(n_bytes.max(), n_bytes.sum() / shards.parallelism)
        saved = (self._levels_left(nodes).max() - 1) * shards.pass_bytes
        return bool(per_task <= min(tuning().large_node_bytes, saved))

    def rounds(self, task: Callable[[Subtrees, Sequence[Parcel]], Splits], tick: Tick) -> Iterator[Splits]:
        """Have `task` grow the subtrees of the handed-off nodes, and give each round's once grafted on."""
        grower, tree = self._grower, self._tree
        if not len(grower.handed_off):
            return
        routing, is_large = tree.routing(), ~self._is_small(grower.handed_off) & self._may_take_large
        nodes, n_large = grower.handed_off[np.argsort(~is_large, kind="stable")], int(is_large.sum())
        rows = tree.rows(nodes[n_large:])
        small = plan_rounds(rows, self._task_rows, self._shards.parallelism) if len(rows) else ()
        rounds = [(0, np.arange(n_large + 1))] * bool(n_large) + [(n_large + at, each) for at, each in small]
        for number, (first, bounds) in enumerate(rounds):
            own = nodes[first : first + bounds[-1]]
            roots = np.split(own, bounds[1:-1])
            tasks = [partial(task, self._subtrees(at, is_large=first < n_large)) for at in roots]
            send = _SendRows(tree=routing, nodes=own, bounds=bounds)
            with stage("subtrees"):
                grown = self._shards.exchange(send, tasks, part_of(tick, number, len(rounds)))
            grafted = self._graft(roots, grown)
            grower.handed_off = nodes[first + bounds[-1] :]
            yield grafted
        tick(1.0)

    def _subtrees(self, roots: Int64s, is_large: bool) -> Subtrees:
        tree = self._tree
        return Subtrees(
            seeds=tree.seed[roots],
            depths=tree.depth[roots],
            inherited=tree.inherited(roots),
            is_large=is_large,
        )

    def _graft(self, roots: Sequence[Int64s], grown: Sequence[Splits]) -> Splits:
        """Renumber each task's splits, and add them to the tree."""
        grafts, n_nodes = [], len(self._tree)
        for its_roots, splits in zip(roots, grown, strict=True):
            numbers = np.append(its_roots, n_nodes + np.arange(len(splits.child_totals)))
            grafts.append(splits._replace(node=numbers[splits.node]))
            n_nodes += len(splits.child_totals)
        self._grower.check_size(n_nodes)
        self._tree.add(grafted := Splits.concatenate(grafts))
        return grafted


@dataclass(frozen=True)
class _SendRows:
    tree: RoutingTree
    nodes: Array
    bounds: Array

    def __call__(self, shards: Iterable[Shard]) -> list[Parcel]:
        slots, root_type = self.tree.slots(self.nodes), np.min_scalar_type(np.diff(self.bounds).max())
        pieces: list[Parcel] = [[] for _ in self.bounds[1:]]
        for shard in shards:
            positions = shard.positions(self.tree)
            grouped = group_rows(positions.nodes, slots, len(self.nodes))
            entries, cells, cuts = grouped.entries, grouped.cells(), grouped.bounds[self.bounds]
            for task, piece in enumerate(pieces):
                own = slice(cuts[task], cuts[task + 1])
                roots = (cells[own] - int(self.bounds[task])).astype(root_type)
                at_roots = Positions(nodes=roots, fractions=positions.take(entries[own]).fractions)
                piece.append((shard.take(positions.rows_of(entries[own])), at_roots))
        return pieces
