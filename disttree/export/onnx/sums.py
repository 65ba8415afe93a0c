"""An ensemble as graph nodes that add its trees' values in the order that prediction adds them."""

from functools import partial, reduce

import numpy as np

from disttree.export.onnx.graph import Graph
from disttree.export.onnx.inputs import Inputs
from disttree.export.onnx.trees import TreeNodes
from disttree.model import Ensemble
from disttree.model.links import LARGEST_LOG


def ensemble_answers(graph: Graph, inputs: Inputs, model: Ensemble) -> tuple[str, str, str]:
    """The leaves, the probabilities (or the predictions, as one column), and any classes' indices."""
    ends = [
        TreeNodes(graph, inputs, tree, thresholds).ends()
        for tree, thresholds in zip(model.trees, inputs.thresholds, strict=True)
    ]
    leaves = graph("Concat", *(graph("Unsqueeze", each, [1]) for each in ends), axis=1)
    terms = [graph("Gather", tree.value, each) for tree, each in zip(model.trees, ends, strict=True)]
    add = partial(graph, "Add")
    if model.is_boosted:
        n_scores = len(model.prior)
        offset = [] if model.offset is None else [_finite_column(graph, model.offset)]
        sums = [
            reduce(add, offset + terms[i::n_scores], graph.constant(model.prior[i])) for i in range(n_scores)
        ]
        if model.has_log_odds:
            sums.insert(0, graph.filled(graph("Shape", sums[0]), 0.0))
        scores = graph("Concat", *sums, axis=1)
    else:
        scores = graph("Div", reduce(add, terms), np.float64(len(terms)))
    if model.link == "log":
        scores = graph("Exp", graph("Min", graph("Max", scores, -LARGEST_LOG), LARGEST_LOG))
    if not model.is_classifier:
        return leaves, scores, ""
    shares = graph("Softmax", scores, axis=1) if model.is_boosted else scores
    return leaves, shares, graph("ArgMax", scores, axis=1, keepdims=0)


def _finite_column(graph: Graph, offset: str) -> str:
    """ONNX has no way to raise an error, but an index out of range stops the run and names its node."""
    is_faulty = graph("Not", graph("Less", graph("Abs", offset), np.inf))
    zeros = graph("Gather", np.zeros(1), graph.cast(is_faulty, np.int64))
    graph.nodes[-1].name = "the offset must be finite in every row"
    return graph("Unsqueeze", graph("Add", offset, zeros), [1])
