"""A cache line of integers as one value in compiled CPU code, and the popcount of one word.

Left to itself LLVM vectorises only long loops, and a slide's bitmap is a few lines wide. These
become single instructions where the CPU has AVX-512, and short runs of narrower ones elsewhere.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .bitmap import LINE, WORD
from .jit import helper

LINE_ITEMS = 16  # 32-bit integers in a line.


class LineType(types.Type):
    def __init__(self, bits: int) -> None:
        super().__init__(f"Line{bits}")
        self.bits = bits

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), LINE * WORD // self.bits)


_WORDS, _ITEMS = LineType(64), LineType(32)
_ZEROS = _WORDS.vector(None)
register_model(LineType)(lambda manager, line: models.PrimitiveModel(manager, line, line.vector))


def _emit(signature: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic's result, given a function from LLVM's builder and the arguments to a value."""
    return signature, lambda context, builder, _, arguments: build(builder, *arguments)


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    function = ir.FunctionType(returns, [each.type for each in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function, name), values)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = LineType(array_type.dtype.bitwidth).vector
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    """The 64 bytes that start at a flat index of a contiguous array."""
    line = LineType(array.dtype.bitwidth)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1, typ=line.vector)

    return line(array, types.int64), build


def _store(_: Any, array: Any, index: Any, line: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.int64, line), build


def _prefetch_at(_: Any, address: Any) -> Any:
    """Start to bring an address into the cache. It need not be a valid one."""

    def build(builder: Any, address: Any) -> Any:
        pointer = builder.inttoptr(address, cgutils.voidptr_t)
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, to_read, to_keep, as_data)

    return _emit(types.void(types.intp), build)


def _zeros(_: Any) -> Any:
    return _emit(_WORDS(), lambda builder: _ZEROS)


def _ones(_: Any) -> Any:
    return _emit(_WORDS(), lambda builder: builder.not_(_ZEROS))


def _repeated(_: Any, item: Any) -> Any:
    """A line with one 32-bit integer in every place."""

    def build(builder: Any, value: Any) -> Any:
        blank = _ITEMS.vector(None)
        return builder.shuffle_vector(
            builder.insert_element(blank, value, value.type(0)), blank, blank
        )

    return _emit(_ITEMS(types.int32), build)


def _popcounts(_: Any, line: Any) -> Any:
    name = "llvm.ctpop.v8i64"
    return _emit(_WORDS(line), lambda builder, x: _call(builder, name, x.type, x))


def _total(_: Any, line: Any) -> Any:
    name = "llvm.vector.reduce.add.v8i64"
    return _emit(types.int64(line), lambda builder, x: _call(builder, name, x.type.element, x))


def _nonzero(_: Any, line: Any) -> Any:
    """A bit for each place that is not zero."""

    def build(builder: Any, places: Any) -> Any:
        mask = builder.icmp_unsigned("!=", places, line.vector(None))
        return builder.zext(builder.bitcast(mask, ir.IntType(line.vector.count)), ir.IntType(WORD))

    return _emit(types.uint64(line), build)


def _chosen(_: Any, line: Any, bits: Any) -> Any:
    """The line with zero in each place whose bit, among the lowest eight, is clear."""

    def build(builder: Any, words: Any, word: Any) -> Any:
        mask = builder.trunc(word, ir.IntType(LINE))
        return builder.select(
            builder.bitcast(mask, ir.VectorType(ir.IntType(1), LINE)), words, _ZEROS
        )

    return _emit(_WORDS(line, types.uint64), build)


def _by_place(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, left, right: _emit(left(left, left), build))


def _picking(test: str) -> Any:
    return _by_place(lambda builder, x, y: builder.select(builder.icmp_unsigned(test, x, y), x, y))


def _define(operation: Any, instruction: str) -> None:
    apply = _by_place(lambda builder, x, y: getattr(builder, instruction)(x, y))
    overload(operation)(
        lambda x, y: (lambda x, y: apply(x, y)) if isinstance(x, LineType) else None
    )


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
prefetch_at: Any = intrinsic(_prefetch_at)
zeros: Any = intrinsic(_zeros)
ones: Any = intrinsic(_ones)
repeated: Any = intrinsic(_repeated)
popcounts: Any = intrinsic(_popcounts)
total: Any = intrinsic(_total)
nonzero: Any = intrinsic(_nonzero)
chosen: Any = intrinsic(_chosen)
higher, lower = _picking(">"), _picking("<")
_define(operator.and_, "and_")
_define(operator.add, "add")
_define(operator.sub, "sub")


@helper
def prefetch(array: Any, index: int) -> None:
    """The same for a place of a contiguous array."""
    prefetch_at(np.intp(array.ctypes.data) + np.intp(index) * array.itemsize)


def popcount(word: np.uint64) -> int:
    """How many bits are set. One instruction in compiled code, on either device."""
    return int(word).bit_count()


@helper
def lowest_bit(word: np.uint64) -> int:
    """The place of the lowest bit that is set."""
    return popcount(~word & (word - np.uint64(1)))


_ctpop: Any = intrinsic(lambda _, x: _emit(types.int64(types.uint64), ir.IRBuilder.ctpop))
overload(popcount)(lambda word: lambda word: _ctpop(word))
