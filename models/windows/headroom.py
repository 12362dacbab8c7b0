"""How many more baskets a miner can take before it has anything to do but store them."""

from ..data.quantities import NEVER, NO_TIME
from .budget import too_many_groups
from .clock import EventClock
from .scheduler import ROW_VOLUME, Scheduler


class Headroom:
    """Baskets within it close no slide, are not late, and bring no check of the memory budget.

    It holds until the miner is next fed.
    """

    def __init__(self, scheduler: Scheduler, clock: EventClock) -> None:
        slides, first_open = scheduler.slides, scheduler.first_open
        self._intake, self._slides = scheduler.store.intake, slides
        self._rows: dict[str | None, int] = {}
        self._volume = scheduler.seal_every - scheduler.counters.volume % scheduler.seal_every
        self._times = range(NO_TIME, NEVER)
        if slides.timed and first_open != NO_TIME:
            self._times = range(
                slides.start(first_open), slides.start(first_open + 1) + clock.grace
            )
        unsettled = slides.timed and (first_open == NO_TIME or clock.latest >= self._times.stop)
        if unsettled or too_many_groups(len(self._intake.groups), scheduler.budget):
            self._volume = 0

    def take(self, items: int, time: int, group: str | None) -> bool:
        """Whether there is room for a basket with so many items. If so, it is now used."""
        if group not in self._rows:
            if (position := self._intake.position_of(group)) is None:
                return False
            length = NEVER if self._slides.timed else self._slides.length
            self._rows[group] = length - position % length
        rows, volume = self._rows[group] - 1, self._volume - items - ROW_VOLUME
        if fits := rows > 0 and volume > 0 and time in self._times:
            self._rows[group], self._volume = rows, volume
        return fits
