"""Every item's best suggestions, which stay in arrays until someone asks for some."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from ...gpu_kernels.arrays import Floats, Int64s
from ..data.transactions import item_texts, plain_baskets
from ..tables import Tabular
from .baskets import Catalogue, Recommendation, Suggestions, recommend
from .neighbours import LISTED, Neighbours, unpack

_ITEMS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False, repr=False)
class SuggestionTable(Tabular):
    """A list of at most 50 for each item that was bought with another."""

    catalogue: Catalogue
    neighbours: Neighbours
    factors: Floats
    """By item: what the strengths in its own list are multiplied by."""
    unit: float
    """What one transaction counts for among the neighbours."""

    @cached_property
    def lengths(self) -> Int64s:
        """Of each item's list."""
        lengths: Int64s = np.minimum(np.diff(self.neighbours.offsets), LISTED)
        return lengths

    def lists(self, sources: Int64s) -> Suggestions:
        entries = self.neighbours.offsets[sources].repeat(self.lengths[sources])
        entries += self._places(sources)
        items, strengths = unpack(self.neighbours.ranks[entries])
        sources = sources.repeat(self.lengths[sources])
        scores = strengths * self.factors[sources]
        scores *= np.sqrt(scores)  # In a sum, one strong tie outweighs several weak ones.
        return Suggestions(sources, items, scores, self.neighbours.counts[entries] / self.unit)

    def recommend(self, basket: Iterable[object], n: int = 5) -> list[Recommendation]:
        known, names = self.catalogue.names, sorted({*item_texts(list(plain_baskets([basket])[0]))})
        places = [(bisect_left(known, name), name) for name in names]
        codes = np.array([at for at, name in places if name in known[at : at + 1]], np.int64)
        return recommend(codes, self.lists(codes), self.catalogue, n)

    def digests(self) -> Iterator[tuple[int, bytes]]:
        """The code of each item with a list, and a hash of its count and of all that it lists."""
        names, counts, *_ = self.catalogue
        hashes = np.fromiter((xxh3_64_intdigest(each.encode()) for each in names), np.uint64)
        listed = np.flatnonzero(self.lengths)
        for some in np.split(listed, range(_ITEMS_AT_ONCE, len(listed), _ITEMS_AT_ONCE)):
            sources, items, scores, joint = self.lists(some)
            cells = np.column_stack((hashes[items].view(float), scores, joint, counts[sources]))
            ends = self.lengths[some].cumsum().tolist()
            for code, start, end in zip(some.tolist(), [0, *ends], ends, strict=False):
                yield code, xxh3_64_hexdigest(cells[start:end].data).encode()

    def columns(self) -> dict[str, Any]:
        """A row for each suggestion, with the chief measures of its rule."""
        names, counts, total, _ = self.catalogue
        every, texts = np.arange(len(names)), np.array(names, object)
        sources, items, scores, joint = self.lists(every)
        return {
            "item": texts[sources],
            "rank": self._places(every) + 1,
            "suggestion": texts[items],
            "score": scores,
            "count": joint.astype(type(total)),
            "confidence": joint / counts[sources],
            "lift": joint * total / (counts[sources] * counts[items]),
        }

    def __repr__(self) -> str:
        return f"<suggestions for {np.count_nonzero(self.lengths):,} items>"

    def _places(self, sources: Int64s) -> Int64s:
        """Of each entry, within its list."""
        lengths = self.lengths[sources]
        starts: Int64s = lengths.cumsum() - lengths
        return np.arange(int(lengths.sum())) - starts.repeat(lengths)
