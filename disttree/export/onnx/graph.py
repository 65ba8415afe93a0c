"""Build ONNX graphs as expressions, with names that cannot collide with the user's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

_OPSETS = {"": 18, "ai.onnx.ml": 2}
_IR_VERSION = 8  # the oldest that has these, so that older runtimes load the file


def tensor(
    name: str, dtype: DTypeLike, shape: Sequence[int | str | None], doc: str = ""
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape, doc)


class Graph:
    """Values are referred to by name. Any other operand becomes a constant."""

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    @staticmethod
    def avoiding(reserved: Iterable[str]) -> "Graph":
        taken = set(reserved)
        return Graph(name for number in count() if (name := f"_{number}") not in taken)

    def constant(self, value: Any, name: str | None = None) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name or next(self._names)))
        return str(self.constants[-1].name)

    def __call__(self, operator: str, *operands: Any, name: str | None = None, **attributes: Any) -> str:
        return self._add(operator, operands, [name or next(self._names)], attributes)[0]

    def _add(
        self, operator: str, operands: Sequence[Any], names: list[str], attributes: dict[str, Any]
    ) -> list[str]:
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def filled(self, shape: str, value: float) -> str:
        """Of int64 or of float64, as `value` is."""
        return self("ConstantOfShape", shape, value=numpy_helper.from_array(np.array([value])))

    def positions(self, vector: str) -> str:
        return self("Range", 0, self("Size", vector), 1)

    def looked_up(
        self, value: str, keys: Sequence[str] | Sequence[int], codes: Sequence[int], default: int
    ) -> str:
        listing: dict[str, Any] = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": keys}
        return self(
            "LabelEncoder", value, domain="ai.onnx.ml", values_int64s=codes, default_int64=default, **listing
        )

    def loop(
        self,
        n_rounds: int | str,
        state: Sequence[tuple[str, onnx.TypeProto]],
        step: Callable[["Graph", str, list[str]], Sequence[str]],
    ) -> list[str]:
        """Repeat `step`, from the loop's own graph, the round and the state to the next state."""
        body, names = Graph(self._names), self._names
        round_, going = tensor(next(names), np.int64, []), tensor(next(names), np.bool_, [])
        before = [helper.make_value_info(next(names), type_) for _, type_ in state]
        results = step(body, round_.name, [each.name for each in before])
        after = [helper.make_value_info(name, type_) for name, (_, type_) in zip(results, state, strict=True)]
        still_going = tensor(body("Identity", going.name), np.bool_, [])
        self.constants += body.constants
        proto = helper.make_graph(body.nodes, next(names), [round_, going, *before], [still_going, *after])
        operands = [n_rounds, True, *(name for name, _ in state)]
        return self._add("Loop", operands, [next(names) for _ in state], {"body": proto})

    def model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        return helper.make_model(
            helper.make_graph(self.nodes, "disttree", inputs, outputs, self.constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            producer_name="disttree",
        )
