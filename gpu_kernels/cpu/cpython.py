"""Python's own objects in compiled code, through the interpreter's public interface.

Users give lists and read tuples, and going through those in Python takes longer than the mining.
An object is its `id`, and zero is none. The usual rules of reference counting apply.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..cache import guard_cache
from ..jit import Function, helper

Address = int
EQUAL = 2  # Py_EQ.
POINTER = np.dtype(np.intp).itemsize
# Every object's header ends with its type. A list's or a tuple's length and elements come next.
_TYPE, _LENGTH, _ELEMENTS = (object.__basicsize__ + POINTER * place for place in (-1, 0, 1))


def object_kernel(function: Function) -> Function:
    """As `kernel`, but it keeps the GIL and checks bounds."""
    compiled = numba.njit(cache=True, boundscheck=True, error_model="numpy")(function)
    return cast(Function, guard_cache(compiled))


def _imported(name: str, returns: Any, *takes: Any) -> Callable[..., int]:
    return cast(Callable[..., int], types.ExternalFunction(name, returns(*takes)))


_OBJECT = _NUMBER = types.intp

release = _imported("Py_DecRef", types.void, _OBJECT)
error_raised = _imported("PyErr_Occurred", _OBJECT)
clear_error = _imported("PyErr_Clear", types.void)

hash_of = _imported("PyObject_Hash", _NUMBER, _OBJECT)
length_of = _imported("PyObject_Size", _NUMBER, _OBJECT)
compare = _imported("PyObject_RichCompareBool", types.intc, _OBJECT, _OBJECT, types.intc)
int_value = _imported("PyLong_AsSsize_t", _NUMBER, _OBJECT)
utf8_of = _imported("PyUnicode_AsUTF8AndSize", types.intp, _OBJECT, types.uintp)

# These give a new reference.
new_int = _imported("PyLong_FromLongLong", _OBJECT, types.longlong)
new_float = _imported("PyFloat_FromDouble", _OBJECT, types.double)
new_untracked = _imported("_PyObject_GC_NewVar", _OBJECT, _OBJECT, _NUMBER)  # PyObject_GC_NewVar.
as_sequence = _imported("PySequence_Fast", _OBJECT, _OBJECT, types.intp)

# Setting an element takes over the caller's reference.
list_set = _imported("PyList_SetItem", types.intc, _OBJECT, _NUMBER, _OBJECT)
list_append = _imported("PyList_Append", types.intc, _OBJECT, _OBJECT)


def _word_at(_: Any, address: Any) -> Any:
    """The eight bytes at an aligned address."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        return builder.load(builder.inttoptr(arguments[0], word.as_pointer()), typ=word)

    return types.int64(types.intp), build


def _set_word(_: Any, address: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))

    return types.void(types.intp, types.int64), build


word_at: Any = intrinsic(_word_at)
set_word: Any = intrinsic(_set_word)


@helper
def hold(instance: Address) -> None:
    """`Py_INCREF` as the stable interface of 3.11 has it, which later versions still allow."""
    set_word(instance, word_at(instance) + 1)


@helper
def is_shared(instance: Address) -> bool:
    """Whether more than one reference leads to it."""
    return bool(word_at(instance) != 1)


@helper
def fill_tuple(new: Address, place: int, element: Address) -> None:
    """`PyTuple_SET_ITEM`."""
    set_word(new + _ELEMENTS + POINTER * place, element)


@helper
def type_of(instance: Address) -> Address:
    kind: Address = word_at(instance + _TYPE)
    return kind


@helper
def elements_of(sequence: Address, is_list: bool) -> tuple[Address, int]:
    """Where a list or a tuple has its elements, and how many: the `PySequence_Fast` macros."""
    first = word_at(sequence + _ELEMENTS) if is_list else sequence + _ELEMENTS
    return first, word_at(sequence + _LENGTH)


@helper
def made(new: Address) -> Address:
    """A new object, if there was room for it."""
    if not new:
        raise MemoryError
    return new
