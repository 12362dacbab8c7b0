"""FP-growth on rows of at most 128 items.

A node's children add a commoner item. Perfect extensions and duplicates are treated as in `levels`,
and maximal itemsets are found as in FPMax and GenMax. Work is in rows that are passed over.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.cpu.bitsets import (
    BITS,
    FIELD,
    Bitset,
    bit_at,
    full_if,
    has_any,
    lowest,
    members,
    read,
    write,
)
from ...gpu_kernels.jit import helper, kernel
from .fp_tree import merge, project
from .levels import ALL, MAXIMAL, Limits, Patterns

_PATTERN = np.dtype([("held", *FIELD), ("optional", *FIELD), ("count", "i8")])
_NODE = np.dtype(
    [
        ("held", *FIELD),
        ("optional", *FIELD),
        ("count", "i8"),  # Zero once it is not to be visited.
        ("tail", *FIELD),  # The items that may extend it, and then those that do.
        ("parent", "i8"),
        ("start", "i8"),  # Of its rows.
        ("end", "i8"),  # Of its rows, and then of its children's.
        ("focus", "i8"),  # The maximal itemsets that hold it are those from here on.
    ]
)
_ROOT = 1  # The first node stands in for its parent.
_GIVEN_UP = -1
_MOST_PATTERNS = 2**21
_SKIPPED_SHARE = 2**-12  # Of the budget that is left, the most that one skipped branch may claim.


class Allowance(NamedTuple):
    """What a search may take before it is given up."""

    work: float
    work_of_a_candidate: float
    patterns: float
    """For `maximal` the closed count, and a skipped branch counts as all that it could hold."""
    items: float


def fp_growth(
    rows: Any, size: int, codes: Int32s, common: Int32s, limits: Limits, allowance: Allowance
) -> tuple[Patterns | None, int, int]:
    """The patterns unless it gave up, its work, and how many candidates it had.

    The first `size` rows are an FP-tree of the items with these codes, and the rest is room.
    """
    items, codes = len(codes), np.concatenate((codes, common))
    nodes = np.empty(_ROOT + 1 + items**2, _NODE)
    held, tail = _bits(items, len(codes)), _bits(0, items)
    nodes[: _ROOT + 1] = held, (0, 0), limits.threshold, tail, 0, 0, size, 0
    found = np.empty(min(int(allowance.patterns), _MOST_PATTERNS, 2**items), _PATTERN)
    size, work, candidates = _search(rows, nodes, found, limits, allowance)
    if size == _GIVEN_UP:
        return None, work, candidates
    by_name = codes.argsort()
    return _as_patterns(found[:size], BITS - 1 - by_name, codes[by_name]), work, candidates


def _bits(first: int, end: int) -> tuple[int, int]:
    """The bitset of the items at these places, the commonest being the first."""
    high, low = divmod(2 ** (BITS - first) - 2 ** (BITS - end), 2**WORD)
    return low, high


@kernel
def _search(
    rows: Any, nodes: Any, found: Any, limits: Limits, allowance: Allowance
) -> tuple[int, int, int]:
    """Depth first, and the rarest child first. Gives the patterns found, work and candidates."""
    top, size, work, candidates = _ROOT, 0, 0, 0
    spare_work, work_of_a_candidate, patterns, items = allowance
    while top:
        node = nodes[np.uint64(top)]
        count, node.count = node.count, 0
        if count < limits.threshold:
            top -= 1
            continue
        parent = nodes[np.uint64(node.parent)]
        own, tail = read(node.held), read(node.tail) & read(parent.tail)
        claimed, longest = 1.0, members(own)
        if limits.kind == MAXIMAL:
            node.focus, subsumed = _focus(found, parent.focus, size, own, own | tail)
            work += (size - parent.focus) // 2
            below, whole = float(1 << min(members(tail), 62)), members(own | tail)
            if subsumed and below * whole <= _SKIPPED_SHARE * min(patterns, items):
                claimed, longest, tail = below, whole, full_if(False)
        patterns, items = patterns - claimed, items - claimed * longest
        children, passed = members(tail), _branch(rows, nodes, top, tail, limits)
        too_slow = work > spare_work + work_of_a_candidate * candidates
        if too_slow or passed == _GIVEN_UP or min(patterns, items) < 0 or size == len(found):
            return _GIVEN_UP, work, candidates
        if top > _ROOT and (
            limits.kind != MAXIMAL or (node.focus == size and not has_any(read(node.tail)))
        ):
            new, size = found[np.uint64(size)], size + 1
            write(new.held, own)
            write(new.optional, read(node.optional))
            new.count = count
        top, work, candidates = top + (children or -1), work + passed, candidates + children
    return size, work, candidates


@helper
def _branch(rows: Any, nodes: Any, top: int, tail: Bitset, limits: Limits) -> int:
    """Push a child for each item of the top node's tail. Gives the work."""
    node = nodes[np.uint64(top)]
    own, frequent = read(node.held), tail
    start, end, free, work = node.start, node.end, nodes[np.uint64(node.parent)].end, 0
    while has_any(tail):
        child, item = nodes[np.uint64(top + members(tail))], lowest(tail)
        work, end = work + end - start, merge(rows, start, end, tail)
        if free + end - start >= len(rows):
            return _GIVEN_UP
        child.end, count, closure, union = project(rows, start, end, item, free)
        frequent = frequent ^ item & full_if(count < limits.threshold)
        duplicate = has_any(closure & ~(own | tail)) & (limits.kind != ALL)
        perfect = closure & tail ^ item
        write(child.held, own | item | perfect)
        write(child.optional, read(node.optional) | perfect & full_if(limits.kind == ALL))
        write(child.tail, tail & union & ~closure)
        child.count, child.parent, child.start = 0 if duplicate else count, top, free
        free, tail = child.end if child.count >= limits.threshold else free, tail ^ item
    write(node.tail, frequent)
    node.end = free
    return work


@helper
def _focus(found: Any, first: int, end: int, own: Bitset, whole: Bitset) -> tuple[int, bool]:
    """Move the itemsets that hold `own` to the end. Gives their start, and if any holds `whole`."""
    subsumed = False
    for each in range(np.uint64(first), np.uint64(end)):
        one, other = found[each], found[np.uint64(first)]
        held = read(one.held)
        write(one.held, read(other.held))
        write(other.held, held)
        one.count, other.count = other.count, one.count
        first += has_any(own & ~held)
        subsumed |= not has_any(whole & ~held)
    return first, subsumed


@kernel
def _as_patterns(found: Any, bits: Int64s, codes: Int32s) -> Patterns:
    """Given the codes in rising order, and the bit of each."""
    offsets, counts = np.zeros(len(found) + 1, np.int64), np.empty(len(found), np.int64)
    multiplicities = np.empty(len(found))
    for each, pattern in enumerate(found):
        offsets[each + 1] = offsets[each] + members(read(pattern.held))
        counts[each] = pattern.count
        multiplicities[each] = 1 << min(members(read(pattern.optional)), 62)
    items, at, places = np.empty(offsets[-1] + 1, np.int32), 0, bits % WORD
    for pattern in found:
        if len(bits) <= WORD:  # All are in the high word, which then stays in a register.
            held, optional = np.int64(pattern.held[1]), np.int64(pattern.optional[1])
            for each, place in enumerate(places):
                items[np.uint64(at)] = codes[each] + (optional >> place & 1)
                at += held >> place & 1
        else:
            for each, bit in enumerate(bits):
                items[np.uint64(at)] = codes[each] + bit_at(pattern.optional, bit)
                at += bit_at(pattern.held, bit)
    return Patterns(offsets, items[:at], counts, np.zeros_like(counts), multiplicities)
