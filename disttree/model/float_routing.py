"""Route plain numbers by comparing them in place. Coding them first would cost more than the routing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from disttree._native import Array, Int32s, Int64s, Numbers, kernel
from disttree.columns import Kind, ordering_of
from disttree.model.model import Model
from disttree.model.routing import missing_children
from disttree.model.schema import Feature

WHOLE_FLOATS = 2**53
"""Below this, an integer and its nearest float are on the same side of a threshold."""

_BLOCK = 256  # rows that go down together; their values stay in the first cache
_STEP = np.dtype(
    [("threshold", np.float64), ("column", np.uint32), ("is_split", np.uint32), ("child", np.uint32, 4)]
)


def float_floors(thresholds: Array) -> Array:
    """The last float64 at or below each exact number, which makes the same test of any float."""
    ordering = ordering_of(pa.float64())
    return ordering.exact(ordering.floor(thresholds).values).astype(np.float64)


@dataclass(frozen=True)
class FloatRouter:
    names: list[str]
    steps: NDArray[np.void]  # a _STEP a node: the child of a low, a high and a missing value, or itself
    float_type: pa.DataType  # what a batch's columns are read as

    @staticmethod
    def of(model: Model, tested: Mapping[int, Feature], schema: pa.Schema) -> "FloatRouter | None":
        """None unless every test is a threshold that floats can decide."""
        stored = [schema.field(feature.name).type for feature in tested.values()]
        cuts_numbers = all(each.kind is Kind.NUMBER and not each.is_categorical for each in tested.values())
        are_plain = all(pa.types.is_floating(each) or pa.types.is_integer(each) for each in stored)
        if not (tested and cuts_numbers and are_plain):
            return None
        tree, nodes = model.tree, np.arange(len(model.tree))
        splits, missing = ~tree.is_leaf, missing_children(tree.branching)
        steps = np.zeros(len(tree), _STEP)
        steps["threshold"][splits] = float_floors(tree.threshold[splits])
        sizes = np.abs(steps["threshold"])
        if any(map(pa.types.is_integer, stored)) and np.any((sizes >= WHOLE_FLOATS) & (sizes < np.inf)):
            return None
        steps["column"] = np.searchsorted(list(tested), tree.branching.feature)
        steps["is_split"] = splits
        steps["child"][:, 0] = np.where(splits, tree.branching.first_child, nodes)
        steps["child"][:, 1] = steps["child"][:, 0] + splits
        steps["child"][:, 2] = np.where(missing >= 0, missing, nodes)
        float_type = pa.float32() if set(stored) == {pa.float32()} else pa.float64()
        return FloatRouter([feature.name for feature in tested.values()], steps, float_type)

    def views(self, batch: pa.RecordBatch) -> dict[str, Array]:
        """The tested columns as floats, with NaN for null. Those that already are, are not copied."""
        columns = {name: batch.column(name) for name in self.names}
        return {name: _floats(column, self.float_type) for name, column in columns.items()}

    def __call__(self, columns: Mapping[str, Any]) -> Array | None:
        """Where each row ends. None unless the columns are NumPy floats, all laid out alike."""
        views = [columns[name] for name in self.names]
        if any(type(view) is not np.ndarray for view in views):
            return None
        (dtype, shape, strides), *others = {(view.dtype, view.shape, view.strides) for view in views}
        if others or dtype not in (np.float32, np.float64):
            return None
        addresses = np.array([view.ctypes.data for view in views], np.int64)
        ends = np.empty(shape, np.int32)
        _walk(self.steps, addresses, strides[0], np.empty(0, dtype), ends)
        return ends


def _floats(column: pa.Array, float_type: pa.DataType) -> Array:
    floats = column if column.type == float_type else column.cast(float_type, safe=False)
    return np.asarray(floats.to_numpy(zero_copy_only=False))


@intrinsic  # type: ignore[untyped-decorator]
def _load(_: Any, like: Any, address: Any) -> Any:
    """The value at an address, of the type that the array `like` holds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_data_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(arguments[1], pointer), align=1)

    return like.dtype(like, types.int64), generate


@kernel
def _walk(steps: NDArray[np.void], addresses: Int64s, stride: int, like: Numbers, ends: Int32s) -> None:
    """Write to `ends` the node where each row stops.

    Shapes: steps (n_nodes,), addresses (n_tested,), ends (n_rows,). Assumes that each address starts a live
    column of n_rows values of the dtype of `like`, `stride` bytes apart.
    A block of rows goes down a level at a time. The loop has no branch to mispredict, and one row's loads do
    not wait for another's.
    """
    moving = np.empty(_BLOCK, np.uint64)
    for start in range(0, len(ends), _BLOCK):
        n_moving = min(_BLOCK, len(ends) - start)
        for slot in range(n_moving):
            moving[slot], ends[start + slot] = start + slot, 0
        while n_moving:
            n_left = np.uint64(0)
            for slot in range(n_moving):
                row = moving[slot]
                node = np.uint32(ends[row])
                step = steps[node]
                value = _load(like, addresses[step.column] + np.int64(row) * stride)
                child = step.child[np.uint32((value > step.threshold) + 2 * (value != value))]
                ends[row], moving[n_left] = child, row
                n_left += np.uint64(steps[child].is_split & (child != node))
            n_moving = int(np.int64(n_left))
