"""A list's arrays as Python's tuples.

They hold only text and numbers, so they can be part of no cycle. They are therefore hidden from the
garbage collector, whose passes over them would take longer than making them.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.cpu.cpython import (
    POINTER,
    Address,
    elements_of,
    fill_tuple,
    hold,
    list_set,
    made,
    new_float,
    new_int,
    new_untracked,
    object_kernel,
    type_of,
    word_at,
)
from ...gpu_kernels.jit import helper


class TupleSource(NamedTuple):
    """The caller keeps these objects alive."""

    itemset_type: Address
    names: Address
    """A tuple."""
    codes: Int32s
    total: float


@object_kernel
def fill(
    run: Address, source: TupleSource, starts: Int64s, ends: Int64s, counts: Int64s | Floats
) -> None:
    """Put an itemset in each place of a list. Neighbours with one count share its objects."""
    count = support = 0
    for each in range(len(counts)):
        if each and counts[each] == counts[each - 1]:
            hold(count)
            hold(support)
        else:
            count = made(_new_number(counts[each]))
            support = made(new_float(counts[each] / source.total))
        items = _new_items(source, starts[each], ends[each])
        itemset = made(new_untracked(source.itemset_type, 3))
        fill_tuple(itemset, 0, items)
        fill_tuple(itemset, 1, count)
        fill_tuple(itemset, 2, support)
        list_set(run, each, itemset)


@helper
def _new_items(source: TupleSource, start: int, end: int) -> Address:
    names, known = elements_of(source.names, False)
    if start < 0 or start >= end or end > len(source.codes):
        raise IndexError("an itemset's codes are missing")
    items = made(new_untracked(type_of(source.names), end - start))
    for place in range(start, end):
        code = np.uint32(source.codes[np.uint64(place)])
        if code >= known:
            raise IndexError("an item's code has no name")
        name = word_at(names + POINTER * code)
        hold(name)
        fill_tuple(items, place - start, name)
    return items


@helper
def _new_number(number: Any) -> Address:
    return new_float(number) if isinstance(number, float) else new_int(number)
