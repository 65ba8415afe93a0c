"""One pass after the fit: what else is true of each segment, such as its mean target and prediction."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._io import Progress
from disttree._io.progress import stage
from disttree._native import Floats
from disttree.dataset.matching import engine_for, tested_names, warn_of_unseen
from disttree.dataset.memory import readers_within, reading_within
from disttree.errors import counted, warn
from disttree.inspection.exact_sums import GroupSums
from disttree.inspection.segments.measure import UNKNOWN_CLASS, ZERO_PROBABILITY
from disttree.inspection.segments.source import Derivation, MeasuredSource
from disttree.model import Model
from disttree.model.offsets import offset_floats
from disttree.model.predictor import TreePredictor
from disttree.sources import Partition, Request


class SegmentDetails(NamedTuple):
    means: dict[str, Floats]  # weighted, for each node; only those of the root and the leaves are set
    zero_probability_rows: int  # to whose class the model gives no chance at all


@dataclass(frozen=True)
class _DetailSums:
    weight: GroupSums  # by node
    parts: dict[str, tuple[GroupSums, GroupSums]] = field(default_factory=dict)  # above 0, and below it
    unseen: list[Counter[str]] = field(default_factory=list)
    odd_rows: Counter[str] = field(default_factory=Counter)

    def merge(self, other: "_DetailSums") -> "_DetailSums":
        if not self.parts or not other.parts:
            return self if self.parts else other
        parts = {
            name: (above.merge(other.parts[name][0]), below.merge(other.parts[name][1]))
            for name, (above, below) in self.parts.items()
        }
        unseen = [own + others for own, others in zip(self.unseen, other.unseen, strict=True)]
        return _DetailSums(self.weight.merge(other.weight), parts, unseen, self.odd_rows + other.odd_rows)


@stage("describe segments")
def details_of(
    tree: Model, source: MeasuredSource, n_jobs: int | None, memory_bytes: int | None, progress: Progress
) -> SegmentDetails:
    """Also warns of the values that the models did not know, which a fit's passes do not report."""
    outcome = source.outcome
    names = list(dict.fromkeys([*tested_names(tree), *outcome.stored, tree.features[0].name]))
    with engine_for(source, n_jobs) as engine, reading_within(memory_bytes, engine):
        request = Request(names, outcome.attached, run=engine.map, lengths=tree.list_lengths)
        rows, derivation = source.derived(request)
        task = partial(_sum_details, derivation, TreePredictor(tree, rows.schema), len(tree.tree))
        partitions = engine.spread(rows.partitions, readers_within(memory_bytes, rows.reader_bytes))
        sums = partitions.reduce(task, _DetailSums.merge, partial(progress, "segments"))
    for unseen in dict.fromkeys(frozenset(each.items()) for each in sums.unseen):  # once, if two are alike
        warn_of_unseen(Counter(dict(unseen)))
    if n_rows := sums.odd_rows[UNKNOWN_CLASS]:
        warn(
            f"In {counted(n_rows, 'row')}, the target {outcome.target!r} is none of the model's classes, so "
            "the model counts as wrong there. Check that the classes are spelled as in training."
        )
    unit = sums.weight.safe_unit
    weight = _with_total(sums.weight.floats(unit))
    with np.errstate(invalid="ignore"):  # no row stops at a split
        means = {
            name: _with_total(above.floats(unit) - below.floats(unit)) / weight
            for name, (above, below) in sums.parts.items()
        }
    return SegmentDetails(means, sums.odd_rows[ZERO_PROBABILITY])


def _with_total(by_node: Floats) -> Floats:
    """In the root's place."""
    return np.append(np.cumsum(by_node)[-1], by_node[1:])


def _sum_details(
    derivation: Derivation, segments: TreePredictor, n_nodes: int, partitions: Iterable[Partition]
) -> _DetailSums:
    totals = _DetailSums(GroupSums(np.zeros((n_nodes, 0), np.int64), 0))
    for batch, is_used, found in (each for own in partitions for each in derivation.measured(own)):
        if found is None:
            continue
        used = batch if is_used.all() else batch.filter(is_used)
        column = derivation.weight
        weight = np.ones(len(used)) if column is None else offset_floats(used.column(column))
        by_node = partial(GroupSums.of, segments(used).nodes, n_nodes, weight)
        parts = {
            name: (by_node(np.maximum(values, 0)), by_node(np.maximum(-values, 0)))
            for name, values in found.details.items()
        }
        totals = totals.merge(_DetailSums(by_node(), parts, found.unseen, Counter(found.odd_rows)))
    return totals
