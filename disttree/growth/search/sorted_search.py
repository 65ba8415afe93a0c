"""The general step for exact splits: a shuffle by feature.

Shards send the values in each range, with their sums, to the task that owns it. That task sorts and scans
them, and only its scores and splits reach the driver.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from disttree._native import Array, Bools, Int64s, Ints, inner, kernel
from disttree._native.tuning import tuning
from disttree.dataset import RoutingTree, Shard
from disttree.engines import Distributed
from disttree.growth.search.candidates import Candidates
from disttree.growth.search.ranges import Entries, Ranges
from disttree.growth.search.rounds import plan_rounds
from disttree.growth.splitting import BestCuts, OpenNodes, Splits, Splitter, make_splits
from disttree.growth.splitting.runs import NO_TARGETS, VALUE_SHIFT, Runs
from disttree.histograms.grouping import group_rows
from disttree.histograms.statistics import Statistic
from disttree.model.codes import Codes

_RECENT_BITS = 12


def scan_ranges(
    shards: Distributed[Shard], tree: RoutingTree, splitter: Splitter, ranges: Ranges, candidates: Candidates
) -> None:
    """Search these ranges value by value, and offer their best splits to `candidates`."""
    for turn in range(ranges.turn.max(initial=-1) + 1):
        due = np.flatnonzero(ranges.turn == turn)
        for first, bounds in plan_rounds(ranges.size[due], tuning().exchange_values, shards.parallelism):
            own = ranges.take(due[first : first + bounds[-1]])
            slots = candidates.slots(own.node)
            columns = np.stack([splitter.layout.place[own.feature], splitter.layout.key_row[own.feature]], 1)
            # The lumps go to the scans, so the shards are spared them.
            bare = own._replace(lumps=own.lumps.take(due[:0]))
            fetch = partial(_fetch_values, tree, splitter.statistic, bare, columns, bounds)
            parts = np.split(np.arange(len(slots)), bounds[1:-1])
            scans = [_SortAndScan.of(splitter, own.take(part), candidates) for part in parts]
            scores, splits = zip(*shards.exchange(fetch, scans), strict=True)
            candidates.scores[slots, own.feature] = np.concatenate(scores)
            candidates.offer(Splits.concatenate(splits))


def _fetch_values(
    tree: RoutingTree,
    statistic: Statistic,
    ranges: Ranges,
    columns: Int64s,
    bounds: Int64s,
    shards: Iterable[Shard],
) -> list[list[Entries]]:
    """Pick each range's entries out of some shards, and cut them into a piece for each scan."""
    nodes, slot = np.unique(ranges.node, return_inverse=True)
    slots, parts = tree.slots(nodes), [slice(first, stop) for first, stop in pairwise(bounds)]
    pieces: list[list[Entries]] = [[] for _ in parts]
    for shard in shards:
        positions = shard.positions(tree)
        grouped, starts = group_rows(positions.nodes, slots, len(nodes))
        rows, spans = positions.rows_of(grouped), np.stack([starts[slot], starts[slot + 1]], axis=1)
        for piece, part in zip(pieces, parts, strict=True):
            room = np.minimum(np.diff(spans[part])[:, 0], ranges.size[part]).sum() + 1
            picked, out = np.empty(room, np.int64), np.empty((2, room), np.int64)
            n = _pick(shard.codes, rows, spans[part], columns[part], ranges.is_fetched[part], picked, out)
            outcomes = shard.outcomes(positions, grouped.take(picked[:n]))
            outcome, terms = statistic.outcome_codes(outcomes.target), statistic.terms(outcomes)
            entries = Entries(owner=out[0, :n], key=out[1, :n], outcome=outcome, terms=terms)
            n = _merge_repeats(entries)
            # A copy frees the room, which is worth it only if most of that is unused.
            piece.append(Entries._make(each[:n] if 2 * n > room else each[:n].copy() for each in entries))
    return pieces


@inner
def _pick(
    codes: Codes, rows: Ints, spans: Int64s, columns: Int64s, is_fetched: Bools, picked: Int64s, out: Int64s
) -> int:
    """List the indices into `rows` whose codes each range fetches, and return how many there are.

    `spans` (ranges, 2) bounds a range's node in `rows`, and `columns` (ranges, 2) holds its feature's place
    and key row. `out` (2, room) gets each owner and key. There must be room for one more than is picked,
    since each row is written before it is judged.
    """
    n_picked, n_narrow, owner, key = 0, codes.narrow.shape[1], out[0], out[1]
    for index in range(len(spans)):
        place, key_row, begun = columns[index, 0], columns[index, 1], n_picked
        for at in range(spans[index, 0], spans[index, 1]):
            row = rows[np.uint64(at)]
            code = (
                codes.narrow[row, np.uint64(place)] if place < n_narrow else codes.wide[row, place - n_narrow]
            )
            picked[np.uint64(n_picked)], key[np.uint64(n_picked)] = at, code
            n_picked += not is_fetched.shape[1] or is_fetched[index, np.uint64(code)]
        for entry in range(begun, n_picked):
            owner[entry] = 2 * index + (key[entry] > 0)
            if key_row >= 0 and key[entry] > 0:
                key[entry] = codes.keys[key_row, rows[picked[entry]]]
    return n_picked


@kernel
def _merge_repeats(entries: Entries) -> int:
    """Add each entry to a recent equal one, if any, so that a common value travels once. Returns the rest."""
    recent, n_kept = np.zeros(1 << _RECENT_BITS, np.int64), 0
    owner, key, outcome, terms = entries
    for at in range(len(owner)):
        mixed = np.uint64(key[at]) + np.uint64(outcome[at]) * np.uint64(0xBF58476D1CE4E5B9)
        slot = mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _RECENT_BITS)
        twin = recent[slot]
        has_same_key = twin < n_kept and key[twin] == key[at]
        if has_same_key and outcome[twin] == outcome[at] and owner[twin] == owner[at]:
            for place in range(terms.shape[1]):
                terms[twin, place] += terms[at, place]
            continue
        owner[n_kept], key[n_kept], outcome[n_kept] = owner[at], key[at], outcome[at]
        for place in range(terms.shape[1]):
            terms[n_kept, place] = terms[at, place]
        recent[slot] = n_kept
        n_kept += 1
    return n_kept


@dataclass(frozen=True)
class _SortAndScan:
    splitter: Splitter
    nodes: OpenNodes
    ranges: Ranges  # whose `node` indexes `nodes`
    earlier: Array  # the scores of each range's feature so far

    @staticmethod
    def of(splitter: Splitter, ranges: Ranges, candidates: Candidates) -> "_SortAndScan":
        slots = candidates.slots(ranges.node)
        distinct, index = np.unique(slots, return_inverse=True)
        own = ranges._replace(node=index, is_fetched=np.empty((0, 0), bool))
        earlier = candidates.scores[slots, ranges.feature]
        return _SortAndScan(splitter, candidates.nodes.take(distinct), own, earlier)

    def __call__(self, pieces: list[list[Entries]]) -> tuple[Array, Splits]:
        fetched = (each for piece in pieces for each in piece)
        runs = self._sorted(Entries.concatenate([self.ranges.lumps, *fetched]))
        best = BestCuts.none(runs, self.earlier.copy())
        self.splitter.scan(runs, self.nodes, best)
        splits, _ = make_splits(self.splitter, runs, self.nodes, best, np.flatnonzero(best.cut >= 0))
        return best.scores, splits

    def _sorted(self, entries: Entries) -> Runs:
        ranges, statistic, n_entries = self.ranges, self.splitter.statistic, len(entries.key)
        starts = np.append(0, np.cumsum(np.bincount(entries.owner, minlength=2 * len(ranges.node))))
        order, packed = np.empty((2, n_entries), np.int64)
        groups, targets = entries.outcome.astype(np.int32), NO_TARGETS
        if statistic.keeps_targets:
            by_target = np.argsort(entries.outcome.view(np.float64))
            _place_by_owner(by_target, entries.owner >> 1, starts[::2].copy(), order)
            entries, groups = entries.take(order), np.zeros_like(groups)
            targets = statistic.target_digits(entries.outcome.view(np.float64))
        has_categories = self.splitter.layout.is_categorical[ranges.feature].any()
        by_key = np.argsort(entries.key, kind="stable" if has_categories else None)
        _place_by_owner(by_key, entries.owner, starts.copy(), order)
        keys = np.zeros(n_entries + 1, np.int64)
        _number_values(order, entries.key.take(order), starts, ranges.after, ranges.until, packed, keys)
        return Runs(
            node=ranges.node,
            feature=ranges.feature,
            start=starts[:-1:2].copy(),
            stop=starts[2::2].copy(),
            entries=packed,
            keys=keys,
            groups=groups,
            terms=entries.terms,
            targets=targets,
            is_whole=statistic.keeps_targets,
        )


@inner
def _place_by_owner(order: Int64s, owner: Int64s, cursor: Int64s, out: Int64s) -> None:
    """A stable counting sort of `order`. `cursor` starts at each owner's first place in `out`."""
    for entry in order:
        out[cursor[owner[entry]]] = entry
        cursor[owner[entry]] += 1


@inner
def _number_values(
    order: Int64s, key: Int64s, starts: Int64s, after: Int64s, until: Int64s, packed: Int64s, keys: Int64s
) -> None:
    """A key outside a range's limits joins the value before it, which leaves no cut below it.

    Range i has missing entries from `starts[2 * i]`, then sorted ones from `starts[2 * i + 1]`.
    """
    n_values = 0
    for index in range(len(after)):
        for at in range(starts[2 * index], starts[2 * index + 1]):
            packed[at] = order[at]
        for at in range(starts[2 * index + 1], starts[2 * index + 2]):
            is_first = at == starts[2 * index + 1]
            n_values += is_first or (key[at] != key[at - 1] and after[index] < key[at] <= until[index])
            if is_first or key[at] <= until[index]:
                keys[n_values] = key[at]
            packed[at] = n_values << VALUE_SHIFT | order[at]
