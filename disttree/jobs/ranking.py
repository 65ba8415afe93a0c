"""Rank features by what one split on each would tell about the target."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from disttree import impurity
from disttree.errors import InputError
from disttree.growth.draft import Draft
from disttree.growth.id3 import EveryFeature
from disttree.growth.rules import StoppingRule
from disttree.growth.shard_search import ShardSearch
from disttree.histograms.statistics import Moments
from disttree.jit import Array
from disttree.jobs.encoding import Encoded, encoded
from disttree.jobs.parameters import Parameters, Resources
from disttree.jobs.roles import choose_features, find_outcome
from disttree.jobs.task import guess_is_regression
from disttree.progress import Progress, silent
from disttree.sources import open_source
from disttree.storage import StorageOptions, using

if TYPE_CHECKING:
    import pandas as pd


def rank_features(
    X: Any,
    y: Any,
    task: str | None = None,
    *,
    sample_weight: Any = None,
    features: Iterable[str | int] | None = None,
    categorical: Iterable[str | int] | None = None,
    max_bins: int | None = None,
    max_categories: int = 1024,
    n_jobs: int | None = None,
    progress: Progress = silent,
    storage_options: StorageOptions = None,
) -> "pd.DataFrame":
    """A table indexed by feature, best first, of the gains of one split on each.

    A categorical feature splits into its values, and an ordered one at its best threshold; missing values
    are a branch of their own. Classification gives `conditional_entropy` and `information_gain` in bits,
    `gain_ratio` and `gini_gain`. Regression gives `variance_gain`. By default `task` follows the target:
    numbers are classes when they are whole and at most 20 distinct. The rest is as in `fit`.
    """
    import pandas as pd

    if task not in (None, "classification", "regression"):
        raise InputError(f"`task` is {task!r}, but must be 'classification', 'regression' or None.")
    with using(storage_options):
        resources, source = Resources(n_jobs), open_source(X)
    is_regression = guess_is_regression(source, y, n_jobs)[0] if task is None else task == "regression"
    if features is None:  # naming them all keeps identifiers in
        features = choose_features(source, find_outcome(source, y, sample_weight), None)
    parameters = Parameters(
        "cart",
        is_regression,
        max_bins=max_bins,
        max_categories=max_categories,
        features=features,
        categorical=categorical,
    )
    with encoded(source, y, sample_weight, parameters, resources, progress) as job:
        columns = (
            _variance_gains(job, job.statistic, progress)
            if isinstance(job.statistic, Moments)
            else _class_gains(job, progress)
        )
    table = pd.DataFrame(columns, pd.Index([bins.feature.name for bins in job.plan.bins], name="feature"))
    return table.sort_values(
        "variance_gain" if is_regression else "information_gain", ascending=False, kind="stable"
    )


def _best_splits(job: Encoded, criterion: int, stage: str, progress: Progress) -> tuple[Array, list[Array]]:
    """Each feature's gain for a unit of weight, and the floats of its branches."""
    draft, rule = Draft(job.layout, job.statistic), EveryFeature(job.layout, job.statistic, criterion)
    search = ShardSearch(job.shards, draft, rule, StoppingRule(max_depth=1), job.driver_threads)
    survey = search.survey(np.zeros(1, np.int64), lambda done: progress(stage, done))
    costs, whole = survey.scores[0, :, 0], survey.nodes.floats
    features = np.flatnonzero(costs < np.inf)
    splits, tables = survey.splits(np.zeros_like(features), features), [whole] * len(costs)
    branches = np.split(job.statistic.floats(splits.child_totals), np.cumsum(splits.n_children))
    for feature, table in zip(features, branches, strict=False):
        tables[feature] = table
    gains = np.maximum(impurity.impurities(criterion, whole) - costs, 0.0)
    return gains / job.statistic.weights(draft.totals), tables


def _class_gains(job: Encoded, progress: Progress) -> dict[str, Any]:
    _, tables = _best_splits(job, impurity.ENTROPY, "entropy", progress)
    measures = (impurity.conditional_entropy, impurity.information_gain, impurity.gain_ratio)
    columns = {measure.__name__: [measure(table) for table in tables] for measure in measures}
    return columns | {"gini_gain": _best_splits(job, impurity.GINI, "gini", progress)[0]}


def _variance_gains(job: Encoded, moments: Moments, progress: Progress) -> dict[str, Any]:
    gains, _ = _best_splits(job, impurity.VARIANCE, "variance", progress)
    return {"variance_gain": np.ldexp(gains, 2 * moments.target.exponent)}
