"""Transactions that come in clusters, as one visitor's requests do, are not independent."""

from collections import defaultdict

import numpy as np

from ...gpu_kernels.arrays import Floats
from ..data.rows import Rows
from ..data.vocabulary import Vocabulary
from .trends import TrendTable


class Clusters:
    """A cluster is the rows of one short-lived value of a churning field."""

    def __init__(self, rows: Rows, table: TrendTable, vocabulary: Vocabulary) -> None:
        self.rows, self._lengths = rows, np.diff(rows.offsets)
        ids, self._numbers = np.unique(rows.items, return_inverse=True)
        self._fields: defaultdict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(map(vocabulary.names.__getitem__, ids.tolist())):
            if table.is_short_lived(name):
                self._fields[name.partition("=")[0]].append(place)

    def design_effect(self, scores: Floats) -> float:
        """Kish's factor, by which clusters inflate the variance of a sum of the rows' scores."""
        by_item, independent = scores.repeat(self._lengths), float(scores @ scores)
        shared = np.bincount(self._numbers, by_item) ** 2 - np.bincount(self._numbers, by_item**2)
        # Sorted, since a sum in the order of ids would depend on them in its last digit.
        most = max([0, *(float(np.sort(shared[values]).sum()) for values in self._fields.values())])
        return 1 + most / independent if independent else 1.0
