"""The finds of a search: held within the budget, then listed."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..rows import Rows, join_rows, take_runs
from .levels import ALL, CLOSED, MAXIMAL, Finds, Limits, insert, subsets
from .ordering import break_ties, by_falling_count
from .query import Listing, Query

_KINDS = {"closed": CLOSED, "all": ALL, "maximal": MAXIMAL}


def lone_find(codes: Int32s, count: int = 0, best: int = 0, ways: float = 1.0) -> Finds:
    offsets = np.array([0, len(codes)])
    return Finds(offsets, np.sort(codes), np.array([count]), np.array([best]), np.array([ways]))


_NO_FINDS = Finds(
    np.zeros(1, np.int64), *(np.zeros(0, kind) for kind in (np.int32, np.int64, np.int64, float))
)


class Harvest:
    """Raises `limits.threshold` to the lowest at which the finds so far fit the budget."""

    def __init__(self, query: Query) -> None:
        self.limits = Limits(query.threshold, _KINDS[query.kind], query.max_size)
        self._query = query
        self._finds = [_NO_FINDS]
        self._listed = 0.0

    def add(self, finds: Finds) -> None:
        self._finds.append(finds)
        self._listed += finds.ways.sum()
        if self._listed > 1.25 * self._query.budget:  # The slack spreads the cost of sorting.
            self._fit()

    def add_common(self, codes: Int32s, count: int, best: int) -> None:
        """Add the items that every row holds, given the highest count of any other item."""
        listed = best < count or self.limits.kind == ALL
        if listed and len(codes) and count >= self.limits.threshold and self.spare(codes) >= 0:
            ways = subsets(int((codes & 1).sum()), self.spare(codes))
            self.add(lone_find(codes, count, best, ways))

    def spare(self, codes: Int32s) -> int:
        """How many more items a find with these codes may have."""
        return self.limits.max_size - len(codes) + int((codes & 1).sum())

    def listing(self, names: Sequence[str]) -> Listing:
        query = self._query
        if self._listed > query.budget:
            self._fit()
        finds = self._joined()
        itemsets, counts = Rows(finds.offsets, finds.codes), finds.counts
        if query.kind == "maximal":
            order = (finds.best < self.limits.threshold).nonzero()[0]
            order = order[by_falling_count(counts[order])]
        else:
            order = by_falling_count(counts)
        if query.kind == "all" and (finds.codes & 1).any():
            offsets, codes, counts = _spell_out(finds, order, query.max_size)
            itemsets, order = Rows(offsets, codes), np.arange(len(counts))
        if query.min_size > 1:
            order = order[np.diff(itemsets.offsets)[order] >= query.min_size]

        shown = counts[order] if query.unit is None else counts[order] / query.unit
        break_ties(order, shown, itemsets, len(names))
        offsets, ranks = take_runs(itemsets.offsets, itemsets.items, order[: query.top])
        ranks >>= 1
        return Listing(names, offsets, ranks, shown[: query.top], self.limits.threshold)

    def _joined(self) -> Finds:
        offsets, codes, _ = join_rows([Rows(each.offsets, each.codes) for each in self._finds])
        _, _, *columns = zip(*self._finds, strict=True)
        return Finds(offsets, codes, *map(np.concatenate, columns))

    def _fit(self) -> None:
        finds = self._joined()
        order = by_falling_count(finds.counts)
        fitting = np.searchsorted(np.cumsum(finds.ways[order]), self._query.budget, "right")
        self.limits = self.limits._replace(threshold=int(finds.counts[order[fitting]]) + 1)
        kept = np.flatnonzero(finds.counts >= self.limits.threshold)
        runs = take_runs(finds.offsets, finds.codes, kept)
        self._finds = [Finds(*runs, finds.counts[kept], finds.best[kept], finds.ways[kept])]
        self._listed = self._finds[0].ways.sum()


@kernel
def _spell_out(finds: Finds, chosen: Int64s, max_size: int) -> tuple[Int64s, Int32s, Int64s]:
    """Every itemset that the chosen finds stand for, in their order: offsets, codes and counts."""
    size = length = 0
    for find in chosen:
        ways = int(finds.ways[find])
        size += ways
        length += ways * min(finds.offsets[find + 1] - finds.offsets[find], max_size)
    offsets, counts = np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    codes = np.empty(length + 1, np.int32)

    made = filled = 0
    for find in chosen:
        first, own = made, finds.codes[finds.offsets[find] : finds.offsets[find + 1]]
        for code in own:
            codes[np.uint64(filled)] = code
            filled += 1 - (code & 1)
        counts[made], offsets[made + 1] = finds.counts[find], filled
        made += 1
        for code in own[: len(own) if finds.ways[find] > 1 else 0]:
            # Each optional item doubles the itemsets so far: without it, and with it.
            for without in range(first, made if code & 1 else 0):
                run = offsets[without], offsets[without + 1]
                if run[1] - run[0] < max_size:
                    filled = insert(codes, run, code, codes, filled)
                    counts[made], offsets[made + 1] = finds.counts[find], filled
                    made += 1
    return offsets, codes[:filled], counts
