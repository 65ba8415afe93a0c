"""Prune by cross-validation, as CART's authors describe it.

Each subtree of the whole tree is the best for a range of prices of a leaf. The geometric middle of that range
stands for it: every fold's tree is pruned at that price, and judged on the rows that the fold left out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from disttree._io.progress import Progress
from disttree._native import Floats
from disttree.algorithms import MEDIAN_CRITERIA
from disttree.algorithms.cost_complexity import WeakestLinks
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData
from disttree.dataset.folds.cutting import Part
from disttree.model import Model
from disttree.model.document import PruningTable
from disttree.training.fold_trees import grow_folds
from disttree.training.judging import TreeJudge, judge_folds
from disttree.training.pruning.node_losses import ROUNDING, LossName, NodeLosses, squared_length


def pruned_by_folds(
    model: Model, dataset: EncodedData, parts: Sequence[Part], parameters: Parameters, progress: Progress
) -> Model:
    """Of subtrees that do equally well, the smallest wins."""
    tree, links, span = model.tree, WeakestLinks.of(model.tree), dataset.plan.target_span
    steps, alphas = links.choices()
    prices = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)

    loss: LossName = "squared error" if parameters.criterion not in MEDIAN_CRITERIA else "absolute error"
    unit = 1.0 if span is None else math.ldexp(1.0, max(math.frexp(span.high - span.low)[1], -500))
    losses = NodeLosses(tree, "squared shares" if span is None else loss, 2, unit)
    mean, mean_square = _held_out_moments(dataset, parts, parameters, losses, prices, progress)
    n_tested = sum(int(part.tested.sum()) for part in parts)
    spread = np.sqrt(np.maximum(mean_square - mean * mean, 0.0) / n_tested)

    slack = ROUNDING * mean.max()
    chosen = np.flatnonzero(mean <= mean.min() + slack)[-1]
    if parameters.ccp_alpha == "cv-1se":
        chosen = np.flatnonzero(mean <= mean[chosen] + spread[chosen] + slack)[-1]
    scale = unit * unit if losses.loss == "squared error" else unit
    error = 1 - squared_length(tree.value) if span is None else tree.impurity
    columns = {
        "ccp_alpha": alphas,
        "leaves": links.totals(np.ones(len(tree)))[steps].round().astype(np.int64),
        "error": np.maximum(links.totals(tree.share * error)[steps], 0.0),
        "cv_error": mean * scale,
        "cv_std": spread * scale,
    }
    smallest_first = {name: each[::-1].tolist() for name, each in columns.items()}
    table = PruningTable(chosen=int(len(steps) - 1 - chosen), **smallest_first)
    return replace(model, tree=links.pruned(alphas[chosen]), pruning=table)


def _held_out_moments(
    dataset: EncodedData,
    parts: Sequence[Part],
    parameters: Parameters,
    losses: NodeLosses,
    prices: Floats,
    progress: Progress,
) -> Floats:
    """(2, prices): the mean loss of all the folds' rows, and the mean of its square."""
    weights, moments = [Fraction()] * len(parts), np.empty((len(parts), 2, len(prices)))
    if dataset.plan.class_rows is not None:
        losses = replace(losses, class_weights=dataset.class_weights / dataset.class_weights.max())
    for grown in grow_folds(dataset, parts, parameters, progress):
        measures = {at: replace(losses, tree=each.tree) for at, each in grown.items()}
        judges = {parts[at].fold: TreeJudge.of(dataset, each.tree, each) for at, each in measures.items()}
        results = judge_folds(dataset, judges, partial(progress, "validate"))
        for (at, measure), sums in zip(measures.items(), results, strict=True):
            links = WeakestLinks.of(measure.tree)
            moments[at] = [links.totals(each)[links.steps_for(prices)] for each in measure.means(sums)]
            weights[at] = Fraction(sums.floats(sums.safe_unit)[0]) * Fraction(2) ** sums.safe_unit
    shares = np.array([float(weight / sum(weights)) for weight in weights])
    return np.asarray(np.maximum((moments * shares[:, None, None]).cumsum(axis=0)[-1], 0.0))
