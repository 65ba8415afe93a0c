"""Grow whole trees in a cluster's tasks, each on a replica of the data. One shuffle replaces all passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain, groupby

from disttree._io.progress import Progress, Tick, silent
from disttree._native.tuning import Tuning, tuned, tuning
from disttree.dataset import EncodedData, Shard, View
from disttree.engines import ThreadEngine
from disttree.engines.base import Result
from disttree.growth.algorithm import Algorithm
from disttree.growth.grow import GrownTree, grow


def replicas_for(dataset: EncodedData, n_trees: int) -> int:
    """One for each core, if passes are dear, the shards fit a task, and no core would idle. Otherwise 0."""
    n_cores = dataset.shards.parallelism
    return n_cores * (
        dataset.shards.pass_bytes > 0 and dataset.n_bytes <= tuning().replica_bytes and n_trees >= n_cores
    )


def grow_on_replicas(
    dataset: EncodedData,
    trees: Sequence[tuple[Algorithm, View]],
    kept: Callable[[GrownTree], Result],
    tick: Tick,
) -> list[Result]:
    """Only what is `kept` of each tree comes back."""
    n_tasks = min(len(trees), dataset.shards.parallelism)
    task = partial(_grow_trees, dataset.without_shards(), kept, tuning())
    tasks = [partial(task, trees[first::n_tasks]) for first in range(n_tasks)]
    grown = dataset.shards.exchange(partial(_replicate, n_tasks), tasks, tick)
    return [grown[index % n_tasks][index // n_tasks] for index in range(len(trees))]


def grow_each(
    dataset: EncodedData, trees: Sequence[tuple[Algorithm, View]], progress: Progress = silent
) -> Iterator[GrownTree]:
    """Neighbours that have one algorithm share their passes."""
    for algorithm, own in groupby(trees, key=lambda each: each[0]):
        yield from grow(dataset, algorithm, [view for _, view in own], progress)


def _replicate(n_tasks: int, shards: Iterable[Shard]) -> list[list[Shard]]:
    return [list(shards)] * n_tasks


def _grow_trees(
    replica: Callable[[Sequence[Shard], ThreadEngine], EncodedData],
    kept: Callable[[GrownTree], Result],
    sizes: Tuning,
    trees: Sequence[tuple[Algorithm, View]],
    pieces: Sequence[list[Shard]],
) -> list[Result]:
    with tuned(**asdict(sizes)), ThreadEngine(1) as thread:
        dataset = replica(list(chain.from_iterable(pieces)), thread)
        return list(map(kept, grow_each(dataset, trees)))
