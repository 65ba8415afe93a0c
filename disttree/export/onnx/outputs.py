"""Join a model's inputs to its tree, and give the tree's answers as outputs."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

from disttree.errors import InputError
from disttree.export.onnx.graph import Graph, tensor
from disttree.export.onnx.inputs import ROWS, Inputs, describe, stored_values, unused_name
from disttree.export.onnx.sums import ensemble_answers
from disttree.export.onnx.trees import TreeNodes
from disttree.model import J48_ZERO, Ensemble, Fitted, Model


def model_graph(model: Fitted) -> onnx.ModelProto:
    """The outputs are `prediction`, then `probabilities` for a classifier, then `leaf`."""
    if model.offset == "":
        raise InputError("Cannot write ONNX: the offset's name is empty. Name the column and train again.")
    offset = [] if model.offset is None else [tensor(model.offset, np.float64, [ROWS], "added to the score")]
    taken = {*model.feature_names, *(each.name for each in offset)}
    graph = Graph.avoiding(taken)
    inputs = Inputs(graph, model.features, model.trees, taken)
    names = ("prediction", "probabilities", "leaf")
    prediction, probabilities, leaf = (unused_name(each, taken) for each in names)
    if isinstance(model, Ensemble):
        ends, values, winners = ensemble_answers(graph, inputs, model)
    else:
        nodes = TreeNodes(graph, inputs, model.trees)
        ends = nodes.ends()
        values, winners = _shares_and_winners(graph, model, nodes, ends)
    graph("Identity", ends, name=leaf)
    leaf_shape: list[int | str] = [ROWS, len(model.trees)] if isinstance(model, Ensemble) else [ROWS]
    properties = {"fingerprint": model.fingerprint}
    if model.target.classes is None:
        graph("Squeeze", values, [1], name=prediction)
        outputs = [tensor(prediction, np.float64, [ROWS])]
    else:
        classes = stored_values(model.target.classes, model.target.type, "the target")
        graph("Gather", classes, winners, name=prediction)
        graph("Identity", values, name=probabilities)
        outputs = [
            tensor(prediction, classes.dtype, [ROWS], describe(model.target.type)),
            tensor(probabilities, np.float64, [ROWS, len(classes)]),
        ]
        properties["classes"] = json.dumps(classes.tolist())
    declared = [*(inputs.columns[name] for name in model.feature_names), *offset, *inputs.masks.values()]
    proto = graph.model(declared, [*outputs, tensor(leaf, np.int64, leaf_shape)])
    helper.set_model_props(proto, properties)
    return proto


def _shares_and_winners(graph: Graph, model: Model, nodes: TreeNodes, ends: str) -> tuple[str, str]:
    """For regression, the predictions as one column, and no winners."""
    shares = graph("Gather", model.tree.value, ends)
    winners = graph("Gather", model.node_class, ends) if model.is_classifier else ""
    if not model.divides_rows or len(model.tree) == 1:
        return shares, winners
    divided = graph("Reshape", graph("NonZero", graph("Gather", ~model.tree.is_leaf, ends)), [-1])
    blends = nodes.blends(divided, graph("Gather", ends, divided))
    places = graph("Unsqueeze", divided, [1])
    likeliest = _clear_maximum(graph, blends, divided, model.tree.value.shape[1])
    return graph("ScatterND", shares, places, blends), graph("ScatterND", winners, places, likeliest)


def _clear_maximum(graph: Graph, shares: str, rows: str, n_classes: int) -> str:
    """Go along each row from a best of 0, taking each class that passes the best by over the tolerance."""

    def consider(body: Graph, label: str, state: list[str]) -> list[str]:
        (best, winner), share = state, body("Gather", shares, label, axis=1)
        is_better = body("Greater", body("Sub", share, best), J48_ZERO)
        return [body("Where", is_better, share, best), body("Where", is_better, label, winner)]

    shape = graph("Shape", rows)
    state = [
        (graph.filled(shape, 0.0), helper.make_tensor_type_proto(TensorProto.DOUBLE, [None])),
        (graph.filled(shape, 0), helper.make_tensor_type_proto(TensorProto.INT64, [None])),
    ]
    return graph.loop(n_classes, state, consider)[1]
