"""Slides as a change needs them: by name, by the local clock, and a day or a week earlier."""

from ..data.quantities import MILLISECONDS, iso_time
from ..windows.slides import Slides

DAY, WEEK = MILLISECONDS["d"], MILLISECONDS["w"]


class Timeline:
    def __init__(self, slides: Slides) -> None:
        self._slides = slides
        self.timed, self.length = slides.timed, slides.length

    def name(self, slide: int) -> int | str:
        """Where it starts, as a report says so."""
        start = self._slides.start(slide)
        return iso_time(start) if self.timed else start

    def local(self, slide: int) -> int:
        """Where it starts, in milliseconds of a clock whose days are all alike."""
        return self._slides.local(self._slides.start(slide))

    @property
    def cycles(self) -> tuple[int, ...]:
        """The lengths of the rhythms that slides are short enough to show."""
        return tuple(cycle for cycle in (DAY, WEEK) if self.timed and self.length < cycle)

    def earlier(self, slide: int, lag: int) -> int:
        """The slide at the same local time, so many milliseconds before."""
        guess = slide - lag // self.length
        return guess + round((self.local(slide) - lag - self.local(guess)) / self.length)
