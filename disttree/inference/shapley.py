"""Exact path-dependent TreeSHAP for one tree, in time proportional to its nodes times its depth.

The game: a feature that is *known* sends the row down its own branch, and one that is not sends it down
every branch, by that branch's share of the training weight. Along the path to a leaf, multiply up those
fractions for each feature j, as `known[j]` and `unknown[j]`. Shapley's weights are beta integrals, so the
leaf gives feature i

    value * (known[i] - unknown[i]) * integral over t from 0 to 1 of the product of f[j](t) for j != i,
    where f[j](t) = t * known[j] + (1 - t) * unknown[j].

The integrand is a polynomial, which Gauss-Legendre quadrature integrates exactly. So each node needs only
a few numbers: going down, the product of all the f at those points; coming up, that times `value`, summed
over the leaves below. A branch credits its feature with that sum times (known - unknown) / f, less what
the last branch above it on the same feature has credited those leaves with.
"""

from typing import NamedTuple

import numpy as np

from disttree._native import Array, Floats, Int64s, inlined, kernel
from disttree.model import NONE, Codes, Tree
from disttree.model.routing import Router, child_of

_LANES = 64  # rows that visit the tree together, so that the arithmetic is done on vectors


class TreeGame(NamedTuple):
    """What TreeSHAP needs of a tree, apart from its tests."""

    share: Floats  # each node's part of its parent's weight
    value: Floats  # (nodes, outputs)
    divides_rows: bool  # whether a row without a branch goes down them all, or ends at the split
    depth: int
    points: Floats  # of the quadrature
    weights: Floats
    baseline: Floats  # for each output, the answer when no feature is known

    @staticmethod
    def of(tree: Tree, divides_rows: bool) -> "TreeGame":
        depth, reach = int(tree.depth[-1]), tree.branch_share.copy()
        for level in list(tree.branching.levels())[1:]:
            reach[level] *= reach[tree.parent[level]]
        baseline = (reach[tree.is_leaf, None] * tree.value[tree.is_leaf]).sum(axis=0)
        most_on_a_path = min(depth, len(np.unique(tree.branching.feature[~tree.is_leaf])))
        points, weights = np.polynomial.legendre.leggauss(max(1, (most_on_a_path + 1) // 2))
        # Shapley values ignore a constant, and taking it out first saves the digits that it would cancel.
        value = np.ascontiguousarray(tree.value - baseline)
        arrays = {"share": tree.branch_share, "points": (points + 1) / 2, "weights": weights / 2}
        return TreeGame(value=value, divides_rows=divides_rows, depth=depth, baseline=baseline, **arrays)

    def add_values(self, router: Router, codes: Codes, outputs: Array, out: Array) -> None:
        """Add to `out` (rows, features) each feature's part in the row's entry of `outputs`."""
        _add_values(self, router, codes, outputs, out)


class _Path(NamedTuple):
    """The stack of a depth-first visit, with a slot for each node from the root down.

    `taken` and `known` are (slots, lanes); the last three are (slots, points, lanes); the rest are (slots,).
    """

    node: Int64s
    next_branch: Int64s
    earlier: Int64s  # the slot of the last branch above on the same feature; the root's slot is neutral
    taken: Int64s  # the child that each row goes to
    known: Floats  # for the feature of the branch that led here
    unknown: Floats
    inverse: Floats  # 1 / f
    product: Floats
    below: Floats


@kernel
def _add_values(game: TreeGame, router: Router, codes: Codes, outputs: Int64s, out: Floats) -> None:
    """Add one tree's SHAP values to `out`, visiting the tree once for each _LANES rows.

    Shapes: outputs (n_rows,), out (n_rows, at least n_features). Assumes that `outputs` index the columns of
    `game.value`, and that `router` is of the same tree as `game`.
    """
    tree, n_slots = router.branching, game.depth + 1
    shape = (n_slots, len(game.points), _LANES)
    path = _Path(
        node=np.zeros(n_slots, np.int64),
        next_branch=np.zeros(n_slots, np.int64),
        earlier=np.zeros(n_slots, np.int64),
        taken=np.zeros((n_slots, _LANES), np.int64),
        known=np.ones((n_slots, _LANES)),
        unknown=np.ones(n_slots),
        inverse=np.ones(shape),
        product=np.ones(shape),
        below=np.zeros(shape),
    )
    last_slot, credit = np.zeros(out.shape[1], np.int64), np.empty((out.shape[1], _LANES))
    values = np.zeros(_LANES)
    for start in range(0, len(out) if game.depth else 0, _LANES):
        n_rows = min(_LANES, len(out) - start)
        slot, path.next_branch[0], credit[:] = 0, 0, 0.0
        while True:
            node, branch = path.node[slot], path.next_branch[slot]
            if branch == 0:
                for lane in range(n_rows if tree.n_children[node] else 0):
                    path.taken[slot, lane] = child_of(router, codes, start + lane, np.uint32(node))
            # Rows that end at a split take one more branch, to a leaf of no weight with the split's value.
            is_ending = branch == tree.n_children[node] and _any_ends(game, path, slot, n_rows)
            if branch < tree.n_children[node] or is_ending:
                child, feature = NONE if is_ending else tree.first_child[node] + branch, tree.feature[node]
                path.next_branch[slot] += 1
                slot += 1
                path.node[slot], path.next_branch[slot], path.earlier[slot] = child, 0, last_slot[feature]
                _go_down(game, path, slot, n_rows)
                if not is_ending and tree.n_children[child]:
                    last_slot[feature] = slot
                    continue
                for lane in range(n_rows):
                    values[lane] = game.value[node if is_ending else child, outputs[start + lane]]
                _weigh_leaf(path, slot, values, n_rows)
            elif slot == 0:
                break
            feature = tree.feature[path.node[slot - 1]]
            _come_up(game, path, slot, credit[feature], n_rows)
            last_slot[feature] = path.earlier[slot]
            slot -= 1
        for lane in range(n_rows):
            for feature in range(out.shape[1]):
                out[start + lane, feature] += credit[feature, lane]


@inlined
def _any_ends(game: TreeGame, path: _Path, slot: int, n_rows: int) -> bool:
    """Whether any of the first `n_rows` lanes stops at the split in this slot, for lack of a branch."""
    n_ending = 0
    for lane in range(0 if game.divides_rows else n_rows):
        n_ending += path.taken[slot, lane] == NONE
    return n_ending > 0


@inlined
def _go_down(game: TreeGame, path: _Path, slot: int, n_rows: int) -> None:
    """Replace the feature's factor in the product by one that counts the branch into this slot.

    Assumes that slot >= 1, and that its `node` and `earlier` are set.
    """
    child, earlier = path.node[slot], path.earlier[slot]
    share = 0.0 if child == NONE else game.share[child]
    stray = share if game.divides_rows else 0.0
    known, known_before, taken = path.known[slot], path.known[earlier], path.taken[slot - 1]
    unknown = path.unknown[slot] = path.unknown[earlier] * share
    for lane in range(n_rows):
        fraction = 1.0 if taken[lane] == child else stray if taken[lane] == NONE else 0.0
        known[lane] = known_before[lane] * fraction
    for point in range(len(game.points)):
        t = game.points[point]
        inverse, inverse_before = path.inverse[slot, point], path.inverse[earlier, point]
        product, product_above = path.product[slot, point], path.product[slot - 1, point]
        below = path.below[slot, point]
        for lane in range(n_rows):
            factor = t * known[lane] + (1 - t) * unknown
            inverse[lane] = 1 / factor if factor > 0 else 0.0
            product[lane] = product_above[lane] * inverse_before[lane] * factor
            below[lane] = 0.0


@inlined
def _weigh_leaf(path: _Path, slot: int, values: Floats, n_rows: int) -> None:
    """Start the sum below a leaf's slot: its product times `values` (lanes,), the leaf's for each row."""
    for point in range(path.below.shape[1]):
        below, product = path.below[slot, point], path.product[slot, point]
        for lane in range(n_rows):
            below[lane] = product[lane] * values[lane]


@inlined
def _come_up(game: TreeGame, path: _Path, slot: int, credit: Floats, n_rows: int) -> None:
    """Add this slot's branch to `credit` (lanes,), its feature's, and pass its sum up. Assumes slot >= 1."""
    earlier = path.earlier[slot]
    known, known_before = path.known[slot], path.known[earlier]
    unknown, unknown_before = path.unknown[slot], path.unknown[earlier]
    for point in range(len(game.points)):
        inverse, inverse_before = path.inverse[slot, point], path.inverse[earlier, point]
        below, below_parent = path.below[slot, point], path.below[slot - 1, point]
        weight = game.weights[point]
        for lane in range(n_rows):
            before = (known_before[lane] - unknown_before) * inverse_before[lane]
            credit[lane] += weight * below[lane] * ((known[lane] - unknown) * inverse[lane] - before)
            below_parent[lane] += below[lane]
