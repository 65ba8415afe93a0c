"""Search nodes whose rows are all here.

Each feature's values are sorted once. Every level then deals each node's entries out to its children in
order, so that runs stay sorted.
"""

from collections.abc import Iterator

import numpy as np

from disttree._io.progress import Tick
from disttree._native import Array, Int32s, Int64s, UInt64s, inner
from disttree.dataset import Shard
from disttree.dataset.positions import Positions, divided
from disttree.growth.grower import TreeGrower
from disttree.growth.splitting import BestCuts, Splits, Splitter, make_splits
from disttree.growth.splitting.runs import NO_TARGETS, ROW_MASK, VALUE_SHIFT, Runs
from disttree.growth.tree import GrowingTree
from disttree.histograms.accumulate import add_by_node
from disttree.model.tree import spans


class PresortedSearch:
    """Rows are numbered afresh at each level, node by node, so a node's rows are neighbours in memory."""

    def __init__(self, splitter: Splitter, tree: GrowingTree, shard: Shard, positions: Positions) -> None:
        """`positions` puts row i of the shard at a root."""
        self._splitter, self._tree = splitter, tree
        if splitter.statistic.keeps_targets:
            order = np.lexsort((shard.target, positions.nodes))
        else:
            order = np.argsort(positions.nodes, kind="stable")
        self._outcomes, self._node = shard.outcomes(positions, order), positions.nodes[order].astype(np.int64)
        self._entries, self._keys = self._sort(shard.take(order))
        self._spare, self._no_codes = np.empty(0, np.int64), shard.codes.take(order[:0])
        self._branch: Array | None = None  # of each row, at the level above

    def _sort(self, shard: Shard) -> tuple[Array, Array]:
        layout, starts = self._splitter.layout, np.searchsorted(self._node, np.arange(len(self._tree)))
        n_values = int(layout.n_codes.max())  # a code is its own value; distinct keys come after
        entries = np.empty((layout.n_features, len(shard)), np.int64)
        keys = np.empty(n_values + shard.codes.keys.size, np.int64)
        keys[:n_values] = np.arange(n_values)
        for feature, (place, key_row) in enumerate(zip(layout.place, layout.key_row, strict=True)):
            codes = shard.codes.column(place).astype(np.int32)
            if key_row < 0:
                order, own_keys = _order_of_codes(codes, layout.n_codes[feature]), keys[:0]
            else:
                order, own_keys = np.argsort(shard.codes.keys[key_row]), shard.codes.keys[key_row]
            cursor, out = starts.copy(), entries[feature]
            n_values = _fill_runs(order, codes, own_keys, self._node, cursor, out, keys, n_values)
        return entries, keys

    def grow(self, grower: TreeGrower) -> Iterator[Splits]:
        """Grow the subtrees to the end, giving their splits in the order that they are added."""
        return grower.levels(self)

    def split(self, nodes: Array, tick: Tick) -> Splits:
        splitter, statistic, n_features = self._splitter, self._tree.statistic, self._tree.layout.n_features
        if self._branch is not None:
            self._descend(nodes, self._branch)
        target, slot = self._outcomes.target, np.searchsorted(nodes, self._node)
        bounds = np.searchsorted(self._node, np.append(nodes, len(self._tree)))
        groups, terms = statistic.groups(target), statistic.terms(self._outcomes)
        totals = np.zeros((len(nodes), statistic.n_groups, statistic.width), np.int64)
        add_by_node(slot * statistic.n_groups + groups, terms, totals.reshape(-1, statistic.width))
        spreads, rows = statistic.no_spreads(len(nodes)), Shard(self._no_codes, target, self._outcomes.weight)
        statistic.add_spreads(rows, Positions(nodes=slot.astype(np.int32)), spreads)
        described = self._tree.described(nodes, totals, spreads)

        node, feature = np.divmod(np.arange(len(nodes) * n_features), n_features)
        start, stop = (feature * self._entries.shape[1] + ends[node] for ends in (bounds[:-1], bounds[1:]))
        runs = Runs(
            node=node,
            feature=feature,
            start=start,
            stop=stop,
            entries=self._entries.ravel(),
            keys=self._keys,
            groups=groups,
            terms=terms,
            targets=statistic.target_digits(target) if statistic.keeps_targets else NO_TARGETS,
        )
        best = BestCuts.none(runs, splitter.unscanned(len(node)))
        splitter.scan(runs, described, best)
        winner, gain = splitter.choose(best.scores.reshape(len(nodes), n_features, -1), described)
        slots = np.flatnonzero(winner >= 0)
        chosen = slots * n_features + winner[slots]
        splits, branch = make_splits(splitter, runs, described, best, chosen)
        self._branch = np.zeros(len(target), np.int64)
        self._branch[runs.entries[spans(start[chosen], (stop - start)[chosen])] & ROW_MASK] = branch
        return splits._replace(gain=gain[slots])

    def _descend(self, open_nodes: Array, branch: Array) -> None:
        """Move the rows to their children, and drop those that are in no open node."""
        tree, rows = self._tree, np.arange(len(self._node))
        first_child = tree.branching.first_child[self._node]
        nodes = np.where((first_child >= 0) & (branch >= 0), first_child + branch, self._node)
        moved = Positions(nodes=nodes, rows=rows, fractions=self._outcomes.fraction)
        if len(held_up := np.flatnonzero((first_child >= 0) & (branch < 0))):
            others = np.flatnonzero((first_child < 0) | (branch >= 0))
            parts = divided(tree.branching, tree.share, moved.take(held_up))
            moved = Positions.concatenate([moved.take(others), parts])
            moved = moved.take(np.argsort(moved.rows_of(np.arange(len(moved.nodes))), kind="stable"))
        slot_of_node = np.full(len(tree), len(open_nodes), np.int32)
        slot_of_node[open_nodes] = np.arange(len(open_nodes))
        slot, old_row = slot_of_node[moved.nodes], moved.rows_of(np.arange(len(moved.nodes)))
        order = _order_of_codes(slot, len(open_nodes) + 1)
        moves = np.empty(len(slot), np.int64)
        moves[order] = np.arange(len(slot))
        moves |= slot.astype(np.int64) << VALUE_SHIFT
        starts = np.searchsorted(slot[order], np.arange(len(open_nodes) + 1))
        first_move = np.append(0, np.cumsum(np.bincount(old_row, minlength=len(rows))))

        size = len(self._entries) * len(slot)
        room = self._spare[:size] if size <= len(self._spare) else np.empty(size, np.int64)
        out = room.reshape(-1, len(slot))
        _deal(self._entries, first_move, moves, starts, np.empty(len(starts), np.uint64), out)
        self._entries, self._spare = out, self._entries.ravel()
        kept = moved.take(order[: starts[-1]])
        self._node = kept.nodes
        self._outcomes = self._outcomes.take(old_row[order[: starts[-1]]])._replace(fraction=kept.fractions)


def _order_of_codes(codes: Array, n_codes: int) -> Array:
    """Stable, and for so few codes a radix sort."""
    return np.argsort(codes.astype(np.min_scalar_type(n_codes - 1)), kind="stable")


@inner
def _fill_runs(
    order: Int64s,
    codes: Int32s,
    own_keys: Int64s,
    node: Int64s,
    cursor: Int64s,
    out: Int64s,
    keys: Int64s,
    n_values: int,
) -> int:
    """Deal one feature's sorted rows out to their nodes, and return the new length of `keys`.

    `order`, `codes`, `node` and any `own_keys` are by row. `cursor` is where each node's next entry goes.
    """
    for row in range(len(codes)):
        if codes[row] == 0:
            out[cursor[node[row]]] = row
            cursor[node[row]] += 1
    first_value = n_values
    for row in order:
        value = np.int64(codes[row])
        if value == 0:
            continue
        if len(own_keys):
            keys[n_values] = own_keys[row]
            n_values += n_values == first_value or keys[n_values - 1] != own_keys[row]
            value = np.int64(n_values - 1)
        out[cursor[node[row]]] = value << VALUE_SHIFT | row
        cursor[node[row]] += 1
    return n_values


@inner
def _deal(
    entries: Int64s, first_move: Int64s, moves: Int64s, starts: Int64s, cursor: UInt64s, out: Int64s
) -> None:
    """A move is slot << VALUE_SHIFT | new row. A dropped row moves to a last slot, which spares a branch.

    Shapes: entries and out (features, rows), first_move (rows + 1,), starts and cursor (slots,).
    """
    n_rows, is_one_each = len(first_move) - 1, True
    for index in range(n_rows + 1):
        is_one_each &= first_move[index] == index
    for feature in range(len(entries)):
        for slot in range(len(starts)):
            cursor[slot] = starts[slot]
        for at in range(n_rows):
            entry = entries[feature, at]
            row = np.uint64(entry & ROW_MASK)
            first = np.int64(row) if is_one_each else first_move[row]
            for index in range(first, first + 1 if is_one_each else first_move[row + np.uint64(1)]):
                move = moves[np.uint64(index)]
                to = np.uint64(move >> VALUE_SHIFT)
                out[feature, cursor[to]] = entry & ~ROW_MASK | move & ROW_MASK
                cursor[to] += np.uint64(1)
