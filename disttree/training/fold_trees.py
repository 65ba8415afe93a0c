"""Grow a CART or ID3 tree for each fold, as views of the same shards in the same passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from disttree._io.progress import Progress
from disttree._native import Floats
from disttree._native.tuning import tuning
from disttree.algorithms.base import TreeAlgorithm, algorithm_class
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, View
from disttree.dataset.folds.cutting import Part
from disttree.dataset.sampling import Sampling
from disttree.ensembles.forest import POSITION_BYTES
from disttree.ensembles.replicas import grow_on_replicas, replicas_for
from disttree.growth.grow import GrownTree, grow
from disttree.model import Tree

_ROWS_TOGETHER = 1 << 21


class FoldTree(NamedTuple):
    """With what its stopping rule went by, in that rule's units."""

    tree: Tree
    gain: Floats  # by node
    weight: float

    @staticmethod
    def of(grown: GrownTree) -> "FoldTree":
        source, nodes = grown.skeleton.source, grown.skeleton.nodes
        weight = source.statistic.weights(source.totals[nodes[:1]])
        return FoldTree(grown.tree, source.gain[nodes], float(weight[0]))


def fold_algorithm(dataset: EncodedData, part: Part, parameters: Parameters) -> TreeAlgorithm:
    """With the fold's own limits and class weights, but sums in the units that all the folds share."""
    own = part.training.weighted(parameters.class_weight)
    plan = replace(dataset.plan, n_rows=own.plan.n_rows)
    return algorithm_class(parameters)(replace(own, plan=plan), parameters)


def grow_folds(
    dataset: EncodedData, parts: Sequence[Part], parameters: Parameters, progress: Progress
) -> Iterator[dict[int, FoldTree]]:
    """The unpruned trees by fold, in the groups that grew together.

    Folds go apart if their rules differ, as with a limit that is a share of the rows, or for want of memory.
    """
    parameters = parameters.but(ccp_alpha=0.0)
    algorithms = [fold_algorithm(dataset, part, parameters) for part in parts]
    alike: dict[object, list[int]] = defaultdict(list)
    for at, (algorithm, part) in enumerate(zip(algorithms, parts, strict=True)):
        statistic, min_leaf_rows = (
            algorithm.splitter.statistic,
            parameters.min_leaf_rows(part.training.plan.n_rows),
        )
        weights = statistic.packing.class_weights.tobytes()
        alike[min_leaf_rows, algorithm.stopping, statistic.dtype, weights].append(at)

    for folds in alike.values():
        n_replicas = replicas_for(dataset, len(folds))
        step, is_cached = _together(dataset, len(folds), n_replicas)
        for group in (folds[first : first + step] for first in range(0, len(folds), step)):
            algorithm = algorithms[group[0]]
            views = [View(sampling=Sampling(fold=parts[at].fold), is_cached=is_cached) for at in group]
            if n_replicas:
                grown = grow_on_replicas(
                    dataset, [(algorithm, view) for view in views], FoldTree.of, partial(progress, "folds")
                )
            else:
                grown = list(map(FoldTree.of, grow(dataset, algorithm, views, progress)))
            yield dict(zip(group, grown, strict=True))


def _together(dataset: EncodedData, n_folds: int, n_replicas: int) -> tuple[int, bool]:
    """How many folds grow at a time, and whether there is room to keep their rows' nodes."""
    n_rows = dataset.plan.n_rows
    n_cached = tuning().position_bytes * dataset.engine.n_processes // (POSITION_BYTES * n_rows)
    if n_replicas:
        return n_replicas * max(1, n_cached // n_replicas), True
    if not (n_cached and dataset.storage.is_resident):
        return n_folds, False
    # In the driver's own memory a pass costs nothing, and many large trees only crowd the caches.
    return min(n_cached, max(1, _ROWS_TOGETHER // n_rows)) if dataset.shards.is_shared else n_cached, True
