"""Ragged arrays: run `r` of a flat array is its places from `offsets[r]` up to `offsets[r + 1]`."""

from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s


def offsets_of(lengths: Any) -> Int64s:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = lengths
    return np.cumsum(offsets, out=offsets)


def gathered(starts: Int64s, lengths: Int64s) -> tuple[Int64s, Int64s]:
    """The offsets of some runs when they are put end to end, and the places that they come from.

    >>> gathered(np.array([7, 2]), np.array([2, 3]))
    (array([0, 2, 5]), array([7, 8, 2, 3, 4]))
    """
    offsets = offsets_of(lengths)
    return offsets, (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def owners_of(offsets: Int64s) -> Int64s:
    """The run of every place."""
    return np.arange(len(offsets) - 1).repeat(np.diff(offsets))


def owners_at(offsets: Int64s, places: Int64s) -> Int64s:
    """The run of each of a few places."""
    return offsets.searchsorted(places, "right") - 1


def any_in_runs(offsets: Int64s, marked: Bools) -> Bools:
    found = np.zeros(len(offsets) - 1, np.bool_)
    found[owners_at(offsets, np.flatnonzero(marked))] = True
    return found


def cut_after(offsets: Int64s, marked: Bools) -> Int64s:
    """The offsets of the runs that are not empty, if each also ends after every marked place."""
    is_bound = np.append(True, marked)
    is_bound[offsets] = True
    return np.flatnonzero(is_bound)


def emptied(offsets: Int64s, items: Int32s, chosen: Bools) -> tuple[Int64s, Int32s]:
    """The offsets and items of the same runs, with none left in the chosen ones."""
    lengths = np.diff(offsets)
    return offsets_of(lengths * ~chosen), items[np.repeat(~chosen, lengths)]
