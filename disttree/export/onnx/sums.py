"""An ensemble as graph nodes that add its trees' values in the order that prediction adds them."""

import numpy as np

from disttree.export.onnx.graph import Graph
from disttree.export.onnx.inputs import Inputs
from disttree.export.onnx.trees import TreeNodes
from disttree.model import Ensemble
from disttree.model.links import LARGEST_LOG


def ensemble_answers(graph: Graph, inputs: Inputs, model: Ensemble) -> tuple[str, str, str]:
    """The leaves, the probabilities (or the predictions, as one column), and any classes' indices."""
    nodes, n_trees = TreeNodes(graph, inputs, model.trees), len(model.trees)
    n_rows = graph("Shape", inputs.rows)

    def reshaped(values: str, before: list[int], after: list[int]) -> str:
        shape = graph("Concat", before, n_rows, np.array(after, np.int64), axis=0)
        return graph("Reshape", values, shape, allowzero=1)

    ends = reshaped(nodes.ends(), [n_trees], [])
    leaves = graph("Transpose", graph("Sub", ends, nodes.roots[:, None]))
    terms = graph("Gather", np.concatenate([tree.value for tree in model.trees]), ends)
    if model.is_boosted:
        n_scores = len(model.prior)
        first = graph("Expand", model.prior[:, None], graph("Concat", [1, 1], n_rows, axis=0))
        if model.offset is not None:
            first = graph("Add", first, _finite(graph, model.offset))
        rounds = graph("Concat", first, reshaped(terms, [n_trees // n_scores, n_scores], []), axis=0)
        scores = graph("Transpose", _sum_in_order(graph, rounds))
        if model.has_log_odds:
            scores = graph("Concat", graph.filled(graph("Shape", scores), 0.0), scores, axis=1)
    else:
        scores = graph("Div", _sum_in_order(graph, terms), np.float64(n_trees))
    if model.link == "log":
        scores = graph("Exp", graph("Min", graph("Max", scores, -LARGEST_LOG), LARGEST_LOG))
    if not model.is_classifier:
        return leaves, scores, ""
    shares = graph("Softmax", scores, axis=1) if model.is_boosted else scores
    return leaves, shares, graph("ArgMax", scores, axis=1, keepdims=0)


def _sum_in_order(graph: Graph, terms: str) -> str:
    """Along the first axis. ReduceSum would add in an order of its own, and so round otherwise."""
    return graph("Gather", graph("CumSum", terms, 0), -1)


def _finite(graph: Graph, offset: str) -> str:
    """ONNX has no way to raise an error, but an index out of range stops the run and names its node."""
    is_faulty = graph("Not", graph("Less", graph("Abs", offset), np.inf))
    zeros = graph("Gather", np.zeros(1), graph.cast(is_faulty, np.int64))
    graph.nodes[-1].name = "the offset must be finite in every row"
    return graph("Add", offset, zeros)
