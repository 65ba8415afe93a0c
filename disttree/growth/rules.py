"""An algorithm is a split rule and a stopping rule, handed to the one grower."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from disttree.histograms.layout import Layout
from disttree.jit import Array


class NodeStatistics(NamedTuple):
    """Some open nodes, in floats. The last axis holds a row count, then what the impurity formulas take."""

    bins: Array  # (nodes, bins, columns)
    totals: Array  # (nodes, columns)
    spread: Array  # (nodes,) the range of a numeric target; 0 for classes


class Choice(NamedTuple):
    """The split chosen for each of some nodes."""

    feature: Array  # -1 for none
    gain: Array  # the fall in impurity, times the node's weight
    n_children: Array
    branch: Array  # (nodes, most codes) the child that each code goes to; -1 where the node has no such row


class SplitRule(Protocol):
    def choose(self, nodes: NodeStatistics, layout: Layout) -> Choice:
        """Must depend on each node's own statistics alone. It is called from several threads at once."""


@dataclass(frozen=True)
class StoppingRule:
    max_depth: int | None
    min_rows: int  # that a node needs to be split
    min_gain: float  # per unit of the whole training weight, in the units of `Choice.gain`
    max_leaves: int | None  # grows the best-first tree
    max_nodes: int

    def allows_depth(self, depth: Array) -> Array:
        return depth < (np.inf if self.max_depth is None else self.max_depth)

    def may_split(self, depth: Array, rows: Array) -> Array:
        return np.asarray(self.allows_depth(depth) & (rows >= self.min_rows))

    def accepts(self, gain: Array, total_weight: float) -> Array:
        # The slack keeps a gain that equals the limit but for rounding.
        return gain >= self.min_gain * total_weight * (1 - 1e-12)
