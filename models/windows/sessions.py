"""Baskets built from single events, by event time."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import pairwise

import msgspec
import numpy as np

from ...gpu_kernels.arrays import Int64s
from ..data.amounts import is_amount
from ..data.conditions import KEPT
from ..data.origins import NO_ORIGIN
from ..data.quantities import NEVER, milliseconds
from ..data.ragged import offsets_of
from ..data.transactions import Transactions, encode
from ..errors import EbbmineError
from ..store.journal import Journal, Snapshot, read_journal

FORMAT_VERSION = 1
_BEFORE_ALL = -(2**63)
_MOST_KEPT = 10_000
_BYTES_A_SESSION, _BYTES_AN_ITEM = 600, 100


class _Session(msgspec.Struct, array_like=True, eq=False, gc=False):
    serial: int
    group: str | None
    id: str
    first: int
    last: int
    items: dict[str, None]
    """A set that keeps its order, so that a replay gives the same codes."""
    kept: int = 0
    """How many of them are values of kept fields, and so no items."""
    lines: list[str] = []
    """Where lines have amounts: the names of all the lines, one after another."""
    origin: int = NO_ORIGIN
    """That of the line which opened it."""


class _State(msgspec.Struct, array_like=True):
    now: int
    opened: int
    grouped: bool
    set_aside: int
    journal: bytes
    """The head of the journal of sessions, by serial."""


class Sessions:
    """Joins the lines of one group and id that are less than `gap` apart.

    A basket's time is its last line's plus the gap. It is given once the stream's time is `grace`
    past that, so a line that is no later than `grace` always finds its basket. What is given does
    not depend on how the lines are cut into batches.
    """

    def __init__(self, gap: timedelta, grace: timedelta, max_basket: int) -> None:
        self.gap, self._max_basket = milliseconds(gap), max_basket
        self._wait = self.gap + milliseconds(grace)
        self._open: dict[tuple[str | None, str], list[_Session]] = {}
        self._due: list[tuple[int, int, _Session]] = []  # A heap, by a time that `last` once had.
        self._now = _BEFORE_ALL
        self._opened = 0
        self._grouped = False
        self._items_held = 0
        self._journal: Journal[int] = Journal()
        self._touched: dict[int, _Session] = {}  # Open, and changed since the last snapshot.
        self.set_aside = 0
        """How many baskets outgrew `max_basket`."""
        self.ended_at: list[int] = []
        """The line with which each basket of the last `feed` ended."""
        self.ended_by: list[int] = []
        """How far the stream's time had come with each. Only a late line's is past its own."""

    def feed(self, lines: Transactions, stream_times: Int64s | None = None) -> Transactions:
        """Take lines with ids and times, and give the baskets that have ended, in that order.

        A row whose id is empty is a whole basket already, and keeps its time.
        """
        assert lines.ids is not None
        assert lines.times is not None
        if stream_times is None:
            stream_times = lines.times
        groups: list[str | None] = [None] * len(lines)
        if lines.groups is not None:
            self._grouped = True
            groups = list(map(lines.group_names.__getitem__, lines.groups.tolist()))
        keys = zip(groups, map(lines.id_names.__getitem__, lines.ids.tolist()), strict=True)
        names = list(map(lines.names.__getitem__, lines.items.tolist()))
        valued = any(map(is_amount, names))
        spans = pairwise(lines.offsets.tolist())
        clock = np.maximum.accumulate(np.maximum(stream_times, self._now)).tolist()

        ended: list[_Session] = []
        due, wait = self._due, self._wait
        self.ended_at, self.ended_by = [], []
        for row, (key, time, now, (start, end)) in enumerate(
            zip(keys, lines.times.tolist(), clock, spans, strict=True)
        ):
            if not key[1]:  # No real id starts with a space.
                key, time = (key[0], f" {self._opened}"), time - self.gap
            if due and due[0][0] + wait <= now:  # So other baskets' lines decide nothing.
                ended += (closed := self._close(now))
                self.ended_by += [each.last + self.gap for each in closed]
            own = names[start:end]
            self._add(session := self._session(key, time), own, own if valued else ())
            if lines.origins is not None and session.origin == NO_ORIGIN:
                session.origin = int(lines.origins[row])
            if due[0][0] + wait <= now:
                ended += self._close(now)
            if len(ended) > len(self.ended_at):
                self.ended_at += [row] * (len(ended) - len(self.ended_at))
                self.ended_by += [now] * (len(ended) - len(self.ended_by))
        self._now = clock[-1] if clock else self._now
        return self._baskets(ended)

    def advance(self, stream_time: int) -> Transactions:
        """Let time pass with no lines."""
        self._now = max(self._now, int(stream_time))
        return self._baskets(self._close(self._now))

    def finish(self) -> Transactions:
        """End every open basket, as at the end of a file."""
        return self._baskets(self._close(-_BEFORE_ALL))

    def __len__(self) -> int:
        return sum(map(len, self._open.values()))

    @property
    def oldest(self) -> int:
        """No open basket ends before this time."""
        return self._due[0][0] if self._due else NEVER

    @property
    def memory(self) -> int:
        """About how many bytes the open baskets take."""
        return len(self._due) * _BYTES_A_SESSION + self._items_held * _BYTES_AN_ITEM

    def snapshot(self) -> Snapshot:
        for serial, session in self._touched.items():
            self._journal.put(serial, msgspec.msgpack.encode(session))
        self._touched = {}
        written = self._journal.write()
        state = _State(self._now, self._opened, self._grouped, self.set_aside, written.head)
        return written._replace(head=bytes([FORMAT_VERSION]) + msgspec.msgpack.encode(state))

    def restore(self, head: bytes, pages: Mapping[int, bytes]) -> None:
        """Go on from a snapshot, before any line. The next snapshot writes everything again."""
        if head[0] != FORMAT_VERSION:
            raise EbbmineError("the open baskets were stored by another version of ebbmine")
        state = msgspec.msgpack.decode(head[1:], type=_State)
        self._now, self._opened, self._grouped = state.now, state.opened, state.grouped
        self.set_aside = state.set_aside
        stored, decode = (
            read_journal(state.journal, pages, int),
            msgspec.msgpack.Decoder(_Session).decode,
        )
        # By serial, since of two sessions that a line bridges it is the older that stays.
        for serial in sorted(stored):
            session = self._touched[serial] = decode(stored[serial])
            self._open.setdefault((session.group, session.id), []).append(session)
            self._items_held += len(session.items) + len(session.lines)
        self._due = sorted((each.last, each.serial, each) for each in self._touched.values())

    def _session(self, key: tuple[str | None, str], time: int) -> _Session:
        """The session that a line belongs to. A late line may bridge two, and make them one."""
        sessions = self._open.setdefault(key, [])
        found = None
        for session in tuple(sessions):
            if session.first - self.gap < time < session.last + self.gap:
                if found:
                    self._forget(session)
                    self._add(found, session.items, session.lines)
                found = found or session
                found.first = min(found.first, session.first, time)
                found.last = max(found.last, session.last, time)
        if not found:
            found = _Session(self._opened, *key, time, time, {})
            self._opened += 1
            sessions.append(found)
            heapq.heappush(self._due, (time, found.serial, found))
        self._touched[found.serial] = found
        return found

    def _add(self, session: _Session, names: Iterable[str], lines: Sequence[str]) -> None:
        """One item too many marks a basket as too large, so a robot's session stops growing."""
        items = session.items
        if lines and len(items) - session.kept <= self._max_basket:
            session.lines += lines
            self._items_held += len(lines)
        for name in names:
            if name and name not in items and len(items) - session.kept <= self._max_basket:
                if name[0] == KEPT:
                    if session.kept >= _MOST_KEPT or is_amount(name):
                        continue
                    session.kept += 1
                items[name] = None
                self._items_held += 1

    def _forget(self, session: _Session) -> None:
        key = session.group, session.id
        self._open[key].remove(session)
        if not self._open[key]:
            del self._open[key]
        self._items_held -= len(session.items) + len(session.lines)
        self._touched.pop(session.serial, None)
        self._journal.discard(session.serial)

    def _close(self, now: int) -> list[_Session]:
        ended = []
        while self._due and self._due[0][0] + self._wait <= now:
            last, serial, session = heapq.heappop(self._due)
            if session not in self._open.get((session.group, session.id), ()):
                continue
            if session.last > last:
                heapq.heappush(self._due, (session.last, serial, session))
                continue
            self._forget(session)
            if len(session.items) - session.kept > self._max_basket:
                self.set_aside += 1
            else:
                ended.append(session)
        return ended

    def _baskets(self, sessions: list[_Session]) -> Transactions:
        baskets = [session.lines or session.items for session in sessions]
        names, items = encode([name for basket in baskets for name in basket])
        offsets = offsets_of(list(map(len, baskets)))
        times = np.array([session.last + self.gap for session in sessions], np.int64)
        found = np.array([session.origin for session in sessions], np.int64)
        origins = found if (found != NO_ORIGIN).any() else None
        if not self._grouped:
            return Transactions(names, offsets, items, times, origins=origins)
        group_names, groups = encode([session.group for session in sessions])
        return Transactions(names, offsets, items, times, groups, group_names, origins=origins)
