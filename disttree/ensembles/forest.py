"""Grow a random forest, as many trees at a time as memory allows."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from disttree._io.progress import Countdown, EnsembleProgress, Progress, Tick, part_of, stage
from disttree._native import Int64s
from disttree._native.tuning import tuning
from disttree.algorithms.base import TreeAlgorithm, algorithm_class
from disttree.algorithms.domains import is_whole
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Shard, View, viewed
from disttree.dataset.class_weights import balanced
from disttree.dataset.sampling import Sampling, keys_for
from disttree.ensembles.replicas import grow_each, grow_on_replicas, replicas_for
from disttree.ensembles.state import EnsembleState
from disttree.errors import InputError
from disttree.histograms.builder import totals_of

POSITION_BYTES = 8  # of a drawn row: its number, and its node
_FEWEST_TOGETHER, _MOST_TOGETHER = 4, 32
_USUAL_DEPTH = 20


def grow_forest(
    dataset: EncodedData, parameters: Parameters, state: EnsembleState, progress: EnsembleProgress
) -> list[View]:
    """Add the trees that the state lacks, and return every tree's view."""
    algorithm, n_rows = algorithm_class(parameters)(dataset, parameters), dataset.plan.n_rows
    rate = _rate(parameters.max_samples, n_rows)
    sampling = Sampling(rate=rate, with_replacement=bool(parameters.bootstrap), fold=dataset.fold)
    statistic = algorithm.splitter.statistic
    every_row = viewed(dataset.shards, [View(sampling=Sampling(fold=dataset.fold))])
    totals = every_row.reduce(partial(totals_of, statistic), operator.add)
    state.prior, weight = statistic.means(totals)[0], float(statistic.weights(totals)[0])
    algorithm.stopping = replace(algorithm.stopping, total_weight=weight * rate)

    room = tuning().position_bytes * dataset.engine.n_processes
    n_cached = int(room / (POSITION_BYTES * n_rows * rate))
    n_replicas = replicas_for(dataset, parameters.n_estimators - len(state.trees))
    is_cached = bool(n_replicas) or (dataset.storage.is_resident and n_cached >= _FEWEST_TOGETHER)
    seed, numbers = parameters.random_state or 0, np.arange(parameters.n_estimators)
    keys, seeds = sampling.tree_keys(dataset.shards, n_rows, seed, numbers), keys_for(seed, 1, numbers)
    view = partial(View, sampling=sampling, is_cached=is_cached)
    views = [view(key=key, seed=own) for key, own in zip(keys.tolist(), seeds.tolist(), strict=True)]

    step = 1 if parameters.max_leaf_nodes else min(n_cached, _MOST_TOGETHER) if is_cached else _MOST_TOGETHER
    if n_replicas:
        step = n_replicas * max(1, min(n_cached // n_replicas, _MOST_TOGETHER))
    countdown = Countdown("trees", len(state.trees), len(views))
    for first in range(len(state.trees), len(views), step):
        group = views[first : first + step]
        name = f"trees {first + 1}-{first + len(group)}"
        tick = partial(_report, progress, name, countdown, first, len(group))
        by_level = _as_one_stage(tick, 1 + (parameters.max_depth or _USUAL_DEPTH))
        with stage(name):
            trees = [(algorithm, view) for view in group]
            if parameters.class_weight == "balanced_subsample" and parameters.bootstrap:
                trees = list(zip(_balanced_algorithms(dataset, parameters, group), group, strict=True))
            if n_replicas:
                state.trees += grow_on_replicas(
                    dataset, trees, operator.attrgetter("tree"), part_of(tick, 0, 1)
                )
            else:
                state.trees += [grown.tree for grown in grow_each(dataset, trees, by_level)]
        state.save(is_finished=len(state.trees) == len(views))
        tick(1.0)
    return views


def _balanced_algorithms(
    dataset: EncodedData, parameters: Parameters, views: Sequence[View]
) -> Iterator[TreeAlgorithm]:
    """For each view, one that weighs the classes equally among the rows that it draws."""
    for rows in dataset.shards.reduce(
        partial(_drawn_by_class, views, len(dataset.class_weights)), operator.add
    ):
        yield algorithm_class(parameters)(replace(dataset, class_weights=balanced(rows)), parameters)


def _drawn_by_class(views: Sequence[View], n_classes: int, shards: Iterable[Shard]) -> Int64s:
    rows = np.zeros((len(views), n_classes), np.int64)
    for shard in shards:
        for own, view in zip(rows, views, strict=True):
            own += np.bincount(shard.target, view.sampling.counts(shard, view.key), n_classes).astype(
                np.int64
            )
    return rows


def _rate(max_samples: float | None, n_rows: int) -> float:
    if max_samples is None:
        return 1.0
    if is_whole(max_samples) and max_samples > n_rows:
        raise InputError(
            f"`max_samples` is {max_samples}, but the data has {n_rows:,} rows. Give at most that."
        )
    return max(1, max_samples * (1 if is_whole(max_samples) else n_rows)) / n_rows


def _report(
    progress: EnsembleProgress, name: str, countdown: Countdown, first: int, n_trees: int, done: float
) -> None:
    progress(name, done, countdown.at(first + n_trees * done))


def _as_one_stage(tick: Tick, n_stages: int) -> Progress:
    """Report each of about that many stages, once it is done, as a part of one."""
    n_done = count(1)
    return lambda _, done: tick(min(0.9, next(n_done) / n_stages)) if done >= 1 else None
