"""Incidents: changes that moved together, each followed until it is back to normal."""

from math import log, sqrt
from urllib.parse import quote

from msgspec import Struct

from .change import Change, ChangeKind, IncidentEnd, Measure, News
from .contrast import LEAST_ODDS_RATIO, has_moved
from .shift import Segment, Shift, Sides
from .timeline import Timeline
from .trends import RATE_KEY, key_of

_MOST_MEMBERS = 96
_STILL_AWAY = 3  # Evidence in one period that a member has not returned.
_EVIDENCE_OF_RETURN = 8
_EVIDENCE_OF_TURN = 12  # Needs no allowance for a search, only for having been found by one.
ESCALATION = 3.0  # The odds ratio at which a change that goes on is news again.
_LEVEL_KEPT = 0.75  # From one period to the next.
_PART_LEFT = 0.6  # Of its move, in the level against which a return is tested.
_PLAIN_IN_A_PERIOD = 5  # The evidence of a move that would soon be told again.


class Member(Struct, array_like=True, eq=False):
    """A change that is being followed, or lately was. It has names, since ids are given away."""

    items: tuple[str, ...]
    rising: bool
    slide: int
    """When it was found, went further or ended."""
    count: float
    size: float
    """Its level: a fading count while it is under way, and out of how many."""
    normal: tuple[float, float] = (0, 0)
    """Its count before it began, and out of how many."""
    measure: Measure = "support"
    incident: str = ""
    """Empty if it is not told of, as part of the rhythm is not."""
    open: bool = False
    start: int = 0
    end: int = 0
    """The slide after the last in which it was under way."""
    dispersion: float = 1
    recovery: float = 0
    """The evidence so far that it is back to normal."""
    excess: float = 0
    settled: bool = False
    told: float = 0
    """Its share when it was found or went further."""
    without: tuple[Segment, ...] = ()
    """The segments that its counts leave out, whose rates had changed before it was found."""

    @property
    def is_told(self) -> bool:
        """Whether it is under way in an incident."""
        return self.open and bool(self.incident)

    @property
    def keys(self) -> set[int]:
        """Of the series that move with it."""
        if self.measure == "rate":
            return {RATE_KEY}
        return {key_of(self.items), *(key_of((item,)) for item in self.items)}

    @property
    def last_slide(self) -> int:
        return max(self.slide, self.end - 1)

    @property
    def normal_share(self) -> float:
        return self.normal[0] / max(self.normal[1], 1)

    @property
    def part_in_excess(self) -> float:
        """Of the transactions that hold it now, if it is a rise that is under way."""
        if not (self.open and self.rising and self.count):
            return 0.0
        return Sides(self.count, self.size, *self.normal).excess / self.count

    def is_subset_of(self, other: "Member") -> bool:
        return self.measure == other.measure == "support" and {*self.items} < {*other.items}

    def has_returned(self, seen: Sides, slide: int, least_share: float) -> bool:
        """Count in a period: a sequential test of its normal level against a changed one.

        `seen` has the normal level with what wider changes add to it.
        """
        count, size, *_ = seen
        normal = (seen.old + 0.5) / (seen.old_size + 1)
        move = (self.count + 0.5) / (self.size + 1) - (self.normal[0] + 0.5) / (self.normal[1] + 1)
        # What has only eased is not over, so the changed level is at most the least that is news.
        most = max(self._least_move(normal, size), least_share)
        level = min(max(normal + min(max(_PART_LEFT * move, -most), most), normal / 4), 1 - 1e-9)
        gain = count * log(normal / level) + (size - count) * log((1 - normal) / (1 - level))
        self.recovery = max(self.recovery + gain / self.dispersion, 0)
        if self.recovery and self._has_moved(seen, self.rising, LEAST_ODDS_RATIO, _STILL_AWAY):
            self.recovery = 0
        if size and not self.recovery:
            own = min(max(count - self._added(seen) * size, 0), size)
            self.end = slide + 1
            self.count, self.size = _LEVEL_KEPT * self.count + own, _LEVEL_KEPT * self.size + size
        return self.recovery > _EVIDENCE_OF_RETURN

    def has_escalated(self, seen: Sides) -> bool:
        told = min(max(self.told + self._added(seen), 0), 1) * self.size
        sides = Sides(seen.new, seen.new_size, told, self.size)
        return self._has_moved(sides, self.rising, ESCALATION, _EVIDENCE_OF_TURN)

    def recurrence(self, seen: Sides) -> Shift | None:
        """After its return, if the newest period has left the normal again, either way."""
        rising = seen.excess > 0
        if not self._has_moved(seen, rising, LEAST_ODDS_RATIO, _EVIDENCE_OF_TURN):
            return None
        evidence = seen.evidence(rising)
        return Shift(self.items, rising, 1, evidence, _EVIDENCE_OF_TURN, recurring=True)

    def _added(self, seen: Sides) -> float:
        return seen.baseline - self.normal_share

    def _least_move(self, normal: float, size: float) -> float:
        """One that doubles or halves the odds, and that a period of this size shows plainly."""
        spread = normal * (1 - normal)
        plain = sqrt(_PLAIN_IN_A_PERIOD * self.dispersion / (2 * max(size, 1)))
        twofold = spread / (1 + normal if self.rising else 2 - normal)
        return max(twofold, (sqrt(spread) + plain) ** 2 - spread)

    def _has_moved(self, sides: Sides, rising: bool, ratio: float, needed: float) -> bool:
        moved = has_moved(*sides, rising, ratio)
        return moved and sides.evidence(rising) > needed * self.dispersion


class Incidents:
    """Keeps a group's members through one slide, and gathers what there is to tell."""

    def __init__(
        self,
        members: list[Member],
        timeline: Timeline,
        slide: int,
        owner: tuple[str, str | None],
        target: str | None,
    ) -> None:
        self.members, self.timeline, self.slide = members, timeline, slide
        self._owner, self._target = owner, target
        self._changes: list[Change] = []
        self._closed: dict[str, None] = {}
        self._opened = 0

    def begin(self, member: Member, since: int | None) -> None:
        """Follow a change. It joins the changes found from the slide `since` on, or else starts
        an incident. With no such slide it is not told of.
        """
        for each in self.members:
            if each.items == member.items and each.measure == member.measure and not each.open:
                each.normal = 0, 0  # It is kept for its incident's list alone.
        if since is not None:
            member.incident = self._incident_for(member, since)
        member.open, member.end, member.told = True, self.slide + 1, member.count / member.size
        self.members.append(member)

    def tell(
        self, member: Member, kind: ChangeKind, now: float, before: float, where: tuple[str, ...]
    ) -> None:
        items, target = member.items, self._target if member.measure == "rate" else None
        change = Change(
            kind,
            self._names(member) if target else items,
            now,
            before,
            measure=member.measure,
            target=target,
            incident=member.incident,
            start=self.timeline.name(member.start),
            excess=round(member.excess),
            where=where,
        )
        self._changes.append(change)

    def company(self, rising: bool, since: int) -> int:
        """How many changes in this direction have been told from the slide `since` on."""
        going = [each for each in self.members if each.slide >= since and each.open]
        return len([each for each in going if each.rising == rising and each.incident])

    def close(self, member: Member, settled: bool = False) -> None:
        member.open, member.settled = False, settled
        if settled:
            member.normal, member.end = (0, 0), self.slide + 1
        else:
            member.slide = self.slide
        if member.incident:
            self._closed[member.incident] = None

    def settle(self, before: int) -> list[Member]:
        """Take as the new normal what began before this slide, and the oldest of too many."""
        members = [each for each in self.members if each.open]
        spare = len(members) - _MOST_MEMBERS
        settled = [each for at, each in enumerate(members) if each.start < before or at < spare]
        for member in settled:
            self.close(member, settled=True)
        return settled

    def news(self, horizon: int) -> News:
        """Also forgets the members that ended before the slide `horizon`."""
        members = self.members
        going = {each.incident for each in members if each.open}
        ended = [self._end(incident) for incident in self._closed if incident not in going]
        going.discard("")
        closed = [each for each in members if not each.open]
        gone = {each for each in closed if each.last_slide < horizon and each.incident not in going}
        gone.update(closed[:-_MOST_MEMBERS])
        members[:] = [each for each in members if each not in gone]
        changes = sorted(self._changes, key=lambda change: -abs(change.excess))
        return News(tuple(changes), tuple(ended))

    def _incident_for(self, new: Member, since: int) -> str:
        for each in reversed(self.members):
            if each.is_told and each.slide >= (since if each.rising == new.rising else self.slide):
                return each.incident
        self._opened += 1
        (view, group), now = self._owner, self.timeline.name(self.slide + 1)
        return f"{view}/{quote(group or '', safe='')}/{now}#{self._opened}"

    def _end(self, incident: str) -> IncidentEnd:
        members = [each for each in self.members if each.incident == incident]
        members.sort(key=lambda each: -abs(each.excess))
        return IncidentEnd(
            incident,
            "settled" if members[0].settled else "returned",
            self.timeline.name(min(each.start for each in members)),
            self.timeline.name(max(each.end for each in members)),
            tuple(dict.fromkeys(map(self._names, members))),
            round(members[0].excess),
        )

    def _names(self, member: Member) -> tuple[str, ...]:
        if member.measure == "rate" and self._target:
            return tuple(sorted({*member.items, self._target}))
        return member.items
