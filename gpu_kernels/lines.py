"""A line of eight words as one value in compiled CPU code, and the popcount of one word.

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

from .bitmap import LINE

_INTEGER = ir.IntType(64)
_VECTOR = ir.VectorType(_INTEGER, LINE)
_MASK = ir.VectorType(ir.IntType(1), LINE)
_ZEROS = _VECTOR(None)


class LineType(types.Type):
    def __init__(self) -> None:
        super().__init__("Line")


_LINE = LineType()
register_model(LineType)(lambda manager, line: models.PrimitiveModel(manager, line, _VECTOR))


def _emit(signature: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic's result, given a function from LLVM's builder and the arguments to a value."""
    return signature, lambda context, builder, _, arguments: build(builder, *arguments)


def _call(builder: Any, name: str, returns: Any, value: Any) -> Any:
    function = ir.FunctionType(returns, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, function, name), [value])


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    """The 64 bytes that start at a flat index of a contiguous array."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4, typ=_VECTOR)

    return _LINE(array, types.int64), build


def _store(_: Any, array: Any, index: Any, line: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.int64, line), build


def _zeros(_: Any) -> Any:
    return _emit(_LINE(), lambda builder: _ZEROS)


def _popcounts(_: Any, line: Any) -> Any:
    return _emit(_LINE(line), lambda builder, x: _call(builder, "llvm.ctpop.v8i64", _VECTOR, x))


def _total(_: Any, line: Any) -> Any:
    name = "llvm.vector.reduce.add.v8i64"
    return _emit(types.int64(line), lambda builder, x: _call(builder, name, _INTEGER, x))


def _occupied(_: Any, line: Any) -> Any:
    """Whether any bit is set."""

    def build(builder: Any, words: Any) -> Any:
        mask = builder.bitcast(builder.icmp_unsigned("!=", words, _ZEROS), ir.IntType(LINE))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return _emit(types.boolean(line), build)


def _chosen(_: Any, line: Any, bits: Any) -> Any:
    """The line with zero in each place whose bit, among the lowest eight, is clear."""

    def build(builder: Any, words: Any, word: Any) -> Any:
        mask = builder.bitcast(builder.trunc(word, ir.IntType(LINE)), _MASK)
        return builder.select(mask, words, _ZEROS)

    return _emit(_LINE(line, types.uint64), build)


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
zeros: Any = intrinsic(_zeros)
popcounts: Any = intrinsic(_popcounts)
total: Any = intrinsic(_total)
occupied: Any = intrinsic(_occupied)
chosen: Any = intrinsic(_chosen)


def _define(operation: Any, instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return _emit(_LINE(left, right), lambda builder, x, y: getattr(builder, instruction)(x, y))

    apply: Any = intrinsic(typed)
    overload(operation)(lambda x, y: (lambda x, y: apply(x, y)) if x == y == _LINE else None)


_define(operator.and_, "and_")
_define(operator.add, "add")
_define(operator.sub, "sub")


def popcount(word: np.uint64) -> int:
    """How many bits are set. One instruction in compiled code, on either device."""
    return int(word).bit_count()


_ctpop: Any = intrinsic(lambda _, x: _emit(types.int64(types.uint64), ir.IRBuilder.ctpop))
overload(popcount)(lambda word: lambda word: _ctpop(word))
