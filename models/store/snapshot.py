"""A miner's state as bytes: a small head, and segments that are written once.

Both are MessagePack. A segment numbered from zero up holds the blocks, of all groups, that were new
at one snapshot, and the names of their items. A journal has each group's progress, and says which
blocks are still in use. Its page `n` is the segment `-1 - n`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from ..errors import EbbmineError, SettingsError
from ..windows.fading import FadingProgress
from ..windows.pattern_tree import TreePart
from ..windows.sliding import SubWindow, WindowProgress
from .groups import Groups
from .journal import Journal, Snapshot, read_journal
from .panes import Arrivals, Block, by_slide, file_piece

FORMAT = 1
_ARRAY_TYPES = ("<i4", "<i8", "<f8")  # By MessagePack extension code.
_LEAST_LIVE = 0.25  # A segment with less of it in use is written again, without the rest.
_MASK_BYTES = 32  # A segment's mask is cut, or each block that went would have it written whole.

# A group's name, for its progress. Or a segment and a byte in its mask, for the bits from there on:
# one for each block, set if it is in use.
_Key = str | None | tuple[int, int]


class Counters(Struct):
    """What a miner knows of its stream as a whole."""

    stream_time: int
    newest: int
    volume: int = 0
    """Rows and items so far."""
    too_late: int = 0


class _Stamp(Struct):
    format: int


class _Head(_Stamp):
    basis: dict[str, str]
    """The settings that the blocks were made under."""
    counters: Counters
    first_open: int
    journal: bytes


class _Entry(Struct, array_like=True):
    group: str | None
    block: Arrivals | SubWindow | TreePart


class _Segment(Struct):
    ids: np.ndarray
    names: list[str]
    entries: list[_Entry]


class Segments:
    """Remembers which blocks have been written, and where."""

    def __init__(self) -> None:
        self._places: dict[Block, tuple[int, int]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}  # By segment: its blocks, and their memory.
        self._next = 0
        self._journal: Journal[_Key] = Journal()

    def snapshot(self, groups: Groups, basis: dict[str, str], counters: Counters) -> Snapshot:
        streams = list(groups.gather())
        live: defaultdict[int, int] = defaultdict(int)
        for stream in streams:
            for block in stream.blocks():
                if place := self._places.get(block):
                    live[place[0]] += block.memory
        kept = {each for each, size in live.items() if size >= _LEAST_LIVE * self._sizes[each][1]}

        places = {}
        entries: list[_Entry] = []
        for stream in streams:
            for run in (*by_slide(stream.pieces), stream.arrivals):
                # Segments are read in order, so what follows a block that moves, moves too.
                segment = 0
                for block in run:
                    place = self._places.get(block)
                    if not place or place[0] not in kept or place[0] < segment:
                        place = self._next, len(entries)
                        entries.append(_Entry(stream.group, block))
                    places[block], segment = place, place[0]
        fresh = {}
        if entries:
            fresh[self._next] = _encode_segment(entries, groups.context.vocabulary.names)
            self._sizes[self._next] = len(entries), sum(entry.block.memory for entry in entries)
            self._next += 1
        self._places = places
        self._sizes = {segment: self._sizes[segment] for segment, _ in places.values()}

        progress: dict[_Key, bytes] = {
            stream.group: msgspec.msgpack.encode(stream.progress) for stream in streams
        }
        self._journal.become(progress | dict(self._masks()))
        journal = self._journal.write()
        fresh |= {~page: data for page, data in journal.fresh.items()}
        needed = frozenset([*self._sizes, *(~page for page in journal.live)])
        head = _Head(FORMAT, basis, counters, groups.first_open, journal.head)
        return Snapshot(msgspec.msgpack.encode(head), fresh, needed)

    def restore(
        self, groups: Groups, basis: dict[str, str], head: bytes, segments: Mapping[int, bytes]
    ) -> Counters:
        """Fill empty groups. The next snapshot writes everything again, under new numbers."""
        state = _decode_head(head, basis)
        groups.first_open = state.first_open
        pages = {~number: data for number, data in segments.items() if number < 0}
        masks: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
        for key, value in read_journal(state.journal, pages, _Key).items():
            if isinstance(key, tuple):
                masks[key[0]][key[1]] = value
            else:
                groups.stream(key).progress = _PROGRESS_DECODER.decode(value)
        names: dict[int, str] = {}
        for number, runs in sorted(masks.items()):
            mask = b"".join(runs[start] for start in sorted(runs))
            segment = _SEGMENT_DECODER.decode(segments[number])
            in_use = np.unpackbits(np.frombuffer(mask, np.uint8)).tolist()
            used = np.zeros(segment.ids.max(initial=0) + 1, np.bool_)
            for entry in compress(segment.entries, in_use):
                stream, block = groups.stream(entry.group), entry.block
                used[block.ids] = True
                if isinstance(block, Arrivals):
                    stream.arrivals.append(block)
                else:
                    file_piece(stream.pieces, block)
            # The other ids may have been given to new names since.
            for place in np.flatnonzero(used[segment.ids]).tolist():
                names[int(segment.ids[place])] = segment.names[place]
            self._next = number + 1
        groups.context.vocabulary.restore(names)
        groups.renumber()
        return state.counters

    def _masks(self) -> Iterator[tuple[_Key, bytes]]:
        in_use = {segment: np.zeros(size, np.bool_) for segment, (size, _) in self._sizes.items()}
        for segment, index in self._places.values():
            in_use[segment][index] = True
        for segment, bits in in_use.items():
            mask = np.packbits(bits).tobytes()
            for start in range(0, len(mask), _MASK_BYTES):
                yield (segment, start), mask[start : start + _MASK_BYTES]


def _decode_head(head: bytes, basis: dict[str, str]) -> _Head:
    if (found := msgspec.msgpack.decode(head, type=_Stamp).format) != FORMAT:
        raise EbbmineError(f"the stored state has format {found}, and this ebbmine reads {FORMAT}")
    state = msgspec.msgpack.decode(head, type=_Head)
    for setting, value in basis.items():
        if (stored := state.basis.get(setting)) != value:
            raise SettingsError(
                f"{setting} is {value}, but the stored state was made with {stored}"
            )
    return state


def _encode_segment(entries: list[_Entry], names: list[str]) -> bytes:
    used = np.zeros(len(names), np.bool_)
    for entry in entries:
        used[entry.block.ids] = True
    ids = np.flatnonzero(used).astype(np.int32)
    segment = _Segment(ids, list(map(names.__getitem__, ids.tolist())), entries)
    return msgspec.msgpack.encode(segment, enc_hook=_encode_array)


def _encode_array(array: Any) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(_ARRAY_TYPES.index(array.dtype.str), array.data)


_PROGRESS_DECODER = msgspec.msgpack.Decoder(WindowProgress | FadingProgress)
_SEGMENT_DECODER = msgspec.msgpack.Decoder(
    _Segment,
    ext_hook=lambda code, data: np.frombuffer(data, _ARRAY_TYPES[code]).copy(),
    dec_hook=lambda _, array: array,
)
