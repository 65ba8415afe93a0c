"""Grow a CART or ID3 tree for each fold, as views of the same shards in the same passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from disttree._io.progress import Progress
from disttree._native.tuning import tuning
from disttree.algorithms.base import TreeAlgorithm, algorithm_class
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, View
from disttree.dataset.folds.cutting import Part
from disttree.dataset.sampling import Sampling
from disttree.ensembles.forest import POSITION_BYTES
from disttree.growth.grow import GrownTree, grow


def fold_algorithm(dataset: EncodedData, part: Part, parameters: Parameters) -> TreeAlgorithm:
    """With the fold's own limits and class weights, but sums in the units that all the folds share."""
    own = part.training.weighted(parameters.class_weight)
    plan = replace(dataset.plan, n_rows=own.plan.n_rows)
    return algorithm_class(parameters)(replace(own, plan=plan), parameters)


def grow_folds(
    dataset: EncodedData, parts: Sequence[Part], parameters: Parameters, progress: Progress
) -> Iterator[dict[int, GrownTree]]:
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

    room = tuning().position_bytes * dataset.engine.n_processes
    n_cached = room // (POSITION_BYTES * dataset.plan.n_rows) * dataset.storage.is_resident
    step = n_cached or len(parts)
    for folds in alike.values():
        for group in (folds[first : first + step] for first in range(0, len(folds), step)):
            views = [View(sampling=Sampling(fold=parts[at].fold), is_cached=n_cached > 0) for at in group]
            yield dict(zip(group, grow(dataset, algorithms[group[0]], views, progress), strict=True))
