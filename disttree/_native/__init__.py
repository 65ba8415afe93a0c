"""How kernels are compiled and cached, their arrays, and the sizes that cut work up."""

from disttree._native.arrays import (
    Array,
    Bools,
    Floats,
    Int32s,
    Int64s,
    Ints,
    Numbers,
    Objects,
    UInt8s,
    UInt32s,
    UInt64s,
)
from disttree._native.buffers import filled, rows_where, scratch, taken
from disttree._native.jit import inlined, inner, kernel
