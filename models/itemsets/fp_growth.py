"""FP-growth, for dense data with few frequent items.

There a deep node has a handful of distinct rows, however many transactions there are and whatever
they weigh. A node's children add a commoner item. Perfect extensions and duplicates are treated as
in `levels`, and maximal itemsets are found as in FPMax and GenMax.

Where rows do not merge, bitmaps are far faster. So the search is given up once it has taken longer
than counting its candidates would have, and also before the budget could cut its list.
"""

import math
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import WORD, whole_lines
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
from ..index.table import PairTable, VerticalTable
from .collector import Collector
from .eclat import SearchSpace, eclat
from .fp_tree import ROW, fill_rows, merge, project
from .levels import ALL, MAXIMAL, Limits, Patterns
from .ordering import by_falling_count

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
_MOST_ROWS, _MOST_PATTERNS = 2**20, 2**21
_DEEP = 6  # Items that would be frequent together even if they were independent.
_BINS = 64
_SKIPPED_SHARE = 2**-12  # Of the budget that is left, the most that one skipped branch may claim.

_BYTES_PER_ROW = 3 * ROW.itemsize  # With what sorting it takes.

# Work is in rows that are passed over.
_SORTING = 4  # For each transaction.
# What counting on bitmaps takes.
_FREE_WORK, _ECLAT_CANDIDATE, _WORD, _WEIGHTED_WORD = 2**16, 48, 1 / 8, 2


class Rival(NamedTuple):
    """What another search would take for each candidate: work, and words to count over."""

    overhead: int
    words: int


class _Allowance(NamedTuple):
    work: float
    work_of_a_candidate: float
    patterns: float
    items: float


def search_whole(table: PairTable, space: SearchSpace, total: int, collector: Collector) -> None:
    """Add all of a search's patterns but the common one, in whichever way suits the table."""
    bitmaps = Rival(_ECLAT_CANDIDATE, table.shape.words)
    if not suits(table, space, total, collector) or (
        fp_growth(table, space, total, collector, bitmaps) == math.inf
    ):
        eclat(table, space, collector)


def suits(
    table: PairTable, space: SearchSpace, total: int, collector: Collector
) -> TypeGuard[VerticalTable]:
    threshold, common = collector.limits.threshold, len(space.common)
    counts = space.counts[space.counts >= threshold]
    return bool(
        isinstance(table, VerticalTable)
        and 0 < len(counts) <= min(BITS - common, collector.spare(space.common))
        and _BYTES_PER_ROW * WORD * table.shape.words <= collector.query.table_bytes
        and np.count_nonzero((np.sort(counts)[::-1] / total).cumprod() * total >= threshold)
        >= _DEEP
    )


def fp_growth(
    table: VerticalTable, space: SearchSpace, total: int, collector: Collector, rival: Rival
) -> float:
    """Gives its work as a share of the rival's, or infinity if it gave up and added nothing."""
    limits, transactions = collector.limits, WORD * whole_lines(table.shape.words)
    slots = by_falling_count(space.counts)[: np.count_nonzero(space.counts >= limits.threshold)]
    each = rival.overhead + rival.words * (_WEIGHTED_WORD if table.shape.weighted else _WORD)
    expected = _FREE_WORK + each * _by_chance(space.counts[slots] / total, limits.threshold / total)
    if _SORTING * transactions > expected:
        return math.inf
    room = transactions + min(_MOST_ROWS, collector.query.table_bytes // _BYTES_PER_ROW)
    rows, nodes = np.empty(room, ROW), np.empty(_ROOT + 1 + len(slots) ** 2, _NODE)
    size = fill_rows(rows, table.bitmap(), slots)
    if (first_level := len(slots) * size / 2) > expected:
        return math.inf

    codes = np.concatenate((space.codes[slots], space.common))
    common, tail = _bits(len(slots), len(codes)), _bits(0, len(slots))
    nodes[: _ROOT + 1] = common, (0, 0), limits.threshold, tail, 0, 0, size, 0
    patterns, items = collector.room()
    found = np.empty(min(int(patterns), _MOST_PATTERNS), _PATTERN)
    allowance = _Allowance(_FREE_WORK + min(4 * first_level, expected), each, patterns, items)
    size, work, candidates = _search(rows, nodes, found, limits, allowance)
    if size == _GIVEN_UP:
        return math.inf
    by_name = codes.argsort()
    collector.add(_as_patterns(found[:size], BITS - 1 - by_name, codes[by_name]))
    collector.steps += candidates
    return (work + _SORTING * transactions) / (_FREE_WORK + each * candidates)


def _bits(first: int, end: int) -> tuple[int, int]:
    """The bitset of the items at these places, the commonest being the first."""
    high, low = divmod(2 ** (BITS - first) - 2 ** (BITS - end), 2**WORD)
    return low, high


@kernel
def _by_chance(shares: Floats, least: float) -> float:
    """About how many itemsets would be frequent if items were independent."""
    itemsets = np.zeros(_BINS + 1)  # By the logarithm of their support.
    itemsets[0], found = 1, 0.0
    for share in shares:
        step = round(_BINS * math.log(share) / math.log(least)) if share < 1 else _BINS + 1
        for place in range(_BINS - step, -1, -1):
            found += itemsets[place]
            itemsets[place + step] += itemsets[place]
    return found


@kernel
def _search(
    rows: Any, nodes: Any, found: Any, limits: Limits, allowance: _Allowance
) -> tuple[int, int, int]:
    """Depth first, and the rarest child first. Gives the patterns found, work and candidates."""
    top, size, work, candidates = _ROOT, 0, 0, 0
    patterns, items = allowance.patterns, allowance.items
    while top:
        node = nodes[np.uint64(top)]
        count, node.count, children = node.count, 0, 0
        if count >= limits.threshold:
            parent = nodes[np.uint64(node.parent)]
            own, tail = read(node.held), read(node.tail) & read(parent.tail)
            claimed, longest = 1.0, members(own)
            if limits.kind == MAXIMAL:
                node.focus, subsumed = _focus(found, parent.focus, size, own, own | tail)
                work += size - parent.focus >> 1
                below = float(1 << min(members(tail), 62))
                if subsumed and below * members(own | tail) <= _SKIPPED_SHARE * min(
                    patterns, items
                ):
                    claimed, longest, tail = below, members(own | tail), full_if(False)
            patterns, items = patterns - claimed, items - claimed * longest
            children = members(tail)
            if (
                min(patterns, items) < 0
                or size == len(found)
                or work > allowance.work + allowance.work_of_a_candidate * candidates
            ):
                return _GIVEN_UP, work, candidates
            if children:
                passed = _branch(rows, nodes, top, tail, limits)
                if passed == _GIVEN_UP:
                    return _GIVEN_UP, work, candidates
                work, candidates, tail = work + passed, candidates + children, read(node.tail)
            if top > _ROOT and (limits.kind != MAXIMAL or (node.focus == size) > has_any(tail)):
                new, size = found[np.uint64(size)], size + 1
                write(new.held, own)
                write(new.optional, read(node.optional))
                new.count = count
        top += children or -1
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
    items, at = np.empty(offsets[-1] + 1, np.int32), 0
    for pattern in found:
        for each, bit in enumerate(bits):
            items[np.uint64(at)] = codes[each] + bit_at(pattern.optional, bit)
            at += bit_at(pattern.held, bit)
    return Patterns(offsets, items[:at], counts, np.zeros_like(counts), multiplicities)
