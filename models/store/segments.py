"""A store as bytes: segments that are written once, and a journal.

A segment, numbered from zero up, holds the panes of all groups that were new at one snapshot, and
the names of their items. The journal says which panes are still in use, and has a note for each
group. Its page `n` is the segment `-1 - n`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np
from msgspec import Struct

from .codec import decoder_of, encode_with_arrays
from .journal import Journal, Snapshot, read_journal
from .panes import Arrivals, Pane, SubWindow, by_slide, insert_pane
from .pattern_tree import TreePane
from .store import Store

_LEAST_LIVE = 0.25  # A segment with less of it in use is written again, without the rest.
_MASK_BYTES = 32  # A segment's mask is cut, or each pane that went would have it written whole.

# A group's name, for its note. Or a segment and a byte in its mask, for the bits from there on:
# one for each pane, set if it is in use.
_Key = str | None | tuple[int, int]


class _Entry(Struct, array_like=True):
    group: str | None
    pane: Arrivals | SubWindow | TreePane


class _Segment(Struct):
    ids: np.ndarray
    names: list[str]
    entries: list[_Entry]


class Segments:
    """Remembers which panes have been written, and where."""

    def __init__(self) -> None:
        self._places: dict[Pane | Arrivals, tuple[int, int]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}  # By segment: its panes, and their memory.
        self._next = 0
        self._journal: Journal[_Key] = Journal()

    def write(self, store: Store, notes: Mapping[str | None, bytes]) -> Snapshot:
        groups = store.gather()
        live: defaultdict[int, int] = defaultdict(int)
        for series in groups:
            for pane in series.contents():
                if place := self._places.get(pane):
                    live[place[0]] += pane.memory
        kept = {each for each, size in live.items() if size >= _LEAST_LIVE * self._sizes[each][1]}

        places = {}
        entries: list[_Entry] = []
        for series in groups:
            for run in (*by_slide(series.panes), series.arrivals):
                # Segments are read in order, so what follows a pane that moves, moves too.
                segment = 0
                for pane in run:
                    place = self._places.get(pane)
                    if not place or place[0] not in kept or place[0] < segment:
                        place = self._next, len(entries)
                        entries.append(_Entry(series.group, pane))
                    places[pane], segment = place, place[0]
        fresh = {}
        if entries:
            fresh[self._next] = _encode_segment(entries, store.vocabulary.names)
            self._sizes[self._next] = len(entries), sum(entry.pane.memory for entry in entries)
            self._next += 1
        self._places = places
        self._sizes = {segment: self._sizes[segment] for segment, _ in places.values()}

        self._journal.become(dict([*notes.items(), *self._masks()]))
        journal = self._journal.write()
        fresh |= {~page: data for page, data in journal.fresh.items()}
        needed = frozenset([*self._sizes, *(~page for page in journal.live)])
        return Snapshot(journal.head, fresh, needed)

    def read(
        self, store: Store, head: bytes, segments: Mapping[int, bytes]
    ) -> dict[str | None, bytes]:
        """Fill an empty store, and give the notes. The next write has everything again."""
        notes = {}
        pages = {~number: data for number, data in segments.items() if number < 0}
        masks: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
        for key, value in read_journal(head, pages, _Key).items():
            if isinstance(key, tuple):
                masks[key[0]][key[1]] = value
            else:
                notes[key] = value
        names: dict[int, str] = {}
        for number, runs in sorted(masks.items()):
            mask = b"".join(runs[start] for start in sorted(runs))
            segment = decoder_of(_Segment).decode(segments[number])
            in_use = np.unpackbits(np.frombuffer(mask, np.uint8)).tolist()
            used = np.zeros(segment.ids.max(initial=0) + 1, np.bool_)
            for entry in compress(segment.entries, in_use):
                series, pane = store.of(entry.group), entry.pane
                used[pane.ids] = True
                if isinstance(pane, Arrivals):
                    series.arrivals.append(pane)
                else:
                    insert_pane(series.panes, pane)
            # The other ids may have been given to new names since.
            for place in np.flatnonzero(used[segment.ids]).tolist():
                names[int(segment.ids[place])] = segment.names[place]
            self._next = number + 1
        store.vocabulary.restore(names)
        return notes

    def _masks(self) -> Iterator[tuple[_Key, bytes]]:
        in_use = {segment: np.zeros(size, np.bool_) for segment, (size, _) in self._sizes.items()}
        for segment, index in self._places.values():
            in_use[segment][index] = True
        for segment, bits in in_use.items():
            mask = np.packbits(bits).tobytes()
            for start in range(0, len(mask), _MASK_BYTES):
                yield (segment, start), mask[start : start + _MASK_BYTES]


def _encode_segment(entries: list[_Entry], names: list[str]) -> bytes:
    used = np.zeros(len(names), np.bool_)
    for entry in entries:
        used[entry.pane.ids] = True
    ids = np.flatnonzero(used).astype(np.int32)
    segment = _Segment(ids, list(map(names.__getitem__, ids.tolist())), entries)
    return encode_with_arrays(segment)
