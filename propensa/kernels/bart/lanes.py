"""Vector operations on 64 rows at once, for numba. A set of rows is the bits of a uint64.

numba's vectoriser cannot turn bits into lane masks, so these few operations are spelt out as LLVM vectors,
which LLVM lowers to whatever the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model
from numpy.typing import NDArray

WIDTH = 64
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # its stubs do not know that callers leave out the first argument


class _Lanes(types.Type):
    """64 float32 values, held in registers."""


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def padded(rows: int, dtype: type, columns: int = 1) -> NDArray[Any]:
    """Zeros, columns x rows rounded up to whole words. Starting on a cache line halves the cost of a load."""
    size = columns * -(-rows // WIDTH) * WIDTH * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(columns, -1)


def _address(context: Any, builder: Any, kind: Any, array: Any, word: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [word])


def _pick(builder: Any, vector: Any, positions: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(positions))(list(positions)))


def _repeat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INDEX(0))
    return _pick(builder, one, [0] * WIDTH)


def _mask(context: Any, builder: Any, rows: Any) -> Any:
    """AVX-512 takes bits as masks. Other processors blend by a lane's sign, so each bit is shifted there."""
    if "+avx512f" in context.codegen().magic_tuple()[2]:
        return builder.bitcast(rows, ir.VectorType(ir.IntType(1), WIDTH))
    words = ir.VectorType(_INDEX, WIDTH)
    halves = _pick(builder, builder.bitcast(rows, ir.VectorType(_INDEX, 2)), [lane // 32 for lane in range(WIDTH)])
    return builder.icmp_signed("<", builder.shl(halves, words([31 - lane % 32 for lane in range(WIDTH)])), words(None))


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """The value in every lane."""
    return _lanes(types.float32), lambda context, builder, signature, args: _repeat(builder, args[0])


@intrinsic
def load(_: Any, array: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=4)

    return _lanes(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, word: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.int64, _lanes), emit


@intrinsic
def square(_: Any, values: Any) -> Any:
    return _lanes(_lanes), lambda context, builder, signature, args: builder.fmul(args[0], args[0])


@intrinsic
def add_where(_: Any, rows: Any, values: Any, addend: Any) -> Any:
    """values + addend in the lanes whose bit is set, values in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_mask(context, builder, args[0]), builder.fadd(args[1], args[2]), args[1])

    return _lanes(types.uint64, _lanes, _lanes), emit


@intrinsic
def where(_: Any, rows: Any, chosen: Any, others: Any) -> Any:
    """`chosen` in the lanes whose bit is set, `others` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_mask(context, builder, args[0]), args[1], args[2])

    return _lanes(types.uint64, _lanes, _lanes), emit


@intrinsic
def add(_: Any, values: Any, addend: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, in the same order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            low, high = _pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half))
            vector = builder.fadd(low, high)
        return builder.fpext(builder.extract_element(vector, _INDEX(0)), ir.DoubleType())

    return types.float64(_lanes), emit


@intrinsic
def at_most(_: Any, bins: Any, word: Any, cut: Any) -> Any:
    """The rows of this word whose bin is at most `cut`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, bins, *args[:2]), align=1)
        return builder.bitcast(builder.icmp_unsigned("<=", values, _repeat(builder, args[2])), ir.IntType(64))

    return types.uint64(bins, types.int64, types.uint8), emit


@intrinsic
def count(_: Any, rows: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])
