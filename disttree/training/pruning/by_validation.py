"""Pick, from a tree's cost-complexity subtrees, the one that does best on held-out data, in one pass."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from disttree._io import Progress
from disttree._native import Floats, Int64s
from disttree.algorithms import MEDIAN_CRITERIA
from disttree.algorithms.cost_complexity import WeakestLinks
from disttree.algorithms.parameters import Parameters, refusal
from disttree.errors import InputError, warn
from disttree.inspection.held_out import HeldOut, RowCounts, held_out
from disttree.inspection.scoring import Scorer, check_classes, scorers_for
from disttree.model import Model
from disttree.sources import Partition
from disttree.training.judging import ByNode, PrunedTrees, Tally
from disttree.training.pruning.node_losses import ROUNDING, LossName, NodeLosses

# These metrics add up over the leaves, so every subtree is tried. Of others, only this many are.
_LOSS_OF: dict[str, LossName] = {
    "accuracy": "wrong class",
    "brier": "squared shares",
    "rmse": "squared error",
    "mse": "squared error",
    "mae": "absolute error",
}
_MOST_TRIED = 200


@dataclass(frozen=True)
class Choice:
    rows: int
    ccp_alpha: float
    metric: str
    score: float
    unpruned_score: float
    unpruned_leaves: int


def pruning_scorer(scoring: object, parameters: Parameters) -> Scorer:
    """By default, what the tree predicts for: accuracy, squared errors or absolute ones."""
    if isinstance(parameters.ccp_alpha, str):
        raise refusal("ccp_alpha", parameters.ccp_alpha, "a number if validation data is to prune the tree")
    is_classifier = not parameters.is_regression
    usual = "accuracy" if is_classifier else "rmse" if parameters.criterion not in MEDIAN_CRITERIA else "mae"
    first, *_ = scorers_for(usual if scoring is None else scoring, is_classifier).values()
    if is_classifier:
        return first
    # Each of these two ranks subtrees as its stand-in does.
    metric = {"r2": "rmse", "pinball_loss": "mae"}.get(first.metric, first.metric)
    return Scorer(metric, metric, greater_is_better=False)


def choose_subtree(
    model: Model,
    validation: tuple[object, object, object],
    scorer: Scorer,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[Model, Choice]:
    """Of subtrees that do equally well, the smallest wins."""
    check_classes([scorer], len(model.target.classes or ()))
    links = WeakestLinks.of(model.tree)
    losses = NodeLosses(model.tree, _LOSS_OF.get(scorer.metric, "wrong class"))
    by_node = ByNode(losses, len(model.target.classes or ()))
    with held_out(model, *validation, n_jobs) as (partitions, rows):
        summary, seen = partitions.reduce(
            partial(_summary, rows, by_node), _merged, partial(progress, "validate")
        )
    rows.report(seen)

    steps, alphas = links.choices()
    if scorer.metric in _LOSS_OF:
        costs = np.maximum(links.totals(losses.means(by_node.result(summary))[0])[steps], 0.0)
        best = np.flatnonzero(costs <= costs.min() + ROUNDING * np.maximum.accumulate(costs))[-1]
    else:
        best = _best_of_some(model, links, steps, summary, scorer)
    if model.is_classifier:
        scores = _scores(model, links, steps[[best, 0]], summary, scorer)
    else:
        scores = np.sqrt(costs[[best, 0]]) if scorer.metric == "rmse" else costs[[best, 0]]
    alpha = max(float(alphas[best]), model.parameters["ccp_alpha"])
    chosen = replace(model, tree=links.pruned(alpha), parameters=model.parameters | {"ccp_alpha": alpha})
    if chosen.n_leaves == 1 < model.n_leaves:
        advice = "With a rare class, set `scoring` to auc or brier." if scorer.metric == "accuracy" else ""
        warn(
            f"Pruning by {scorer.name} left one leaf of {model.n_leaves:,}, which gives every row the same "
            f"answer. {advice or 'Check that the features tell anything of the validation data.'}"
        )
    return chosen, Choice(seen.n_rows, alpha, scorer.name, float(scores[0]), float(scores[1]), model.n_leaves)


def _best_of_some(model: Model, links: WeakestLinks, steps: Int64s, tally: Tally, scorer: Scorer) -> int:
    """The smallest subtrees are all tried, and larger ones at even ratios."""
    from_the_end, n_tried = np.arange(1, len(steps) + 1), _MOST_TRIED // 2
    if len(steps) > _MOST_TRIED:
        is_spaced = (
            np.diff(np.log(from_the_end) // (np.log(len(steps) / n_tried) / n_tried), append=np.inf) > 0
        )
        from_the_end = from_the_end[is_spaced | (from_the_end <= n_tried)]
    tried = len(steps) - from_the_end
    merits = _scores(model, links, steps[tried], tally, scorer) * (1 if scorer.greater_is_better else -1)
    if np.isnan(merits).all():
        raise InputError(f"The validation data has no {scorer.name}. Give it rows of each class.")
    return int(tried[np.flatnonzero(merits >= np.nanmax(merits) - ROUNDING)[0]])


def _scores(model: Model, links: WeakestLinks, steps: Int64s, tally: Tally, scorer: Scorer) -> Floats:
    subtrees = PrunedTrees(model, [links.last_step > step for step in steps], frozenset([scorer.metric]))
    return np.array(list(map(scorer, ByNode(subtrees, len(model.target.classes or ())).result(tally))))


def _summary(rows: HeldOut, by_node: ByNode, partitions: Iterable[Partition]) -> tuple[Any, RowCounts]:
    summary, seen = None, RowCounts()
    for routed, truth, weight in rows.batches(partitions, seen):
        own = by_node.summary(routed.nodes, truth, weight)
        summary = own if summary is None else summary.merge(own)
    return summary, seen


def _merged(first: tuple[Any, RowCounts], second: tuple[Any, RowCounts]) -> tuple[Any, RowCounts]:
    summaries = [summary for summary, _ in (first, second) if summary is not None] or [None]
    return summaries[0].merge(summaries[1]) if summaries[1:] else summaries[0], first[1].merge(second[1])
