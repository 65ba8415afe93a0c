"""The numbers of the small fit in docs/architecture.md are the real ones."""

import re
import textwrap

import numpy as np
import pytest

from disttree import DecisionTreeClassifier
from disttree._native.tuning import tuned
from disttree.algorithms.parameters import Parameters
from disttree.dataset.dataset import open_dataset
from disttree.growth.tree import GrowingTree
from disttree.histograms.builder import HistogramBuilder
from disttree.histograms.statistics import statistic_of
from disttree.impurity import gini
from tests import ROOT

pytestmark = pytest.mark.quick
PAGE = (ROOT / "docs/architecture.md").read_text()


def table(first_heading):
    lines = PAGE[PAGE.index(f"| {first_heading} |") :].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def numbers(cells):
    return np.array([re.findall(r"\d+", cell) for cell in cells], int)


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"DecisionTreeClassifier": DecisionTreeClassifier}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return names["tree"]


def test_the_shards_and_their_histograms(tree):
    parameters, root = Parameters("cart", False, n_jobs=1), np.zeros(1, int)
    with tuned(batch_rows=4), open_dataset(["a.parquet", "b.parquet"], "late", None, parameters) as dataset:
        shards = list(dataset.shards.stream(lambda shard: shard))
        statistic, block = statistic_of(dataset), dataset.layout.block(np.arange(2))
        routing = GrowingTree(dataset.layout, statistic).routing()
        builder = HistogramBuilder(routing, block, statistic, root, root)
        counted = [builder(part).histograms[0, :, 1:, 0].T for part in (shards[:1], shards[1:], shards)]
    for shard, (_, codes, classes) in zip(shards, table("Shard"), strict=True):
        assert shard.codes.narrow.ravel().tolist() == numbers([codes])[0].tolist()
        assert shard.target.tolist() == numbers([classes])[0].tolist()
    assert [numbers(cells).tolist() for _, *cells in table("Histogram")] == [
        each.tolist() for each in counted
    ]


def test_the_costs_and_the_tree(tree):
    costs = []
    for _, *sides, cost in table("Left side"):
        counts = numbers(sides)
        costs.append((gini(counts) * counts.sum(axis=1)).sum())
        assert counts.sum(axis=0).tolist() == [4, 4]
        assert f"{costs[-1]:.2f}" == cost
    assert tree.to_frame()["gain"][0] == pytest.approx((4 - min(costs)) / 8)
    assert textwrap.indent(tree.to_text().strip(), "    ") in PAGE
