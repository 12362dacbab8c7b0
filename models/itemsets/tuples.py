"""A list's arrays as Python's tuples.

They hold only text and numbers, so they can be part of no cycle. They are therefore hidden from the
garbage collector, whose passes over them would take longer than making them.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.cpu.cpython import (
    Address,
    hold,
    list_get,
    list_set,
    made,
    new_float,
    new_instance,
    new_int,
    new_tuple,
    object_kernel,
    sequence_set,
    tuple_get,
    tuple_set,
    type_of,
    untrack,
)
from ...gpu_kernels.jit import helper
from ..data.arrays import padded


class ItemTuples:
    """The items of each itemset that has been read, at the place where its codes start."""

    def __init__(self) -> None:
        self._tuples = np.empty(0, object)

    def __len__(self) -> int:
        return len(self._tuples)

    def reaching(self, codes: int) -> Any:
        """An array with a place for each code. What a thread adds to an outgrown one is lost."""
        if len(tuples := self._tuples) < codes:
            self._tuples = tuples = padded(tuples, codes + codes // 2, None)
        return tuples


class TupleSource(NamedTuple):
    """The caller keeps these objects alive."""

    itemset_type: Address
    names: Address
    """A tuple."""
    kept: Address
    """An array of `ItemTuples`, or zero."""
    codes: Int32s
    total: float


@object_kernel
def fill(
    run: Address, source: TupleSource, starts: Int64s, ends: Int64s, counts: Int64s | Floats
) -> None:
    """Put an itemset in each place of a list, which so far has its items or None.

    Neighbours with one count share its objects.
    """
    count = support = 0
    for each in range(len(counts)):
        if each and counts[each] == counts[each - 1]:
            hold(count)
            hold(support)
        else:
            count = made(_new_number(counts[each]))
            support = made(new_float(counts[each] / source.total))
        items = list_get(run, each)
        if type_of(items) == type_of(source.names):
            hold(items)
        else:
            items = _new_items(source, starts[each], ends[each])
        itemset = made(new_instance(source.itemset_type, 3))
        untrack(itemset)
        tuple_set(itemset, 0, items)
        tuple_set(itemset, 1, count)
        tuple_set(itemset, 2, support)
        list_set(run, each, itemset)


@helper
def _new_items(source: TupleSource, start: int, end: int) -> Address:
    items = made(new_tuple(end - start))
    untrack(items)
    for place in range(start, end):
        name = tuple_get(source.names, source.codes[np.uint64(place)])
        if not name:
            raise IndexError("an item's code has no name")
        hold(name)
        tuple_set(items, place - start, name)
    if source.kept:
        sequence_set(source.kept, start, items)
    return items


@helper
def _new_number(number: Any) -> Address:
    return new_float(number) if isinstance(number, float) else new_int(number)
