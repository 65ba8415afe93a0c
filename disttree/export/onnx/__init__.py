"""Write a model as an ONNX graph that gives, on every row, what `predict` gives.

The graph loops over the levels of all the trees at once, with ordinary operators. ONNX's own tree operators
have two-way splits only, and cannot divide a row.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from disttree.errors import DisttreeError
from disttree.model import Fitted

if TYPE_CHECKING:
    import onnx


class MissingExtraError(DisttreeError, ImportError):
    """An optional dependency is not installed."""


def to_onnx(model: Fitted) -> "onnx.ModelProto":
    if find_spec("onnx") is None:
        raise MissingExtraError("ONNX export needs the package onnx. Run `pip install 'disttree[onnx]'`.")
    from disttree.export.onnx.outputs import model_graph

    return model_graph(model)
