"""All that differs between CART, MAE, ID3, C4.5 and a Newton step, as one object for `grow`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from disttree._io.progress import Progress
from disttree._native import Array, Floats, Objects
from disttree.dataset import EncodedData, View
from disttree.growth.constraints import Constraints
from disttree.growth.search.histogram_search import HistogramSearch
from disttree.growth.search.presorted_search import PresortedSearch
from disttree.growth.splitting import Splits, Splitter
from disttree.growth.stopping import StoppingRule
from disttree.growth.tree import GrowingTree, Skeleton
from disttree.model.tree import Tree


class NodeValues(NamedTuple):
    """What a `Tree` says of each node, beside its test."""

    rows: Array
    share: Floats
    impurity: Floats
    value: Floats  # (nodes, outputs)


class Algorithm(ABC):
    """It travels to the tasks that finish subtrees, so it must not keep the `EncodedData`."""

    splitter: Splitter  # which holds the statistic that is summed
    stopping: StoppingRule
    constraints: Constraints | None = None
    search: type[HistogramSearch] = HistogramSearch  # for nodes whose rows are spread over the shards
    subtree_search: type[PresortedSearch] = PresortedSearch  # and for those that were handed off

    @property
    def shares_passes(self) -> bool:
        """Whether trees can grow together, which they cannot if a rule depends on one tree's weight."""
        return not (self.stopping.min_gain and self.stopping.total_weight is None)

    def whole_trees(self, dataset: EncodedData, views: Sequence[View], tree: GrowingTree) -> Splits | None:
        """Every split of the views' trees, if there is a quicker way to them than a pass a level.

        They must be the splits that `splitter` and `stopping` would give. It also sets the roots' totals.
        """
        return None

    def finish(self, skeletons: Sequence[Skeleton], dataset: EncodedData, progress: Progress) -> list[Tree]:
        """Turn trees that grew together into a model's: thresholds for codes, and floats for exact sums."""
        values = self.node_values(skeletons, dataset)
        return [
            self.prune(
                Tree(
                    branching=skeleton.branching,
                    threshold=self.thresholds(skeleton, dataset),
                    **own._replace(value=self.constrained(skeleton, own.value))._asdict(),
                )
            )
            for skeleton, own in zip(skeletons, values, strict=True)
        ]

    @abstractmethod
    def node_values(self, skeletons: Sequence[Skeleton], dataset: EncodedData) -> list[NodeValues]:
        """Of all the trees at once, so that they can share any pass over the shards that this takes."""

    def constrained(self, skeleton: Skeleton, values: Floats) -> Floats:
        """Any values (nodes, outputs), moved so that they keep to the monotone constraints."""
        if self.constraints is None:
            return values
        return self.constraints.monotone(skeleton.branching, skeleton.below < skeleton.above, values)

    def thresholds(self, skeleton: Skeleton, dataset: EncodedData) -> Objects:
        """Each lies between the values on its two sides. A node that tests no threshold has None."""
        return dataset.plan.cuts.thresholds(skeleton.branching, skeleton.below, skeleton.above)

    def prune(self, tree: Tree) -> Tree:
        return tree
