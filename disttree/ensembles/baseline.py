"""Where each boosted fit begins: the weights of its rows, and the best constant scores."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s
from disttree.algorithms.parameters import Parameters
from disttree.dataset import EncodedData, Shard, Span, View, viewed
from disttree.dataset.sampling import Sampling
from disttree.ensembles.gradient_view import GradientView
from disttree.ensembles.losses.base import Loss, RowTerms
from disttree.ensembles.residuals import root_quantiles
from disttree.ensembles.shard_scores import ShardScores
from disttree.errors import InputError
from disttree.histograms.builder import totals_of
from disttree.histograms.fixed_point import exact_sum
from disttree.histograms.statistics import Statistic, statistic_of

_LARGEST_WEIGHT = 1e50


class Baseline(NamedTuple):
    dataset: EncodedData  # whose plan takes the class weights for weights of the rows
    scorer: ShardScores  # with no trees
    n_rows: int  # that are not held out


def baselines(
    loss: Loss, datasets: Sequence[EncodedData], holdouts: Sequence[Sampling], parameters: Parameters
) -> Iterator[Baseline]:
    """One for each of the fits that go in step."""
    at_zero = ShardScores(loss=loss, prior=np.zeros(loss.n_outputs))
    weighted = [_weighted_by_row(each.weighted(parameters.class_weight), at_zero) for each in datasets]
    statistics = [statistic_of(dataset) for dataset, _ in weighted]
    views = [
        _WeightedView(sampling=holdout, scorer=scorer)
        for holdout, (_, scorer) in zip(holdouts, weighted, strict=True)
    ]
    by_fit = viewed(datasets[0].shards, views).reduce(partial(_totals_by_root, statistics), _added)
    for slot, (dataset, scorer) in enumerate(weighted):
        holdout, n_rows = holdouts[slot], int(statistics[slot].rows(by_fit[slot])[0])
        _require_usable(dataset, holdout, n_rows)
        if loss.link_name == "log" and not statistics[slot].means(by_fit[slot]).any():
            raise InputError(
                "Every row whose target is above 0 is held out, so there is no rate to fit. Give more rows, "
                "or turn early stopping off."
            )
        residuals = GradientView(sampling=holdout, is_cached=False, scorer=scorer, of_residuals=True)
        quantiles = partial(root_quantiles, dataset, residuals)
        if parameters.init == "zero":
            prior = scorer.prior
        elif dataset.offset is None:
            prior = loss.baseline(statistics[slot].means(by_fit[slot])[0], quantiles)
        else:
            prior = loss.baseline_with_offsets(partial(_means, dataset, scorer, holdout), quantiles)
        own = ShardScores(loss=loss, prior=prior, slot=slot, class_weights=scorer.class_weights)
        yield Baseline(dataset, own, n_rows)


def _require_usable(dataset: EncodedData, holdout: Sampling, n_rows: int) -> None:
    if holdout.held_share and n_rows in (0, dataset.plan.n_rows):
        raise InputError(
            f"`validation_fraction` holds out {'all' if not n_rows else 'none'} of the "
            f"{dataset.plan.n_rows:,} rows. Change it, or give more rows."
        )
    _require_moderate(dataset.plan.heaviest)


def _require_moderate(heaviest: float) -> None:
    if not 1 / _LARGEST_WEIGHT < heaviest < _LARGEST_WEIGHT:
        raise InputError(f"The weights reach {heaviest:g}, which is too far from 1 for boosting. Scale them.")


def _weighted_by_row(dataset: EncodedData, scorer: ShardScores) -> tuple[EncodedData, ShardScores]:
    """As if each row's weight had been given times its class's, so that both give the same model."""
    plan, factors = dataset.plan, dataset.class_weights
    if (factors == 1).all():
        return dataset, scorer
    if plan.weight_span is not None:
        _require_moderate(plan.weight_span.high)
        factors = factors if plan.varied_weights else factors * plan.weight_span.high
    by_class = replace(scorer, class_weights=factors)
    span = dataset.shards.reduce(partial(_weight_span, by_class, Sampling(fold=dataset.fold)), Span.merge)
    dataset = replace(dataset, class_weights=np.ones(len(factors)))
    if span.low == span.high and not plan.varied_weights:
        return dataset, scorer
    # While rows have weights, the plan must say that they vary.
    span = span if span.low < span.high else replace(span, low=0.0)
    return replace(dataset, plan=replace(plan, weight_span=span)), by_class


def _weight_span(scorer: ShardScores, sampling: Sampling, shards: Iterable[Shard]) -> Span:
    span = Span()
    for shard in shards:
        weight, is_used = scorer.weights(shard), sampling.may_draw(shard)
        assert weight is not None
        if len(used := weight if is_used is None else weight[is_used]):
            span = span.add(used)
    return span


@dataclass(frozen=True, kw_only=True)
class _WeightedView(View):
    scorer: ShardScores

    def target_and_weight(self, shard: Shard) -> tuple[Array, Array | None]:
        return shard.target, self.scorer.weights(shard)


def _totals_by_root(statistics: Sequence[Statistic], shards: Iterable[Shard]) -> list[Int64s]:
    totals = [totals_of(statistic, ()) for statistic in statistics]
    for shard in shards:
        totals[shard.root] += totals_of(statistics[shard.root], [shard])
    return totals


def _added(first: list[Int64s], second: list[Int64s]) -> list[Int64s]:
    return list(map(operator.add, first, second))


def _means(
    dataset: EncodedData, scorer: ShardScores, sampling: Sampling, terms: RowTerms, shift: float
) -> Floats:
    *sums, weight = dataset.shards.reduce(partial(_sums, scorer, sampling, terms, shift), operator.add)
    return np.array([float(each / weight) for each in sums])


def _sums(
    scorer: ShardScores, sampling: Sampling, terms: RowTerms, shift: float, shards: Iterable[Shard]
) -> Array:
    totals = np.zeros(3, object)
    for shard in shards:
        weight, is_used = scorer.weights(shard), sampling.may_draw(shard)
        for at, each in enumerate([*terms(shard.target, scorer.scores(shard) + shift), np.ones(len(shard))]):
            totals[at] += exact_sum(each if weight is None else each * weight, is_used)
    return totals
