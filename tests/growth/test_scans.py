"""Kernels that scan a histogram for its best cut, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from disttree.algorithms.newton.splitter import NewtonLimits, NewtonSplitter
from disttree.dataset.binning.summaries import Span
from disttree.dataset.layout import Block
from disttree.dataset.shard import Targets
from disttree.growth.splitting import BestCuts, OpenNodes, Ties
from disttree.growth.splitting.runs import from_histograms
from disttree.growth.splitting.scan import Scoring, Workspace
from disttree.growth.splitting.screen import rough_costs
from disttree.growth.splitting.thresholds import search_thresholds
from disttree.histograms.gradients import Gradients
from disttree.histograms.statistics import ClassCounts, Moments

pytestmark = pytest.mark.quick

SEEDS = st.integers(0, 2**32)
BLOCK = Block(np.arange(1), np.array([0, 6]), np.arange(1))  # one feature, whose code 0 is for missing values


def left_sides(codes, min_rows):
    lefts = [(codes <= cut) & (codes >= least) for cut in range(6) for least in (0, 1)]
    return [left for left in lefts if min_rows <= left.sum() <= len(codes) - min_rows]


def one_run(histogram, statistic, target):
    runs = from_histograms(histogram, BLOCK, np.ones((1, 1), bool))
    totals = histogram.sum(axis=2, dtype=np.int64)
    spreads = statistic.no_spreads(1)._replace(low=target.min(keepdims=True), high=target.max(keepdims=True))
    nodes = OpenNodes.of(np.arange(1), np.zeros(1, np.uint64), totals, spreads, statistic)
    return runs, nodes, BestCuts.none(runs, np.full((1, 1), np.inf))


@given(seed=SEEDS, min_rows=st.integers(1, 40), is_regression=st.booleans(), least_code=st.integers(0, 1))
def test_rough_and_exact_costs_equal_a_search_in_numpy(seed, min_rows, is_regression, least_code):
    random = np.random.default_rng(seed)
    codes, target = (
        random.integers(least_code, 6, 70),
        random.integers(0, 2**60 if is_regression else 2, 70).astype(float),
    )
    statistic = (
        Moments(Span(0, 2.0**60, 0), None) if is_regression else ClassCounts(np.array([0.5, 0.75]), None, 70)
    )
    histogram = np.zeros((1, statistic.n_groups, 6, statistic.width), statistic.dtype)
    np.add.at(
        histogram[0],
        (statistic.groups(target), codes),
        statistic.terms(Targets(target, None, None)).astype(statistic.dtype),
    )

    def cost(own):
        if is_regression:
            return -((own - target.mean()).sum() ** 2) / len(own)
        weights = np.bincount(own.astype(int), minlength=2) * [0.5, 0.75]
        return weights.sum() - (weights**2).sum() / weights.sum()

    costs = [cost(target[left]) + cost(target[~left]) for left in left_sides(codes, min_rows)]
    scoring = Scoring.of("variance" if is_regression else "gini", min_rows, statistic.packing)
    centres = statistic.centres(histogram.sum(axis=2))
    found = rough_costs(histogram, BLOCK, np.arange(1), centres, scoring)[0, 0]
    expected = pytest.approx(min(costs, default=np.inf), rel=1e-9, abs=1e-12 * target.max() ** 2)
    assert found == expected

    runs, nodes, best = one_run(histogram, statistic, target)
    ties = Ties(unsplit=np.zeros(1), tolerance=np.zeros(1), per_gain=0.0)
    search_thresholds(runs, np.arange(1), nodes, ties, False, Workspace.of(runs, scoring), best)
    assert best.scores[0, 0] == expected


@given(seed=SEEDS, min_rows=st.integers(1, 40), least_code=st.integers(0, 1), l2=st.sampled_from([0.0, 3.0]))
def test_newtons_costs_equal_a_search_in_numpy(seed, min_rows, least_code, l2):
    random, statistic = np.random.default_rng(seed), Gradients(8, 1)
    codes, gradient, hessian = (
        random.integers(least_code, 6, 70),
        random.uniform(-8, 8, 70),
        random.random(70),
    )
    histogram = np.zeros((1, 1, 6, statistic.width), np.int64)
    np.add.at(histogram[0, 0], codes, statistic.terms(Targets(gradient, hessian, None)))
    costs = [
        sum(-(gradient[side].sum() ** 2) / (hessian[side].sum() + l2) for side in (left, ~left))
        for left in left_sides(codes, min_rows)
    ]
    own_l2 = float(np.ldexp(l2, -statistic.hessian_exponent))
    limits = NewtonLimits(l2=own_l2, min_hessian=0.0, min_rows=min_rows, noise=0.0)
    runs, nodes, best = one_run(histogram, statistic, gradient)
    NewtonSplitter(None, statistic, limits, np.inf).scan_thresholds(runs, np.arange(1), nodes, best)
    found = np.ldexp(best.scores[0, 0], 2 * statistic.gradient_exponent - statistic.hessian_exponent)
    assert found == pytest.approx(min(costs, default=np.inf), rel=1e-5)
