"""A store as bytes: segments that are written once, and a journal.

A segment, numbered from zero up, holds some of the panes of all groups that were new at one
snapshot, and the names of their items. The journal says which panes are still in use, and has a
note for each group. Its page `n` is the segment `-1 - n`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from msgspec import Struct

from .codec import decoder_of, encode_with_arrays
from .journal import Journal, Part, Snapshot, read_journal
from .panes import Arrivals, Pane, PaneContents, SubWindow, by_slide, insert_pane
from .pattern_tree import TreePane
from .spill import bundles
from .store import Store

_SEGMENT_BYTES = 2**23  # Unless one pane has more.
_LEAST_LIVE = 0.25  # A segment with less of it in use is written again, without the rest.
_MASK_BYTES = 32  # A segment's mask is cut, or each pane that went would have it written whole.

# A group's name, for its note. Or a segment and a byte in its mask, for the bits from there on:
# one for each pane, set if it is in use.
_Key = str | None | tuple[int, int]


class _Entry(Struct, array_like=True):
    group: str | None
    pane: Arrivals | PaneContents | TreePane


class _Segment(Struct):
    ids: np.ndarray
    names: list[str]
    entries: list[_Entry]


@dataclass(frozen=True)
class _NewSegment:
    """Its panes are read only when its bytes are asked for."""

    panes: list[tuple[str | None, Any]]
    names: list[str]

    def __bytes__(self) -> bytes:
        entries = [
            _Entry(group, pane.contents if isinstance(pane, SubWindow) else pane)
            for group, pane in self.panes
        ]
        used = np.zeros(len(self.names), np.bool_)
        for entry in entries:
            used[entry.pane.ids] = True
        ids = np.flatnonzero(used).astype(np.int32)
        names = list(map(self.names.__getitem__, ids.tolist()))
        return encode_with_arrays(_Segment(ids, names, entries))


class Segments:
    """Remembers which panes have been written, and where."""

    def __init__(self) -> None:
        self._places: dict[Pane | Arrivals, tuple[int, int]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}  # By segment: its panes, and their memory.
        self._read: dict[Pane | Arrivals, tuple[int, int]] = {}  # As `_places`, before any write.
        self._next = 0
        self._journal: Journal[_Key] = Journal()

    def write(self, store: Store, notes: Mapping[str | None, bytes]) -> Snapshot:
        groups, self._read = store.gather(), {}
        live: defaultdict[int, int] = defaultdict(int)
        for series in groups:
            for pane in series.contents():
                if place := self._places.get(pane):
                    live[place[0]] += _bytes_of(pane)
        kept = {each for each, size in live.items() if size >= _LEAST_LIVE * self._sizes[each][1]}

        places = {}
        new: list[tuple[str | None, Any]] = []
        for series in groups:
            for run in (*by_slide(series.panes), series.arrivals):
                # Segments are read in order, so what follows a pane that moves, moves too.
                segment = 0
                for pane in run:
                    place = self._places.get(pane)
                    if not place or place[0] not in kept or place[0] < segment:
                        place = self._next, 0
                        new.append((series.group, pane))
                    places[pane], segment = place, place[0]
        fresh: dict[int, Part] = {}
        for panes in bundles(new, lambda each: _bytes_of(each[1]), _SEGMENT_BYTES):
            fresh[self._next] = _NewSegment(panes, store.vocabulary.names)
            self._sizes[self._next] = len(panes), sum(_bytes_of(pane) for _, pane in panes)
            places |= {pane: (self._next, index) for index, (_, pane) in enumerate(panes)}
            self._next += 1
        self._places = places
        self._sizes = {segment: self._sizes[segment] for segment, _ in places.values()}

        self._journal.become(dict([*notes.items(), *self._masks()]))
        journal = self._journal.write()
        fresh |= {~page: data for page, data in journal.fresh.items()}
        needed = frozenset([*self._sizes, *(~page for page in journal.live)])
        return Snapshot(journal.head, fresh, needed)

    def read(
        self, store: Store, head: bytes, segments: Mapping[int, Part], fit: Callable[[], object]
    ) -> dict[str | None, bytes]:
        """Fill an empty store, and give the notes. The next write has everything again,
        unless `keep_those_read` comes first.

        `fit` is called as the store grows, to keep it within its memory.
        """
        notes = {}
        pages = {~number: bytes(data) for number, data in segments.items() if number < 0}
        masks: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
        for key, value in read_journal(head, pages, _Key).items():
            if isinstance(key, tuple):
                masks[key[0]][key[1]] = value
            else:
                notes[key] = value
        names: dict[int, str] = {}
        unfitted = 0
        for number, runs in sorted(masks.items()):
            mask = b"".join(runs[start] for start in sorted(runs))
            segment = decoder_of(_Segment).decode(data := bytes(segments[number]))
            in_use = np.unpackbits(np.frombuffer(mask, np.uint8)).tolist()
            used = np.zeros(segment.ids.max(initial=0) + 1, np.bool_)
            size = sum(_bytes_of(_held(entry)) for entry in segment.entries)
            self._sizes[number] = len(segment.entries), size
            for index, entry in compress(enumerate(segment.entries), in_use):
                series, pane = store.of(entry.group), _held(entry)
                self._read[pane] = number, index
                used[entry.pane.ids] = True
                if isinstance(pane, Arrivals):
                    series.arrivals.append(pane)
                else:
                    insert_pane(series.panes, pane)
            # The other ids may have been given to new names since.
            for place in np.flatnonzero(used[segment.ids]).tolist():
                names[int(segment.ids[place])] = segment.names[place]
            self._next, unfitted = number + 1, unfitted + len(data)
            if unfitted >= _SEGMENT_BYTES:
                unfitted = 0
                fit()
        store.vocabulary.restore(names)
        return notes

    def keep_those_read(self) -> None:
        """They are still stored under their numbers, so the next write need not have them."""
        self._places = self._read

    def _masks(self) -> Iterator[tuple[_Key, bytes]]:
        in_use = {segment: np.zeros(size, np.bool_) for segment, (size, _) in self._sizes.items()}
        for segment, index in self._places.values():
            in_use[segment][index] = True
        for segment, bits in in_use.items():
            mask = np.packbits(bits).tobytes()
            for start in range(0, len(mask), _MASK_BYTES):
                yield (segment, start), mask[start : start + _MASK_BYTES]


def _held(entry: _Entry) -> Pane | Arrivals:
    return SubWindow.of(entry.pane) if isinstance(entry.pane, PaneContents) else entry.pane


def _bytes_of(pane: Pane | Arrivals) -> int:
    return pane.bytes if isinstance(pane, SubWindow) else pane.memory
