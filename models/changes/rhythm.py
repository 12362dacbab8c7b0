"""Daily and weekly seasonality, the rhythm: when each series was unusually high or low.

A steady stream leaves next to nothing here, and a rhythm needs no window to hold it.
"""

from msgspec import Struct

from .shift import factor
from .timeline import DAY, WEEK, Timeline

_MOST_EPISODES = 384
_LONGEST_LAG = 2 * WEEK
_LEEWAY = DAY // 48
BEYOND_USUAL = 2  # The factor by which odds must pass an earlier episode's to be news.


class Episode(Struct, array_like=True):
    """A stretch of local time in which a series was high, or low."""

    start: int
    end: int
    rising: bool
    odds: float
    """The furthest that they went."""
    evidence: float


Episodes = dict[int, list[Episode]]
"""By the series' key, oldest first."""


class Rhythm:
    """Reads and writes the episodes at the end of a slide."""

    def __init__(self, episodes: Episodes, timeline: Timeline, slide: int) -> None:
        self._episodes, self._timeline, self._slide = episodes, timeline, slide

    def note(self, key: int, rising: bool, since: int, odds: float, evidence: float) -> None:
        """The series has been at these odds from the slide `since` until now."""
        if not self._timeline.cycles:
            return
        start, end = self._timeline.local(since), self._timeline.local(self._slide + 1)
        episodes = self._episodes.setdefault(key, [])
        last = next((each for each in reversed(episodes) if each.rising == rising), None)
        if last is not None and last.end + _LEEWAY >= start:
            last.end, last.evidence = end, max(last.evidence, evidence)
            last.odds = max(last.odds, odds) if rising else min(last.odds, odds)
        else:
            episodes.append(Episode(start, end, rising, odds, evidence))

    def expects(self, key: int, rising: bool, since: int, odds: float) -> bool:
        """Whether the series went about as far at the time of the slides from `since` on:
        yesterday, on the same day of an earlier week, or on any two days.
        """
        if key not in self._episodes:
            return False
        timeline = self._timeline
        start, end = timeline.local(since), timeline.local(self._slide + 1)
        step = timeline.cycles[0]
        leeway = _LEEWAY if step == DAY else 0
        lags = {
            lag
            for each in self._episodes[key]
            if each.rising == rising and each.end < start
            if factor(odds, each.odds, rising) < BEYOND_USUAL
            for lag in range(step, _LONGEST_LAG + 1, step)
            if max(each.end - each.start, end - start) < lag
            if each.start - leeway < end - lag and start - lag < each.end + leeway
        }
        return len(lags) > 1 or any(lag == DAY or not lag % WEEK for lag in lags)

    def tidy(self) -> None:
        """Forget the stale, and past the limit the weakest."""
        strengths = sorted(each.evidence for own in self._episodes.values() for each in own)
        horizon = self._timeline.local(self._slide) - _LONGEST_LAG - DAY
        least = strengths[-_MOST_EPISODES - 1] if len(strengths) > _MOST_EPISODES else 0
        for key, episodes in [*self._episodes.items()]:
            episodes[:] = [
                each for each in episodes if each.end > horizon and each.evidence > least
            ]
            if not episodes:
                del self._episodes[key]
