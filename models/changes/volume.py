"""Changes in the number of transactions in a slide of time."""

from collections.abc import Callable
from math import log

from msgspec import Struct

from .incidents import ESCALATION, Incidents, Member
from .rhythm import Rhythm
from .shift import factor
from .timeline import DAY, WEEK, Timeline

LEAST_VOLUME = 8  # In one slide, for a group's volume to be followed from then on.
_KEY = 0
_LEAST_RATIO = 1.8
_NEAR_RATIO = 1.4  # Within this a slide is normal.
_NEEDED = 14
_LEVEL_MEMORY = 8  # Slides. A run is no longer either.
_HABIT_MEMORY = 64
_MOST_SURPRISE = 16
_LEAST_HISTORY = 3
_MOST_KEPT = 1008  # A week of slides of ten minutes.


class Volume(Struct, array_like=True):
    slide: int
    """The last that was counted."""
    level: float = 0
    dispersion: float = 1
    learnt: int = 0
    """From how many slides."""
    run: list[tuple[int, float]] = []
    """The newest slides while they are all high or all low: each count, and what was expected."""
    past: list[int] = []
    """The newest slides' counts, if slides are long enough for the rhythm to show between two."""


def follow_volume(
    volume: Volume,
    count: int,
    incidents: Incidents,
    rhythm: Rhythm,
    full: bool,
    design_effect: Callable[[int], float],
) -> None:
    """Count in a slide. It is expected to lie between the level and the same slide of earlier days
    or weeks. Nothing is told unless the window is `full`. `design_effect` is that of the
    transactions from a slide on.
    """
    slide, lags = incidents.slide, _lags(incidents.timeline)
    volume.past += [0] * min(slide - volume.slide - 1, _MOST_KEPT)
    ages = [slide - incidents.timeline.earlier(slide, lag) for lag in lags]
    usual = [volume.past[-age] for age in ages if 0 < age <= len(volume.past)]
    if ages and len(volume.past) == ages[0]:  # The rhythm is no longer a surprise.
        volume.dispersion, volume.learnt = 1, 0
    kept = lags[-1] // incidents.timeline.length if lags else 0
    volume.slide, volume.past = slide, [*volume.past, count][-kept:] if kept else []
    references = [volume.level or count, *usual]
    expected = min(max(count, min(references)), max(references))

    member = next((it for it in incidents.members if it.open and it.measure == "volume"), None)
    if member is not None:
        if factor(count + 1, expected + 1, member.rising) > _NEAR_RATIO:
            member.end, member.excess = slide + 1, member.excess + count - expected
            if member.slide == slide - 1:  # It may have begun late in its own slide.
                member.told = (max if member.rising else min)(member.told, count)
            elif _has_escalated(member, count, expected, volume.dispersion):
                _escalate(member, count, incidents, rhythm)
            member.count, member.recovery = count, 0
            rhythm.note(_KEY, member.rising, slide, count + 1, _NEEDED)
            return
        # A thin slide may look normal by chance.
        member.recovery += _evidence(count, member.count) / max(volume.dispersion, 1)
        if member.recovery < _NEEDED / 2:
            return
        incidents.close(member)

    _extend_run(volume, count, expected)
    total, wanted = sum(each for each, _ in volume.run), sum(each for _, each in volume.run)
    evidence, rising = _evidence(total, wanted) / max(volume.dispersion, 1), total > wanted
    significant = evidence >= _NEEDED and factor(total + 1, wanted + 1, rising) >= _LEAST_RATIO
    span, start = len(volume.run), slide + 1 - len(volume.run)
    if significant and rising:  # As one visitor's requests are not.
        significant = _evidence(total, wanted) >= _NEEDED * design_effect(start)
    if not significant or volume.learnt < _LEAST_HISTORY:
        _learn(volume, count, expected)
        return

    volume.run = []
    member = Member((), rising, slide, count, 1, (wanted, span), "volume", start=start)
    member.excess = total - wanted
    is_news = full and not rhythm.expects(_KEY, rising, start, count + 1)
    rhythm.note(_KEY, rising, start, count + 1, evidence)
    if not full:
        volume.level = count
        return
    incidents.begin(member, start - 1 if is_news else None)
    if is_news:
        incidents.tell(member, "rose" if rising else "fell", count, wanted / span, ())


def settle_volume(volume: Volume, count: int) -> None:
    """Take a slide's count as the level."""
    volume.level, volume.run = count, []


def _has_escalated(member: Member, count: int, expected: float, dispersion: float) -> bool:
    further = factor(count + 1, member.told + 1, member.rising) > ESCALATION
    far = factor(count + 1, expected + 1, member.rising) > ESCALATION
    return further and far and _evidence(count, member.told) >= _NEEDED * max(dispersion, 1)


def _escalate(member: Member, count: int, incidents: Incidents, rhythm: Rhythm) -> None:
    member.told, member.slide = count, incidents.slide
    if member.incident and not rhythm.expects(_KEY, member.rising, incidents.slide, count + 1):
        incidents.tell(member, "rose" if member.rising else "fell", count, member.count, ())


def _lags(timeline: Timeline) -> tuple[int, ...]:
    if WEEK // timeline.length > _MOST_KEPT or not timeline.cycles:
        return ()
    return (DAY, 2 * DAY, WEEK) if DAY in timeline.cycles else (WEEK, 2 * WEEK)


def _extend_run(volume: Volume, count: int, expected: float) -> None:
    rising = count > expected
    if volume.run and rising != (volume.run[0][0] > volume.run[0][1]):
        volume.run = []
    away = factor(count + 1, expected + 1, rising) > _NEAR_RATIO
    volume.run = [*volume.run[1 - _LEVEL_MEMORY :], (count, expected)] if away else []


def _learn(volume: Volume, count: int, expected: float) -> None:
    """A short run stays out of the level, and is one surprise."""
    if len(volume.run) < 2 or volume.learnt < _LEAST_HISTORY:
        volume.learnt += 1
        deviance = 2 * _evidence(count, expected)
        if volume.learnt > _LEAST_HISTORY:
            deviance = min(deviance, _MOST_SURPRISE * max(volume.dispersion, 1))
        volume.dispersion += (deviance - volume.dispersion) / min(volume.learnt, _HABIT_MEMORY)
    if len(volume.run) in (0, _LEVEL_MEMORY) or volume.learnt <= _LEAST_HISTORY:
        # Where earlier days tell what to expect, the level need only be the slide before.
        memory = 1 if expected != volume.level else min(volume.learnt, _LEVEL_MEMORY)
        volume.level += (count - volume.level) / memory


def _evidence(count: float, expected: float) -> float:
    """The log of the Poisson likelihood ratio."""
    count, expected = count + 0.5, expected + 0.5
    return count * log(count / expected) - count + expected
