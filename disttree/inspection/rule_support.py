"""How each of a tree's rules does on held-out rows, with 95% intervals, in one pass.

A rule covers the rows for which its text is true: those that reach its leaf whole. A row that ID3 or C4.5
has no branch for is covered by no rule, but still counts in the totals that support and lift are shares of.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from disttree._io import Progress, silent
from disttree._io.progress import stage
from disttree._native import Array, Floats, Int64s
from disttree.errors import InputError
from disttree.inspection.exact_sums import GroupSums
from disttree.inspection.held_out import HeldOut, RowCounts, held_out, merge_passes, own_target
from disttree.model import Model
from disttree.sources import Partition

_Z = 1.959963984540054  # the normal distribution's 97.5% point


@dataclass(frozen=True)
class _NodeTotals:
    """Of the rows that stop at each node."""

    rows: Int64s
    sums: dict[str, GroupSums]

    def merge(self, other: "_NodeTotals") -> "_NodeTotals":
        if not self.sums or not other.sums:
            return self if self.sums else other
        sums = {name: each.merge(other.sums[name]) for name, each in self.sums.items()}
        return _NodeTotals(self.rows + other.rows, sums)


@stage("evaluate")
def support_of_rules(
    model: Model,
    data: object,
    y: object,
    sample_weight: object,
    n_jobs: int | None,
    progress: Progress = silent,
    estimator_name: str = "the model",
) -> dict[str, Array]:
    """Columns with a value for each node. Only those of the leaves are of rules."""
    if model.is_score:
        raise InputError(
            "A boosted tree only adds to a score, so its rules cannot be tested on held-out data. "
            "Evaluate the whole model instead."
        )
    target = own_target(model, y)
    with held_out(model, data, target, sample_weight, n_jobs, estimator_name) as (partitions, rows):
        task = partial(_sum_by_node, model, rows)
        totals, seen = partitions.reduce(task, merge_passes, partial(progress, "evaluate"))
    rows.report(seen)
    unit = totals.sums["weight"].safe_unit
    sums = {name: each.floats(2 * unit if name == "weight²" else unit) for name, each in totals.sums.items()}
    weight, total = sums["weight"], sums["weight"].sum()
    with np.errstate(divide="ignore", invalid="ignore"):  # a rule without rows gets NaN
        n_effective = weight / sums["weight²"] * weight  # Kish's; the count, if the weights are equal
        columns = {"held_out_rows": totals.rows}
        columns |= _wilson("support", weight / total, total / sums["weight²"].sum() * total)
        if not model.is_classifier:
            return columns | _means(
                model.tree.value[:, 0], sums, np.where(totals.rows > 1, n_effective, np.nan)
            )
        confidence = sums["right"] / weight
        base_rate = sums["by class"][model.node_class] / total
        return columns | _wilson("confidence", confidence, n_effective) | {"lift": confidence / base_rate}


def _sum_by_node(
    model: Model, rows: HeldOut, partitions: Iterable[Partition]
) -> tuple[_NodeTotals, RowCounts]:
    n_nodes, seen = len(model.tree), RowCounts()
    totals = _NodeTotals(np.zeros(0, np.int64), {})
    for routed, truth, weight in rows.batches(partitions, seen):
        nodes = routed.nodes
        by_node = partial(GroupSums.of, nodes, n_nodes, weight)
        sums = {"weight": by_node(), "weight²": by_node(weight)}
        if classes := model.target.classes:
            sums["right"] = by_node(1.0 * (truth == model.node_class[nodes]))
            sums["by class"] = GroupSums.of(truth % (len(classes) + 1), len(classes) + 1, weight)
        else:
            # About the prediction, so that the variance loses no digits to a large mean.
            miss = truth - model.tree.value[nodes, 0]
            sums |= {"above": by_node(np.maximum(miss, 0)), "below": by_node(np.maximum(-miss, 0))}
            sums["squares"] = by_node(miss, miss)
        totals = totals.merge(_NodeTotals(np.bincount(nodes, minlength=n_nodes), sums))
    return totals, seen


def _wilson(name: str, share: Floats, n_effective: Array) -> dict[str, Array]:
    share, pull = np.minimum(share, 1.0), _Z * _Z / n_effective
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    low, high = np.clip(centre - half, 0.0, share), np.clip(centre + half, share, 1.0)
    return {f"held_out_{name}": share, f"{name}_low": low, f"{name}_high": high}


def _means(predicted: Floats, sums: dict[str, Floats], n_effective: Array) -> dict[str, Array]:
    """With Student's interval. Lift is undefined unless the mean of all the rows is positive."""
    from scipy.special import stdtrit

    weight = sums["weight"]
    shift = (sums["above"] - sums["below"]) / weight
    mean, variance = predicted + shift, np.maximum(sums["squares"] / weight - shift * shift, 0.0)
    half = stdtrit(n_effective - 1, 0.975) * np.sqrt(variance / (n_effective - 1))
    overall = np.nansum(mean * (weight / weight.sum()))
    lift = mean / (overall if overall > 0 else np.nan)
    return {"held_out_mean": mean, "mean_low": mean - half, "mean_high": mean + half, "lift": lift}
