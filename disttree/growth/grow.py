"""The one loop that grows trees: a single one, a forest's group, or a boosting round's classes.

While nodes are large, each level is a pass. The shards fill the open nodes' histograms, and the driver adds
them up and chooses the splits. Nodes that have become small are handed off: one shuffle brings their rows to
tasks, each of which runs the same loop on its own rows and returns the finished subtrees.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from disttree._io.journal import announce, note
from disttree._io.progress import Progress, silent, stage
from disttree._native import Array
from disttree.dataset import EncodedData, Positions, View, viewed
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import Shard, data_changed
from disttree.engines import Distributed, Engine, ThreadEngine
from disttree.growth.algorithm import Algorithm
from disttree.growth.grower import TreeGrower
from disttree.growth.search.hand_off import HandOff, Parcel, Subtrees
from disttree.growth.splitting import Splits
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree, Skeleton
from disttree.model.tree import Tree


class StateStore(Protocol):
    """Where a checkpoint keeps some named arrays."""

    def load(self) -> Mapping[str, Array] | None: ...

    def save(self, state: Mapping[str, Array], is_finished: bool = False) -> None: ...


class GrownTree(NamedTuple):
    tree: Tree
    skeleton: Skeleton  # as it grew, before any pruning


def grow(
    dataset: EncodedData,
    algorithm: Algorithm,
    views: Sequence[View] = (),
    progress: Progress = silent,
    checkpoint: StateStore | None = None,
) -> list[GrownTree]:
    """Grow a tree for each view, in shared passes; or with no views, one tree on the dataset's rows.

    A `checkpoint` serves that one tree. It is saved after each pass, and resumed if it holds a state.
    """
    if not views and dataset.fold is not None:
        views = [View(sampling=Sampling(fold=dataset.fold))]
    if len(views) > 1 and not algorithm.shares_passes:
        return [grown for view in views for grown in grow(dataset, algorithm, [view], progress)]
    seeds = np.array([view.seed for view in views or [View()]], np.uint64)
    tree = GrowingTree(dataset.layout, algorithm.splitter.statistic, seeds, constraints=algorithm.constraints)
    grower = TreeGrower(tree, algorithm.stopping, len(seeds))
    if (whole := algorithm.whole_trees(dataset, views, tree)) is not None:
        grower.take_whole(whole)
    if views:
        dataset = replace(dataset, shards=viewed(dataset.shards, views))
    if checkpoint is not None and (state := checkpoint.load()) is not None:
        grower.restore(state)
        announce(f"Resuming from the checkpoint, after level {grower.n_levels}")
        note(resumed_after_level=grower.n_levels)

    for _ in _passes(dataset.shards, grower, algorithm, dataset.threads, progress, bool(views)):
        if not views and tree.rows(slice(1))[0] != dataset.plan.n_rows:
            raise data_changed()
        if checkpoint is not None:
            checkpoint.save(grower.state())
    if checkpoint is not None:
        checkpoint.save(grower.state(), is_finished=True)
    skeletons = grower.skeletons()
    with stage("finish"):
        return list(map(GrownTree, algorithm.finish(skeletons, dataset, progress), skeletons))


def _passes(
    shards: Distributed[Shard],
    grower: TreeGrower,
    algorithm: Algorithm,
    threads: Engine,
    progress: Progress = silent,
    is_one_of_many: bool = False,
) -> Iterator[Splits]:
    """Grow to the end, giving the splits that each level, and then each round of hand-offs, has added."""
    if not len(grower.open_nodes) + len(grower.handed_off):
        return
    search = algorithm.search(shards, grower.tree, algorithm.splitter, grower.stopping, threads)
    hand_off = HandOff(search, grower, is_one_of_many)
    yield from grower.levels(search, hand_off.takes, progress)
    search.forget_histograms()
    task = partial(_grow_subtrees, algorithm, grower.stopping, grower.n_trees)
    yield from hand_off.rounds(task, partial(progress, "subtrees"))


def _grow_subtrees(
    algorithm: Algorithm, stopping: StoppingRule, n_trees: int, subtrees: Subtrees, pieces: Sequence[Parcel]
) -> Splits:
    """The task that nodes are handed to. Root i of the splits is its i-th node."""
    splitter = algorithm.splitter
    tree = GrowingTree(
        splitter.layout,
        splitter.statistic,
        subtrees.seeds,
        subtrees.depths,
        algorithm.constraints,
        subtrees.inherited,
    )
    grower = TreeGrower(tree, stopping, n_trees)
    shards, positions = zip(*(each for piece in pieces for each in piece), strict=True)
    if subtrees.is_large:
        with ThreadEngine(1) as thread:
            own_shards = thread.spread([shard for shard in shards if len(shard)])
            return Splits.concatenate(list(_passes(own_shards, grower, algorithm, thread)))
    search = algorithm.subtree_search(
        splitter, tree, Shard.concatenate(shards), Positions.concatenate(positions)
    )
    return Splits.concatenate(list(search.grow(grower)))
