"""Score a forest on each row by the trees that did not draw it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from disttree.ensembles.together import leaves_of
from disttree.histograms.draws import Sampling
from disttree.histograms.shard import Shard
from disttree.jit import Array
from disttree.model.routing import Router


@dataclass(frozen=True)
class OutOfBag:
    sampling: Sampling
    trees: Sequence[tuple[int, Router, Array]]  # each one's key, tests and values

    def answers(self, shards: Iterable[Shard]) -> Iterable[tuple[Array, Array]]:
        """The targets of the rows that some tree left out, and those trees' mean value for each."""
        for shard in shards:
            sums, n_trees = np.zeros((len(shard), self.trees[0][2].shape[1])), np.zeros(len(shard))
            for key, router, value in self.trees:
                rows = np.flatnonzero(self.sampling.counts(shard, key) == 0).astype(np.uint32)
                sums[rows] += value.take(leaves_of(router, shard, rows), axis=0)
                n_trees[rows] += 1
            if len(scored := np.flatnonzero(n_trees)):
                yield shard.target[scored], sums[scored] / n_trees[scored, None]
