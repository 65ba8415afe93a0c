"""Grow a random forest, as many trees at a time as memory allows."""

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from disttree.engines.viewed import Viewed
from disttree.ensembles.out_of_bag import OutOfBag
from disttree.ensembles.together import Roots, grow_together, router_of
from disttree.errors import InputError, warn
from disttree.growth.cost_complexity import pruned
from disttree.growth.finish import finish
from disttree.histograms.draws import Sampling, keys_for
from disttree.histograms.shard import Shard
from disttree.histograms.statistics import Moments
from disttree.histograms.tasks import added, totals_of
from disttree.jobs.encoding import Encoded
from disttree.jobs.grove import Grove
from disttree.jobs.metrics import Tally
from disttree.jobs.parameters import Parameters, is_whole
from disttree.jobs.rules import split_rule, stopping_rule
from disttree.progress import Progress
from disttree.tuning import tuning

_PLACED_ROW_BYTES = 8
_FEWEST_TOGETHER, _MOST_TOGETHER = 4, 32


def grow_forest(job: Encoded, parameters: Parameters, grove: Grove, progress: Progress) -> None:
    statistic, n_rows, seed = job.statistic, job.plan.n_rows, parameters.random_state or 0
    sampling = Sampling(_rate(parameters.max_samples, n_rows), bool(parameters.bootstrap))
    rule, stop, numbers = (
        split_rule(job, parameters),
        stopping_rule(job, parameters),
        np.arange(parameters.n_estimators),
    )
    totals = job.shards.reduce(partial(totals_of, statistic), added)
    weight = float(statistic.weights(totals)[0])
    grove.prior = (
        statistic.means(totals) if isinstance(statistic, Moments) else statistic.floats(totals)[0] / weight
    )
    keys, paths = sampling.tree_keys(job.shards, n_rows, seed, numbers).tolist(), keys_for(seed, 1, numbers)

    n_remembered = int(
        tuning().placement_bytes * job.engine.n_processes / (_PLACED_ROW_BYTES * n_rows * sampling.rate)
    )
    is_remembered = job.keeper.is_resident and n_remembered >= _FEWEST_TOGETHER
    step = 1 if stop.max_leaves else min(n_remembered, _MOST_TOGETHER) if is_remembered else _MOST_TOGETHER
    for first in range(len(grove.trees), len(keys), step):
        own = slice(first, min(first + step, len(keys)))
        views = Viewed(job.shards, Roots(sampling, keys[own], is_remembered))
        tick = partial(progress, f"trees {own.start + 1}-{own.stop}")
        grower = grow_together(
            views, paths[own], rule, stop, job.driver_threads, weight * sampling.rate, tick
        )
        for tree in finish(grower.draft, grower.shapes(), job.plan.bins, parameters.criterion_code, views):
            grove.trees.append(pruned(tree, parameters.ccp_alpha))
        grove.save(is_finished=own.stop == len(keys))
        tick(1.0)
    if parameters.oob_score:
        grove.history["oob_score"] = _out_of_bag_score(job, sampling, keys, grove, progress)


def _rate(max_samples: float | None, n_rows: int) -> float:
    if is_whole(max_samples) and (max_samples or 0) > n_rows:
        raise InputError(
            f"`max_samples` is {max_samples}, but the data has {n_rows:,} rows. Give at most that."
        )
    return (
        1.0
        if max_samples is None
        else max(1, max_samples * (1 if is_whole(max_samples) else n_rows)) / n_rows
    )


def _out_of_bag_score(
    job: Encoded, sampling: Sampling, keys: list[int], grove: Grove, progress: Progress
) -> float | None:
    trees = [
        (key, router_of(tree, job.plan.bins, job.layout), tree.value)
        for key, tree in zip(keys, grove.trees, strict=True)
    ]
    task = partial(_tally, OutOfBag(sampling, trees), job.plan.target.classes is not None)
    tally = job.shards.reduce(task, Tally.merge, partial(progress, "out-of-bag"))
    if n_unscored := job.plan.n_rows - int(tally.sums.get("weight", 0)):
        warn(f"Every tree drew {n_unscored:,} of the rows, which the out-of-bag score leaves out. Add trees.")
    metrics = tally.metrics() if tally.sums else {}
    return metrics.get("accuracy", metrics.get("r2"))


def _tally(out_of_bag: OutOfBag, is_classifier: bool, shards: Iterable[Shard]) -> Tally:
    tallies = (
        Tally.of_classes(truth, means.argmax(axis=1), 0, None, np.ones(len(truth)))
        if is_classifier
        else Tally.of_numbers(truth, means[:, 0], np.ones(len(truth)))
        for truth, means in out_of_bag.answers(shards)
    )
    return reduce(Tally.merge, tallies, Tally())
