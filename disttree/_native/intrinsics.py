"""The few instructions that kernels need and numba cannot spell. LLVM fits them to each processor.

Positions count through an array's flat, contiguous items. NUMBA_BOUNDSCHECK=1 checks them too, except
in `prefetch`, for which any address is harmless.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic

LANES = 4
TILE = 8
STREAM_AHEAD = 4096  # how many bytes ahead to prefetch, in a sweep whose steps are uneven

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, to: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), to.as_pointer())


def _checked_pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, to: Any) -> Any:
    if config.BOUNDSCHECK:
        n_items = _INT64(context.get_abi_sizeof(to) * 8 // array_type.dtype.bitwidth)
        size = context.make_array(array_type)(context, builder, array).nitems
        is_past = builder.icmp_signed(">", at, builder.sub(size, n_items))
        with builder.if_then(builder.or_(builder.icmp_signed("<", at, _INT64(0)), is_past), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return _pointer(context, builder, array_type, array, at, to)


def _vector(builder: Any, words: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_INT64, len(words)), None)
    for lane, word in enumerate(words):
        vector = builder.insert_element(vector, word, _INT32(lane))
    return vector


@intrinsic  # type: ignore[untyped-decorator]
def add_vector(_: Any, target: Any, at: Any, terms: Any) -> Any:
    """target.flat[at : at + len(terms)] += terms, for a tuple of int64s."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _vector(builder, [builder.extract_value(arguments[2], lane) for lane in range(len(terms))])
        pointer = _checked_pointer(context, builder, target, arguments[0], arguments[1], vector.type)
        builder.store(builder.add(builder.load(pointer, align=8), vector), pointer, align=8)

    return types.void(target, at, types.UniTuple(types.int64, len(terms))), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_vector(_: Any, target: Any, at: Any, terms: Any) -> Any:
    """target.flat[at : at + len(terms)] = terms, for a tuple of int64s."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _vector(builder, [builder.extract_value(arguments[2], lane) for lane in range(len(terms))])
        builder.store(
            vector,
            _checked_pointer(context, builder, target, arguments[0], arguments[1], vector.type),
            align=8,
        )

    return types.void(target, at, types.UniTuple(types.int64, len(terms))), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_vector(_: Any, source: Any, at: Any, like: Any) -> Any:
    """source.flat[at : at + len(like)], as a tuple of int64s."""
    result = types.UniTuple(types.int64, len(like))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_INT64, len(like))
        vector = builder.load(
            _checked_pointer(context, builder, source, arguments[0], arguments[1], kind), align=8
        )
        words = [builder.extract_element(vector, _INT32(lane)) for lane in range(len(like))]
        return context.make_tuple(builder, result, words)

    return result(source, at, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def bit_fields(_: Any, words: Any, shifts: Any, masks: Any) -> Any:
    """(words >> shifts) & masks, for tuples of int64s."""
    result = types.UniTuple(types.int64, len(words))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = range(len(words))
        own, by, kept = (
            _vector(builder, [builder.extract_value(each, at) for at in lanes]) for each in arguments
        )
        fields = builder.and_(builder.ashr(own, by), kept)
        return context.make_tuple(
            builder, result, [builder.extract_element(fields, _INT32(at)) for at in lanes]
        )

    return result(result, result, result), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_word(_: Any, source: Any, at: Any) -> Any:
    """The four bytes from source.flat[at] on, as a uint32 whose lowest byte is the first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = builder.load(
            _checked_pointer(context, builder, source, arguments[0], arguments[1], _INT32), align=1
        )
        return word if sys.byteorder == "little" else builder.bswap(word)

    return types.uint32(source, at), generate


@intrinsic  # type: ignore[untyped-decorator]
def array_at(_: Any, address: Any, length: Any, like: Any) -> Any:
    """The contiguous vector at an address, with the type of `like`. The caller must keep it alive.

    So one call can take any number of columns, and threads need not queue for the GIL between them.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(like)(context, builder)
        size = _INT64(like.dtype.bitwidth // 8)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return like(types.int64, types.int64, like), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading array.flat[at] into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _pointer(context, builder, array, arguments[0], arguments[1], _BYTE)
        declared = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        declaration = builder.module.declare_intrinsic("llvm.prefetch", [address.type], declared)
        builder.call(declaration, [address, _INT32(0), _INT32(3), _INT32(1)])  # to read, keep, as data

    return types.void(array, at), generate


@intrinsic  # type: ignore[untyped-decorator]
def transpose_tile(_: Any, source: Any, at: Any, step: Any, target: Any, to: Any, target_step: Any) -> Any:
    """Copy TILE by TILE bytes, transposed. A step is the length of that matrix's rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def rows(kind: Any, array: Any, first: Any, length: Any) -> list[Any]:
            starts = [builder.add(first, builder.mul(length, _INT64(row))) for row in range(TILE)]
            return [_checked_pointer(context, builder, kind, array, start, _INT64) for start in starts]

        words = _vector(builder, [builder.load(row, align=1) for row in rows(source, *arguments[:3])])
        tile = builder.bitcast(words, ir.VectorType(_BYTE, TILE * TILE))
        order = [row * TILE + column for column in range(TILE) for row in range(TILE)]
        turned = builder.shuffle_vector(tile, tile, ir.Constant(ir.VectorType(_INT32, len(order)), order))
        words = builder.bitcast(turned, words.type)
        for lane, row in enumerate(rows(target, *arguments[3:])):
            builder.store(builder.extract_element(words, _INT32(lane)), row, align=1)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), generate
