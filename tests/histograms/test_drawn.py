"""Histograms of a bootstrap sample, whose copies of a row are counted as one, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from disttree.dataset import Block, RoutingTree, Shard, View
from disttree.dataset.binning.summaries import Span
from disttree.dataset.sampling import Sampling
from disttree.dataset.shard import IDENTITY, Targets
from disttree.dataset.views import BootstrapView
from disttree.histograms.builder import HistogramBuilder
from disttree.histograms.drawn import DrawnBuilder
from disttree.histograms.statistics import ClassCounts, Moments
from disttree.model.codes import Codes
from disttree.model.routing import Router
from disttree.model.tree import Branching

pytestmark = pytest.mark.quick

N_ROWS, N_COLUMNS, N_CODES = 3000, 20, 256
VIEW = View(sampling=Sampling(with_replacement=True), key=5)
STATISTICS = {
    "counts": ClassCounts(np.ones(3), None, N_ROWS),
    "weighted classes": ClassCounts(np.ones(3), Span(0, 1, -53), N_ROWS),
    "moments": Moments(Span(-8, 8, -52), None),
}


def two_splits():
    """The root cuts column 0 at 99, and its right child column 1 at 199. The leaves are 1, 3 and 4."""
    tree = Branching.leaves(5)
    tree.n_children[[0, 2]], tree.first_child[[0, 2]], tree.default_branch[[0, 2]] = 2, [1, 3], 0
    router = Router.of(tree, np.array([0, 0, 1, 0, 0]), np.array([99, 0, 199, 0, 0]))
    return RoutingTree(name="tree", router=router, share=None, n_narrow=N_COLUMNS)


@pytest.mark.parametrize("n_drawn", [1, 7, 8, 17, None])  # a word holds eight codes; None counts them all
@pytest.mark.parametrize("kind", STATISTICS)
def test_histograms_equal_add_at_of_every_copy(kind, n_drawn):
    random, statistic, counted = np.random.default_rng(0), STATISTICS[kind], np.array([1, 4])
    narrow = random.integers(0, N_CODES, (N_ROWS, N_COLUMNS), np.uint8)
    target = random.uniform(-8, 8, N_ROWS) if kind == "moments" else random.integers(0, 3, N_ROWS, np.uint8)
    weight = random.random(N_ROWS) if kind == "weighted classes" else None
    ids = {IDENTITY: random.integers(0, 2**64, N_ROWS, np.uint64)}
    shard = Shard(Codes(narrow, narrow[:, :0], np.empty((0, N_ROWS))), target, weight, ids)

    places = np.arange(n_drawn or N_COLUMNS)
    block = Block(features=places, start=N_CODES * np.arange(len(places) + 1), place=places)
    builder = HistogramBuilder(two_splits(), block, statistic, counted, counted)
    columns = np.array([places, places])
    if n_drawn:
        columns = np.array([random.permutation(N_COLUMNS)[:n_drawn] for _ in counted], np.uint32)
        builder = DrawnBuilder(**vars(builder), columns=columns)
    found, spreads = builder([BootstrapView(shard, VIEW, 0)])

    rows = np.repeat(np.arange(N_ROWS), VIEW.sampling.counts(shard, VIEW.key))
    leaves = np.where(narrow[rows, 0] <= 99, 1, np.where(narrow[rows, 1] <= 199, 3, 4))
    terms, expected = statistic.terms(Targets(target, weight, None)), np.zeros(found.shape, np.int64)
    for slot, node in enumerate(counted):
        own = rows[leaves == node]
        bins = block.start[:-1] + narrow[own][:, columns[slot]]
        np.add.at(expected[slot], (statistic.groups(target[own])[:, None], bins), terms[own, None])
        if kind == "moments":
            assert (spreads.low[slot], spreads.high[slot]) == (target[own].min(), target[own].max())
    assert_array_equal(found, expected)
