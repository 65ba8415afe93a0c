"""Trees as graph nodes: where rows end, and how C4.5 mixes the answers of those that it divides."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, helper

from disttree._native import Array
from disttree.export.onnx.graph import Graph
from disttree.export.onnx.inputs import Inputs
from disttree.model import NONE, Tree, default_children, missing_children
from disttree.model.ensemble_routing import joined

_INDICES = helper.make_tensor_type_proto(TensorProto.INT64, [None])
_WEIGHTS = helper.make_tensor_type_proto(TensorProto.DOUBLE, [None])
_SHARES = helper.make_tensor_type_proto(TensorProto.DOUBLE, [None, None])


class TreeNodes:
    """Trees that are numbered end to end. A row is known by where it starts in the inputs' table."""

    def __init__(self, graph: Graph, inputs: Inputs, trees: Sequence[Tree]) -> None:
        self._graph, self._inputs, self._tree = graph, inputs, trees[0]
        self._branching, self.roots = joined(trees)
        self._depth = max(int(tree.depth[-1]) for tree in trees)

    def _step(self, graph: Graph, starts: str, nodes: str) -> str:
        """The child that each of these rows goes to from its node; the node itself where it has none."""
        branching, inputs = self._branching, self._inputs
        itself, n_listed = (
            np.arange(len(branching.feature)),
            branching.category_stop - branching.category_start,
        )

        def at_nodes(values: Array) -> str:
            return graph("GatherElements", values, nodes)  # onnxruntime's Gather is far slower on scalars

        def child(children: Array) -> str:
            return at_nodes(np.where(children == NONE, itself, children))

        column = at_nodes(np.searchsorted(inputs.tested, branching.feature))
        value = graph("GatherElements", inputs.table, graph("Add", starts, column))
        is_missing = graph("IsNaN", value)
        # Only a threshold's node has a threshold below infinity, so only there is a value high.
        is_high = graph.cast(graph("Greater", value, at_nodes(inputs.thresholds)), np.int64)
        low = child(np.where(n_listed == 0, branching.first_child, default_children(branching)))
        found = graph("Add", low, is_high)
        if len(branching.category_code):
            owner = np.repeat(itself, n_listed)
            has_code = graph("And", at_nodes(n_listed > 0), graph("Not", is_missing))
            code = graph.cast(graph("Where", has_code, value, 0.0), np.int64)
            listed = graph.looked_up(
                graph("Add", graph("Mul", code, len(itself)), nodes),
                (branching.category_code * len(itself) + owner).tolist(),
                (branching.first_child[owner] + branching.category_branch).tolist(),
                NONE,
            )
            found = graph("Where", graph("Equal", listed, NONE), found, listed)
        return graph("Where", is_missing, child(missing_children(branching)), found)

    def ends(self) -> str:
        """Where each row stops, tree after tree: at a leaf, or at a split that has no branch for it.

        All the trees share one loop, since an operator costs far more to start than to run on a few rows.
        """
        graph, rows = self._graph, self._inputs.rows
        shape = graph("Concat", [len(self.roots)], graph("Shape", rows), axis=0)
        roots = graph("Reshape", graph("Expand", self.roots[:, None], shape), [-1])
        if not self._depth:
            return roots
        starts = graph("Tile", self._starts(graph, rows), [len(self.roots)])
        state = [(roots, _INDICES)]
        return graph.loop(self._depth, state, lambda body, _, at: [self._step(body, starts, at[0])])[0]

    def _starts(self, graph: Graph, rows: str) -> str:
        return graph("Mul", rows, len(self._inputs.tested))

    def blends(self, rows: str, nodes: str) -> str:
        """One tree's class shares for these rows, from these nodes, down every branch where they have none.

        An *entry* is a row at a node. Going down, each level's entries record the entry that they came from
        and their weight. Coming up, their answers are added in order, as prediction adds them.
        """
        graph = self._graph
        state = [
            (rows, _INDICES),
            (nodes, _INDICES),
            (graph("SequenceEmpty", dtype=TensorProto.INT64), helper.make_sequence_type_proto(_INDICES)),
            (graph("SequenceEmpty", dtype=TensorProto.DOUBLE), helper.make_sequence_type_proto(_WEIGHTS)),
        ]
        _, leaves, origins, weights = graph.loop(self._depth, state, self._divide)

        def gather_up(body: Graph, round_: str, state: list[str]) -> list[str]:
            level = body("Sub", self._depth - 1, round_)
            origin, weight = (body("SequenceAt", each, level) for each in (origins, weights))
            terms = body("Mul", state[0], body("Unsqueeze", weight, [1]))
            n_above = body("Add", body("ReduceMax", body("Concat", origin, [-1], axis=0)), 1)
            sums = body.filled(body("Concat", n_above, [self._tree.value.shape[1]], axis=0), 0.0)
            places = body("Expand", body("Unsqueeze", origin, [1]), body("Shape", terms))
            return [body("ScatterElements", sums, places, terms, reduction="add")]

        return graph.loop(self._depth, [(graph("Gather", self._tree.value, leaves), _SHARES)], gather_up)[0]

    def _divide(self, graph: Graph, _: str, state: list[str]) -> list[str]:
        """Move each entry down a level, and replace one that has no branch by one for each child."""
        (rows, nodes, origins, weights), tree = state, self._tree
        taken = self._step(graph, self._starts(graph, rows), nodes)
        divides = graph("And", graph("Equal", taken, nodes), graph("Gather", ~tree.is_leaf, nodes))
        counts = graph("Where", divides, graph("Gather", tree.branching.n_children, nodes), 1)
        firsts = graph("Where", divides, graph("Gather", tree.branching.first_child, nodes), taken)
        starts = graph("CumSum", counts, 0, exclusive=1)
        blank = graph.filled(graph("ReduceSum", graph("Concat", counts, [0], axis=0)), 0)
        marks = graph("ScatterElements", blank, starts, graph.filled(graph("Shape", starts), 1))
        origin = graph("Sub", graph("CumSum", marks, 0), 1)
        offsets = graph("Gather", graph("Sub", firsts, starts), origin)
        children = graph("Add", offsets, graph.positions(origin))
        is_divided = graph("Gather", divides, origin)
        weight = graph("Where", is_divided, graph("Gather", tree.branch_share, children), 1.0)
        recorded = [graph("SequenceInsert", origins, origin), graph("SequenceInsert", weights, weight)]
        return [graph("Gather", rows, origin), children, *recorded]
