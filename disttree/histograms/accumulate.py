"""The kernels that add rows to histograms.

Only `out` changes, and only by integer addition, so the order of rows and shards cannot matter. Indices
are unsigned, which spares numba's test for a negative index in the innermost loops.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from disttree.buffers import scratch
from disttree.jit import Array, kernel

LANES = 4
"""Terms are padded to a multiple of this many int64s, and added a vector at a time."""

NO_LABELS = np.empty(0, np.int32)
LOOK_AHEAD = 16


@intrinsic  # type: ignore[untyped-decorator]
def _add_lanes(_: Any, target: Any, at: Any, source: Any, source_at: Any) -> Any:
    """target.flat[at : at + LANES] += source.flat[source_at : source_at + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(64), LANES)
        pointers = []
        for position in (0, 2):
            data = context.make_array(signature.args[position])(context, builder, arguments[position]).data
            pointers.append(
                builder.bitcast(builder.gep(data, [arguments[position + 1]]), vector.as_pointer())
            )
        total = builder.add(*(builder.load(pointer, align=8) for pointer in pointers))
        builder.store(total, pointers[0], align=8)

    return types.void(target, at, source, source_at), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_pair(_: Any, target: Any, at: Any, first: Any, second: Any) -> Any:
    """target.flat[at : at + 2] += (first, second)"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.Constant(ir.VectorType(ir.IntType(64), 2), None)
        for lane in range(2):
            pair = builder.insert_element(pair, arguments[2 + lane], ir.IntType(32)(lane))
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), pair.type.as_pointer())
        builder.store(builder.add(builder.load(pointer, align=8), pair), pointer, align=8)

    return types.void(target, at, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading array.flat[at] into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        int32 = ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        declaration = builder.module.declare_intrinsic("llvm.prefetch", [address.type], declared)
        builder.call(declaration, [address, int32(0), int32(3), int32(1)])  # to read, keep, as data

    return types.void(array, at), generate


def group_rows(
    nodes: Array, slot_of_node: Array, labels: Array, n_slots: int, n_groups: int
) -> tuple[Array, Array]:
    """Sort the rows of counted nodes by cell, so that one cell's bins stay in cache while it is filled.

    A cell is slot * n_groups + label. `labels` is read only if n_groups > 1, and a node that is not
    counted has the slot n_slots. Returns the rows and their cells.
    """
    work, out = scratch((2, len(nodes)), np.uint32), scratch((2, len(nodes)), np.uint32)
    n_kept = _group(nodes, slot_of_node, labels, n_slots, n_groups, work, out)
    return out[0, :n_kept], out[1, :n_kept]


@kernel
def _group(
    nodes: Array, slot_of_node: Array, labels: Array, n_slots: int, n_groups: int, work: Array, out: Array
) -> int:
    cell_of_row, kept, rows, cells, n_kept = work[0], work[1], out[0], out[1], 0
    for row in range(len(nodes)):  # no branch: whether a row is counted is a coin toss
        slot = slot_of_node[np.uint32(nodes[row])]
        cell_of_row[n_kept] = slot * n_groups + (labels[row] if n_groups > 1 else 0)
        kept[n_kept] = row
        n_kept += slot < n_slots
    position = np.zeros(n_slots * n_groups + 1, np.uint32)
    for index in range(n_kept):
        position[cell_of_row[index] + np.uint32(1)] += 1
    for cell in range(n_slots * n_groups):
        position[cell + 1] += position[cell]
    for index in range(n_kept):
        cell = cell_of_row[index]
        rows[position[cell]] = kept[index]
        cells[position[cell]] = cell
        position[cell] += 1
    return n_kept


@kernel
def add_counts(codes: Array, first: int, starts: Array, rows: Array, cells: Array, out: Array) -> None:
    """Count each row in its bin of each of the `len(starts)` features from column `first` on.

    Shapes: codes (n_rows, n_columns), rows and cells alike, out (n_cells, n_bins).
    """
    n_features, column = np.uint64(len(starts)), np.uint64(first)
    for index in range(len(rows)):
        ahead = np.uint64(rows[min(index + LOOK_AHEAD, len(rows) - 1)]) * np.uint64(codes.shape[1]) + column
        prefetch(codes, ahead)
        prefetch(codes, ahead + n_features - np.uint64(1))
        row, cell = rows[index], cells[index]
        for feature in range(n_features):
            out[cell, starts[feature] + codes[row, column + feature]] += 1


@kernel
def add_terms(
    codes: Array, first: int, starts: Array, rows: Array, cells: Array, terms: Array, out: Array
) -> None:
    """Like `add_counts`, but add `terms[i]`. Shapes: terms (rows, width), out (n_cells, n_bins, width)."""
    n_features, n_bins, width = np.uint64(len(starts)), np.uint64(out.shape[1]), np.uint64(out.shape[2])
    column = np.uint64(first)
    for index in range(len(rows)):
        ahead = np.uint64(rows[min(index + LOOK_AHEAD, len(rows) - 1)]) * np.uint64(codes.shape[1]) + column
        prefetch(codes, ahead)
        prefetch(codes, ahead + n_features - np.uint64(1))
        row, first_bin = rows[index], cells[index] * n_bins
        for vector in range(width // np.uint64(LANES)):
            lane = vector * np.uint64(LANES)
            source = np.uint64(index) * width + lane
            for feature in range(n_features):
                own_bin = first_bin + starts[feature] + codes[row, column + feature]
                _add_lanes(out, own_bin * width + lane, terms, source)


@kernel
def add_by_node(nodes: Array, terms: Array, out: Array) -> None:
    for row in range(len(nodes)):
        for place in range(terms.shape[1]):
            out[nodes[row], place] += terms[row, place]


@kernel
def widen_ranges(nodes: Array, slot_of_node: Array, target: Array, low: Array, high: Array) -> None:
    """Extend each slot's range to hold the targets of its rows."""
    for row in range(len(nodes)):
        slot = np.uint32(slot_of_node[np.uint32(nodes[row])])
        low[slot] = min(low[slot], target[row])
        high[slot] = max(high[slot], target[row])
