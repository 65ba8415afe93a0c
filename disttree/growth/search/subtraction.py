"""Get the histograms of a level's open nodes, counting as few rows as memory allows.

Where a parent's histogram was kept, its largest child is not counted: it is the parent less the
other children. A level that exceeds the budget of one pass goes in batches of whole families.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from disttree._native import Array, Int64s, Ints, inner, scratch
from disttree.growth.splitting.splits import largest_branch
from disttree.growth.tree import GrowingTree
from disttree.histograms.builder import Histograms, LazyHistograms
from disttree.model.tree import NONE


class ParentHistograms(NamedTuple):
    """Histograms kept from the level above: those of `nodes`, which are sorted."""

    nodes: Array
    histograms: Array

    def slots(self, nodes: Array) -> Array:
        return np.where(np.isin(nodes, self.nodes), np.searchsorted(self.nodes, nodes), NONE)

    def room_for(self, nodes: Array) -> Array:
        """Where to assemble some consecutive nodes of a level, of which `self.nodes` are the first."""
        first = int(np.searchsorted(self.nodes, nodes[0]))
        if first + len(nodes) <= len(self.nodes):
            return self.histograms[first : first + len(nodes)]
        return scratch((len(nodes), *self.histograms.shape[1:]), self.histograms.dtype)

    def keep(self, nodes: Array, histograms: Array) -> None:
        """Those that did not all fit were assembled elsewhere."""
        first = int(np.searchsorted(self.nodes, nodes[0]))
        if first + len(nodes) > len(self.nodes):
            self.histograms[first:] = histograms[: len(self.nodes) - first]


class Batch(NamedTuple):
    """One pass. A node's histogram is `counted[first]`, or its parent's less `counted[first:stop]`."""

    nodes: Array
    counted: Array
    first: Array
    stop: Array
    parent_slot: Array  # NONE for a node that is itself counted

    def parts(self, costs: Array) -> list[slice]:
        """Stretches of nodes that cost about 1 each. Those that need the same counted nodes stay together."""
        is_apart = np.maximum.accumulate(self.stop)[:-1] <= np.minimum.accumulate(self.first[::-1])[::-1][1:]
        starts = np.flatnonzero(np.append(True, is_apart))
        starts = starts[np.unique((np.cumsum(costs) - costs)[starts] // 1, return_index=True)[1]].tolist()
        return list(map(slice, starts, [*starts[1:], len(self.nodes)]))

    def assemble(
        self, part: slice, counted: Histograms | LazyHistograms, kept: ParentHistograms, out: Array
    ) -> None:
        first, stop = self.first[part], self.stop[part]
        own = counted.between(low := int(first.min()), int(stop.max()))
        sums, parents, flat = (each.reshape(len(each), out[0].size) for each in (own, kept.histograms, out))
        _assemble(first - low, stop - low, self.parent_slot[part], sums, parents, flat)


def plan_batches(
    tree: GrowingTree, open_nodes: Array, kept: ParentHistograms, nodes_per_pass: int
) -> Iterator[Batch]:
    """`open_nodes` are sorted, so siblings are neighbours."""
    branching = tree.branching
    parents = kept.nodes[branching.n_children[kept.nodes] > 0]
    rows = tree.statistic.rows(tree.totals[branching.children(parents)])
    largest = branching.first_child[parents] + largest_branch(rows, branching.n_children[parents])
    derived = np.intersect1d(largest, open_nodes)
    counted = np.setdiff1d(np.union1d(open_nodes, branching.children(tree.parent[derived])), derived)

    parent = tree.parent[open_nodes]
    is_derived = np.isin(open_nodes, derived)
    eldest = np.where(parent >= 0, branching.first_child[parent], 0)
    family_first = np.searchsorted(counted, eldest)
    first = np.where(is_derived, family_first, np.searchsorted(counted, open_nodes))
    stop = np.where(is_derived, np.searchsorted(counted, eldest + branching.n_children[parent]), first + 1)
    parent_slot = np.where(is_derived, kept.slots(parent), NONE)

    breaks = np.flatnonzero(np.diff(family_first // nodes_per_pass)) + 1
    for part in np.split(np.arange(len(open_nodes)), breaks):
        low, high = first[part].min(), stop[part].max()
        yield Batch(
            nodes=open_nodes[part],
            counted=counted[low:high],
            first=first[part] - low,
            stop=stop[part] - low,
            parent_slot=parent_slot[part],
        )


@inner
def _assemble(first: Int64s, stop: Int64s, parent_slot: Int64s, counted: Ints, kept: Ints, out: Ints) -> None:
    """A node that is not counted has at least one sibling that is.

    `counted`, `kept` and `out` hold a flattened histogram in each row. The rest are by row of `out`.
    """
    for node in range(len(out)):
        own, eldest = out[node], first[node]
        if parent_slot[node] < 0:
            for cell in range(len(own)):
                own[cell] = counted[eldest, cell]
            continue
        parent = kept[parent_slot[node]]
        for cell in range(len(own)):
            own[cell] = parent[cell] - counted[eldest, cell]
        for sibling in range(eldest + 1, stop[node]):
            for cell in range(len(own)):
                own[cell] -= counted[sibling, cell]
