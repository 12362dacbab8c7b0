"""Stream time: the newest event time that recent events agree on.

An event moves the time at once if it is an ordinary step ahead: no more than the grace, or than
twice the longer gaps of late. One that is further ahead waits until others bear it out. An event
with a key may be a new version of an old record, so its being behind says nothing against the time.
"""

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Bools, Int64s
from ...gpu_kernels.jit import helper, kernel
from ..data.quantities import NEVER, NO_TIME
from ..data.transactions import NO_KEY

QUORUM = 16
"""Of the recent events, so many are a majority. Before so many have come, each is believed."""
RECENT = 2 * QUORUM
_FAR_OUT = 3  # Tukey's fence, in interquartile ranges.

# The cells of `EventClock.state`, which the rings of recent times and recent gaps follow.
_NOW, _VOTES, _STEPS, _BEHIND, _LAST_BEHIND, _TIMES = range(6)
_GAPS = _TIMES + RECENT


def _blank() -> Int64s:
    return np.array([NO_TIME, 0, 0, 0, NO_TIME, *[NO_TIME] * RECENT, *[0] * QUORUM])


class EventClock(Struct, array_like=True):
    """What it gives depends on the times alone, and not on how they are cut into calls."""

    grace: int
    state: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.state = _blank() if self.state is None else self.state.copy()

    @property
    def now(self) -> int:
        return int(self._cells[_NOW])

    @property
    def latest(self) -> int:
        """The furthest that the events so far could yet move the time."""
        return max(self.now, int(self._cells[_TIMES:_GAPS].max()))

    @property
    def events(self) -> int:
        return int(self._cells[_VOTES])

    @property
    def reach(self) -> int:
        """The latest time that would be believed at once."""
        return self.now + int(_ordinary_step(self._cells, self.grace))

    def follow(self, times: Int64s, keys: Int64s | None = None, ceiling: int = NEVER) -> Int64s:
        """The stream's time at each event. The first few are believed only up to the ceiling."""
        keyed = np.zeros(len(times), np.bool_) if keys is None else keys != NO_KEY
        return _follow(self._cells, times, keyed, self.grace, ceiling)

    def ceiling_for(self, opening: Int64s, keys: Int64s | None) -> int:
        """Given a stream's first `RECENT` times: how late the first of them can rightly be."""
        fence = self._fence(opening[QUORUM:RECENT])
        if keys is None or not keys[:RECENT].any():
            return fence
        return max(fence, int(np.sort(opening[:RECENT])[-2]))  # Two new records may be all.

    def limit(self) -> int:
        """Where no more events come: the latest time that is not a lone event's."""
        cells, votes = self._cells, self.events
        recent = cells[_TIMES + np.arange(max(votes - RECENT, 0), votes) % RECENT]
        if not votes or recent.max() <= self.now:
            return self.now
        limit = max(self._fence(recent), self.now)
        if len(run := recent[np.flatnonzero(recent <= limit).max(initial=-1) + 1 :]) > 1:
            second = int(np.sort(run)[-2])
            limit = second + max(self.reach - self.now, _FAR_OUT * (second - int(run.min())))
        return limit

    def final_time(self) -> int:
        """The newest of the recent times that are within the limit."""
        recent = self._cells[_TIMES:_GAPS]
        return int(recent[recent <= self.limit()].max(initial=self.now))

    @property
    def _cells(self) -> Int64s:
        assert self.state is not None
        return self.state

    def _fence(self, times: Int64s) -> int:
        low, high = np.sort(times)[[len(times) // 4, 3 * len(times) // 4]].tolist()
        return int(min(high + max(self.grace, _FAR_OUT * (high - low)), NEVER))


@kernel
def _follow(state: Int64s, times: Int64s, keyed: Bools, grace: int, ceiling: int) -> Int64s:
    result, recent = np.empty(len(times), np.int64), state[_TIMES:_GAPS]
    for row, time in enumerate(times):
        now = state[_NOW]
        step = grace if abs(time - now) <= grace else _ordinary_step(state, grace)
        behind = time < now - step
        # Late events have a vote only as a stream of their own, which a stuck clock is not.
        votes = not behind or (0 < time - state[_LAST_BEHIND] <= step and not keyed[row])
        state[_LAST_BEHIND] = time if behind else state[_LAST_BEHIND]
        if votes and time != NO_TIME:
            recent[state[_VOTES] % RECENT] = time
            state[_VOTES] += 1
            state[_BEHIND] = min(max(state[_BEHIND] + (1 if behind else -3), 0), RECENT)
        # While nearly all events are behind, the time has run ahead of them, and waits.
        if time > now and state[_BEHIND] < QUORUM:
            if time <= now + step or (state[_VOTES] <= QUORUM and time <= ceiling):
                _move(state, time)
            else:
                _put_to_the_vote(state, step, grace)
        result[row] = state[_NOW]
    return result


@helper
def _put_to_the_vote(state: Int64s, step: int, grace: int) -> None:
    """A jump of so many steps needs as many events in a row, and any jump a majority at most."""
    recent, now, votes = state[_TIMES:_GAPS], state[_NOW], state[_VOTES]
    run, agreed = 0, NEVER
    while run < RECENT and recent[(votes - 1 - run) % RECENT] > now + step:
        agreed, run = min(agreed, recent[(votes - 1 - run) % RECENT]), run + 1
    if (agreed - now - 1) // run >= step:
        agreed = now
        for time in recent:
            if time > agreed and _count_between(recent, time - 1, NEVER) >= QUORUM:
                agreed = time
    if agreed > now + step:
        _move(state, agreed)
        for place in range(votes, votes + RECENT):  # Those that waited may now be in reach.
            if 0 < recent[place % RECENT] - state[_NOW] <= _ordinary_step(state, grace):
                _move(state, recent[place % RECENT])


@helper
def _move(state: Int64s, time: int) -> None:
    if state[_NOW] != NO_TIME:
        state[_GAPS + state[_STEPS] % QUORUM] = time - state[_NOW]
        state[_STEPS] += 1
    state[_NOW] = time


@kernel
def _ordinary_step(state: Int64s, grace: int) -> int:
    """The longest gap is passed over, since it may have been a silence."""
    longest = second = 0
    for gap in state[_GAPS:]:
        longest, second = max(longest, gap), max(second, min(longest, gap))
    return max(grace, 2 * (second or longest))


@helper
def _count_between(times: Int64s, low: int, high: int) -> int:
    """How many are above `low`, and at most `high`."""
    count = 0
    for time in times:
        count += low < time <= high
    return count
