"""Cost-complexity pruning: remove the weakest link again and again, as CART and scikit-learn do."""

import heapq
from dataclasses import dataclass

import numpy as np

from disttree._native import Array, Floats, Int64s, kernel
from disttree.model.tree import Branching, Tree, sum_upward

_ROUNDING = 1e-9  # links whose alphas are this close go together


@dataclass(frozen=True)
class WeakestLinks:
    """The nested subtrees that are best for some price of a leaf. Step 0 is the whole tree."""

    tree: Tree
    alphas: Array  # for each step, the least price that makes it the best
    impurities: Array  # and the total over its leaves
    last_step: Array  # for each node, the step at which it stops being a split

    @staticmethod
    def of(tree: Tree) -> "WeakestLinks":
        removed = sum_upward(tree.gain * tree.share, tree.parent)
        n_extra_leaves = sum_upward(np.maximum(tree.branching.n_children - 1.0, 0.0), tree.parent)
        alphas, losses, last_step = _cut_links(tree.branching, tree.parent, removed, n_extra_leaves)
        impurities = (tree.share * tree.impurity)[tree.is_leaf].cumsum()[-1] + losses.cumsum()
        alphas = np.maximum.accumulate(alphas)
        return WeakestLinks(tree=tree, alphas=alphas, impurities=impurities, last_step=last_step)

    def steps_for(self, alphas: Array) -> Array:
        """An alpha of 0 prunes nothing, not even splits that gain nothing."""
        return np.where(alphas > 0, np.searchsorted(self.alphas, alphas * (1 + _ROUNDING), "right") - 1, 0)

    def choices(self) -> tuple[Array, Array]:
        """The steps that some price gives, and the least such price. Links that tie are cut together."""
        steps, first = np.unique(self.steps_for(self.alphas), return_index=True)
        return steps, self.alphas[first]

    def pruned(self, alpha: float) -> Tree:
        return self.tree.pruned(self.last_step > self.steps_for(np.array(float(alpha))))

    def totals(self, as_leaf: Array) -> Array:
        """For each step, the sum over its leaves of a figure that is given for every node."""
        until = np.append(len(self.alphas), self.last_step[self.tree.parent[1:]])
        gained, lost = (np.bincount(step, as_leaf, len(self.alphas) + 1) for step in (self.last_step, until))
        return np.cumsum(gained - lost)[:-1]


@kernel
def _cut_links(
    tree: Branching, parent: Int64s, removed: Floats, n_extra: Floats
) -> tuple[Floats, Floats, Int64s]:
    """Each step's alpha and the impurity that it adds, and each node's last step as a split.

    `removed` and `n_extra` hold the impurity that each node's subtree removes and the leaves that it adds,
    and are used up. Cutting a link only strengthens those above it, so a stale one goes back on the heap.
    """
    n_children, first_child = tree.n_children, tree.first_child
    alphas, losses = np.zeros(len(parent)), np.zeros(len(parent))
    last_step = len(parent) * (n_children > 0)
    waiting = [(removed[node] / n_extra[node], node) for node in range(len(parent)) if n_children[node]]
    heapq.heapify(waiting)
    step = 1
    while waiting:
        alpha, node = heapq.heappop(waiting)
        if last_step[node] < step:
            continue
        if removed[node] / n_extra[node] > alpha:
            heapq.heappush(waiting, (removed[node] / n_extra[node], node))
            continue
        alphas[step], losses[step], above = alpha, removed[node], parent[node]
        while above >= 0:
            removed[above] -= removed[node]
            n_extra[above] -= n_extra[node]
            above = parent[above]
        below = [node]
        while below:
            inside = below.pop()
            if last_step[inside] > step:
                last_step[inside] = step
                for child in range(first_child[inside], first_child[inside] + n_children[inside]):
                    below.append(child)
        step += 1
    return alphas[:step], losses[:step], last_step


def pruned(tree: Tree, alpha: float) -> Tree:
    return WeakestLinks.of(tree).pruned(alpha) if alpha else tree
