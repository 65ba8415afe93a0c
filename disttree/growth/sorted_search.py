"""The general step for exact splits: a shuffle by feature.

Shards send the values in each range, with their sums, to the task that owns it. That task sorts and scans
them, and only its scores and splits reach the driver.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from disttree.engines import Dataset
from disttree.growth.ranges import Entries, Ranges
from disttree.growth.rounds import plan_rounds
from disttree.growth.rules import Found, OpenNodes, SplitRule
from disttree.growth.runs import NO_TARGETS, VALUE_SHIFT, Runs
from disttree.growth.splits import Splits, make_splits
from disttree.growth.survey import Survey
from disttree.histograms.grouping import group_rows
from disttree.histograms.placement import GrowingTree
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Medians, Statistic
from disttree.jit import Array, inner, kernel
from disttree.model.codes import Codes
from disttree.tuning import tuning

_RECENT_BITS = 12


class SortedSearch:
    def __init__(self, shards: Dataset[Shard], rule: SplitRule) -> None:
        self._shards, self._rule = shards, rule
        self.task_values = tuning().exchange_values

    def scan(self, tree: GrowingTree, ranges: Ranges, survey: Survey) -> None:
        for turn in range(ranges.turn.max(initial=-1) + 1):
            due = np.flatnonzero(ranges.turn == turn)
            for first, bounds in plan_rounds(ranges.size[due], self.task_values, self._shards.parallelism):
                self._exchange(tree, ranges.take(due[first : first + bounds[-1]]), bounds, survey)

    def _exchange(self, tree: GrowingTree, ranges: Ranges, bounds: Array, survey: Survey) -> None:
        layout, slots = self._rule.layout, survey.slots(ranges.node)
        columns = np.stack([layout.place[ranges.feature], layout.key_row[ranges.feature]])
        fetch = _Fetch(
            tree, self._rule.statistic, ranges.node, columns, ranges.size, ranges.is_fetched, bounds
        )
        scans = []
        for own in np.split(np.arange(len(slots)), bounds[1:-1]):
            distinct, index = np.unique(slots[own], return_inverse=True)
            earlier = survey.scores[slots[own], ranges.feature[own]]
            own_ranges = ranges.take(own)._replace(node=index, is_fetched=np.empty((0, 0), bool))
            scans.append(_Scan(self._rule, survey.nodes.take(distinct), own_ranges, earlier))
        scores, splits = zip(*self._shards.exchange(fetch, scans), strict=True)
        survey.scores[slots, ranges.feature] = np.concatenate(scores)
        survey.offer(Splits.concatenate(splits))


@dataclass(frozen=True)
class _Fetch:
    """Pick each range's entries out of some shards, and cut them into a piece for each scan."""

    tree: GrowingTree
    statistic: Statistic
    node: Array
    columns: Array  # (2, ranges): the place of the codes, and the row of the keys
    size: Array
    is_fetched: Array
    bounds: Array

    def __call__(self, shards: Iterable[Shard]) -> list[list[Entries]]:
        nodes, slot = np.unique(self.node, return_inverse=True)
        slots = self.tree.slots(nodes)
        pieces: list[list[Entries]] = [[] for _ in self.bounds[1:]]
        for shard in shards:
            placed = shard.placed(self.tree)
            grouped, starts = group_rows(placed.nodes, slots, len(nodes))
            rows, spans = placed.rows_of(grouped), np.stack([starts[slot], starts[slot + 1]])
            for piece, first, stop in zip(pieces, self.bounds[:-1], self.bounds[1:], strict=True):
                room = np.minimum(spans[1] - spans[0], self.size)[first:stop].sum() + 1
                picked, owner, key = (np.empty(room, np.int64) for _ in range(3))
                n_picked = _pick(
                    shard.codes, rows, spans, self.columns, self.is_fetched, first, stop, picked, owner, key
                )
                outcomes = shard.outcomes(placed, grouped.take(picked[:n_picked]))
                entries = Entries(
                    owner[:n_picked],
                    key[:n_picked],
                    self.statistic.outcome_codes(outcomes.target),
                    self.statistic.terms(outcomes),
                )
                n_kept = _merge_repeats(entries)
                piece.append(entries.take(slice(n_kept) if 2 * n_kept > room else np.arange(n_kept)))
        return pieces


@inner
def _pick(
    codes: Codes,
    rows: Array,
    spans: Array,
    columns: Array,
    is_fetched: Array,
    first: int,
    stop: int,
    picked: Array,
    owner: Array,
    key: Array,
) -> int:
    """The outputs need room for one more than is picked, since each row is written before it is judged."""
    n_picked, n_narrow = 0, codes.narrow.shape[1]
    for index in range(first, stop):
        place, key_row, begun = columns[0, index], columns[1, index], n_picked
        for at in range(spans[0, index], spans[1, index]):
            row = rows[np.uint64(at)]
            code = (
                codes.narrow[row, np.uint64(place)] if place < n_narrow else codes.wide[row, place - n_narrow]
            )
            picked[np.uint64(n_picked)], key[np.uint64(n_picked)] = at, code
            n_picked += not is_fetched.shape[1] or is_fetched[index, np.uint64(code)]
        for entry in range(begun, n_picked):
            owner[entry] = 2 * (index - first) + (key[entry] > 0)
            if key_row >= 0 and key[entry] > 0:
                key[entry] = codes.keys[key_row, rows[picked[entry]]]
    return n_picked


@kernel
def _merge_repeats(entries: Entries) -> int:
    """Add each entry to a recent equal one, if any, so that a common value travels once. Returns the rest."""
    recent, n_kept = np.zeros(1 << _RECENT_BITS, np.int64), 0
    owner, key, outcome, terms = entries
    for at in range(len(owner)):
        mixed = (np.uint64(key[at]) + np.uint64(outcome[at]) * np.uint64(0xBF58476D1CE4E5B9)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        slot = mixed >> np.uint64(64 - _RECENT_BITS)
        twin = recent[slot]
        if (
            twin < n_kept
            and key[twin] == key[at]
            and outcome[twin] == outcome[at]
            and owner[twin] == owner[at]
        ):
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
class _Scan:
    rule: SplitRule
    nodes: OpenNodes
    ranges: Ranges  # whose `node` indexes `nodes`
    earlier: Array

    def __call__(self, pieces: list[list[Entries]]) -> tuple[Array, Splits]:
        runs = self._sorted(
            Entries.concatenate([self.ranges.lumps, *(each for piece in pieces for each in piece)])
        )
        found = Found.nothing(runs, self.earlier.copy())
        self.rule.scan(runs, self.nodes, found)
        return found.scores, make_splits(self.rule, runs, self.nodes, found, np.flatnonzero(found.cut >= 0))[
            0
        ]

    def _sorted(self, entries: Entries) -> Runs:
        ranges, statistic, n_entries = self.ranges, self.rule.statistic, len(entries.key)
        starts = np.append(0, np.cumsum(np.bincount(entries.owner, minlength=2 * len(ranges.node))))
        order, packed = np.empty((2, n_entries), np.int64)
        groups, targets = entries.outcome.astype(np.int32), NO_TARGETS
        if isinstance(statistic, Medians):
            _place_by_owner(
                np.argsort(entries.outcome.view(np.float64)), entries.owner >> 1, starts[::2].copy(), order
            )
            entries, groups = entries.take(order), np.zeros_like(groups)
            targets = statistic.target_digits(entries.outcome.view(np.float64))
        by_key = np.argsort(entries.key, stable=bool(self.rule.layout.is_categorical[ranges.feature].any()))
        _place_by_owner(by_key, entries.owner, starts.copy(), order)
        keys = np.zeros(n_entries + 1, np.int64)
        _number_values(order, entries.key.take(order), starts, ranges.after, ranges.until, packed, keys)
        where = (ranges.node, ranges.feature, starts[:-1:2].copy(), starts[2::2].copy())
        return Runs(*where, packed, keys, groups, entries.terms, targets, statistic.keeps_targets, False)


@inner
def _place_by_owner(order: Array, owner: Array, cursor: Array, out: Array) -> None:
    for entry in order:
        out[cursor[owner[entry]]] = entry
        cursor[owner[entry]] += 1


@inner
def _number_values(
    order: Array, key: Array, starts: Array, after: Array, until: Array, packed: Array, keys: Array
) -> None:
    """A key outside a range's limits joins the value before it, which leaves no cut below it."""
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
