"""Rank features by what one split on each would tell about the target."""

import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from disttree import impurity
from disttree._io import Progress, silent
from disttree._io.storage import StorageOptions, using
from disttree._native import Bools, Floats, Int64s
from disttree.algorithms.id3 import Id3Splitter
from disttree.algorithms.parameters import Parameters
from disttree.dataset.dataset import EncodedData, open_dataset
from disttree.dataset.roles import choose_features, find_outcome
from disttree.dataset.task import guess_is_regression
from disttree.engines import map_on_engine
from disttree.errors import InputError, listed, warn
from disttree.growth.criteria import CODES, costs_of
from disttree.growth.search.histogram_search import HistogramSearch
from disttree.growth.splitting.chance import has_many_categories, spread_of_classes, spread_of_means
from disttree.growth.splitting.nodes import OpenNodes
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree
from disttree.histograms.statistics import Moments, Statistic
from disttree.histograms.sums import floats_of
from disttree.sources import open_source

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
    """Rank features by the gain of one split on each.

    A categorical feature splits into its values, and an ordered one at its best threshold. Missing values are
    a branch of their own. Identifiers are ranked too, and a warning names any feature of many categories
    that ranks high mostly by chance.

    Parameters
    ----------
    X : path, list of paths, Files, dataframe or array
        The rows, in any form that an estimator's `fit` takes.
    y : str or array-like
        The target: a column's name, or values aligned with the rows.
    task : {"classification", "regression"} or None, default=None
        None follows the target: numbers are classes if they are whole and at most 20 distinct.
    sample_weight : str, array-like or None, default=None
        The rows' weights, given like `y`. None weighs them equally.
    features : list of str or int, or None, default=None
        The columns to rank, by name or position. None ranks all but the target and the weight.
    categorical : list of str or int, or None, default=None
        Numeric or temporal columns to treat as categories, as strings and booleans always are.
    max_bins : int or None, default=None
        A numeric feature with more distinct values is cut at quantiles. None tries every threshold.
    max_categories : int, default=1024
        The most categories that a feature keeps apart. Its rarer ones are treated as one.
    n_jobs : int or None, default=None
        The threads in this process. None and -1 use every core, and -2 all but one.
    progress : callable, optional
        Called with the name of a stage and the fraction of it that is done.
    storage_options : dict or None, default=None
        Options for the fsspec file system of a URL, such as credentials.

    Returns
    -------
    pandas.DataFrame
        Indexed by feature, best first. Classification gives `conditional_entropy` and `information_gain` in
        bits, `gain_ratio`, and `gini_gain` at its own best threshold. Regression gives `variance_gain`. The
        last column, `adjusted_gain`, is the information or variance gain less the share that chance would
        explain.

    Examples
    --------
    >>> import pandas as pd
    >>> from disttree import rank_features
    >>> X = pd.DataFrame({"wind": [5, 9, 5, 9], "sky": ["sun", "sun", "rain", "rain"]})
    >>> rank_features(X, ["yes", "yes", "no", "no"])["information_gain"].to_dict()
    {'sky': 1.0, 'wind': 0.0}
    """
    import pandas as pd

    if task not in (None, "classification", "regression"):
        raise InputError(f"`task` is {task!r}, but must be 'classification', 'regression' or None.")
    with using(storage_options):
        source = open_source(X, map_on_engine)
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
        n_jobs=n_jobs,
    )
    with open_dataset(source, y, sample_weight, parameters, progress) as dataset:
        if is_regression:
            gains, _, by_chance = _best_splits(dataset, "variance", progress)
            columns: dict[str, Any] = {"variance_gain": gains}
        else:
            _, tables, by_chance = _best_splits(dataset, "entropy", progress)
            measures = (impurity.conditional_entropy, impurity.information_gain, impurity.gain_ratio)
            columns = {measure.__name__: [measure(table) for table in tables] for measure in measures}
            columns["gini_gain"] = _best_splits(dataset, "gini", progress)[0]
    table = pd.DataFrame(columns, pd.Index([bins.feature.name for bins in dataset.plan.bins], name="feature"))
    gain = "variance_gain" if is_regression else "information_gain"
    table["adjusted_gain"] = table[gain] * np.maximum(1 - by_chance, 0.0)
    has_many = has_many_categories(dataset.layout)
    order = np.argsort(-table[gain].to_numpy(), kind="stable")
    _warn_if_misleading(table["adjusted_gain"].iloc[order], (has_many & (by_chance > 0.5))[order])
    return table.iloc[order]


def _warn_if_misleading(adjusted: "pd.Series[float]", is_mostly_chance: Bools) -> None:
    best_later = adjusted.iloc[::-1].cummax().iloc[::-1]
    if names := list(adjusted.index[is_mostly_chance & (best_later > adjusted)]):
        warn(
            f"The order is misleading for {listed(names)}: with so many categories, most of the gain is "
            "chance. Go by `adjusted_gain`."
        )


class _EveryFeature(Id3Splitter, skips_losers=True):
    """Finds each feature's own best split, not only the winner's."""

    def contenders(self, scores: Floats, nodes: OpenNodes) -> Bools:
        return np.ones(scores.shape[:2], bool)

    def costs_to_beat(self, scores: Floats) -> Floats:
        return scores[:, :, 0]


def _best_splits(
    dataset: EncodedData, criterion: str, progress: Progress
) -> tuple[Floats, list[Floats], Floats]:
    """Each feature's gain for a unit of weight, its branches' floats, and the share of its gain by chance."""
    splitter = _EveryFeature(dataset, criterion, 1)
    (statistic := splitter.statistic).measure_noise()
    root = GrowingTree(dataset.layout, statistic)
    search = HistogramSearch(dataset.shards, root, splitter, StoppingRule(max_depth=1), dataset.threads)
    candidates = search.candidates(np.zeros(1, np.int64), partial(progress, criterion))
    costs, whole = candidates.scores[0, :, 0], candidates.nodes.floats
    features = np.flatnonzero(costs < np.inf)
    splits, tables = candidates.splits(np.zeros_like(features), features), [whole] * len(costs)
    by_chance = np.zeros(len(costs))
    for feature, totals in zip(
        features, np.split(splits.child_totals, np.cumsum(splits.n_children)), strict=False
    ):
        tables[feature] = statistic.floats(totals)
        by_chance[feature] = _share_by_chance(statistic, totals[statistic.rows(totals) > 0], candidates.nodes)
    gains = np.maximum(costs_of(CODES[criterion], whole) - costs, 0.0) / statistic.weights(root.totals)
    return np.ldexp(gains, statistic.impurity_exponent), tables, by_chance


def _share_by_chance(statistic: Statistic, branches: Int64s, root: OpenNodes) -> float:
    """On average, and so without the margin that a tree adds."""
    place, unit = statistic.counts_at
    counts = branches[:, :, place].astype(np.float64)
    if isinstance(statistic, Moments):
        floats = floats_of(branches, statistic.packing, np.repeat(root.centres, len(branches), axis=0))
        spread = spread_of_means(counts[:, 0] * unit, floats, float(root.noise[0]), float(root.reach[0]))
    else:
        spread = spread_of_classes(counts, unit, np.ones(counts.shape[1]))
    total = math.fsum(spread.squares)
    return spread.noise * (len(branches) - 1) / total if total else 1.0
