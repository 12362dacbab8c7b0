"""The lexicographic order of items."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from .list_budget import item_costs


class ItemOrder:
    """Sorted names, and the place among them of each name in the order of its coming."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.ranks: Int32s = np.zeros(0, np.int32)
        self.costs: Int64s = np.zeros(0, np.int64)
        """Against a list's budget, in the order of `names`."""
        self.costliest = 0

    def codes(self, required: int) -> tuple[Int32s, Int32s]:
        """As in `Patterns`: of the first so many names to come, and of the rest."""
        codes = 2 * self.ranks
        return codes[:required], codes[required:]

    def extend(self, ids: Int32s, names_by_id: Sequence[str]) -> None:
        """Add items. `names` becomes a new list, since reports keep the old one."""
        new = [names_by_id[item] for item in ids.tolist()]
        order = sorted(range(len(new)), key=new.__getitem__)
        new = [new[each] for each in order]
        ranks, costs = np.empty(len(new), np.int32), item_costs(new)
        ranks[order] = np.arange(len(new))
        if self.names:
            places = np.array([bisect_left(self.names, name) for name in new], np.int32)
            ranks += places[ranks]
            moved = self.ranks + np.searchsorted(places, self.ranks, "right").astype(np.int32)
            new, ranks = sorted(self.names + new), np.concatenate((moved, ranks))
            costs = np.insert(self.costs, places, costs)
        self.names, self.ranks, self.costs = new, ranks, costs
        self.costliest = int(costs.max(initial=0))
