"""A change that a detector suspects, before it is reviewed."""

from typing import NamedTuple

from ...gpu_kernels.arrays import Int64s
from .change import Measure
from .contrast import divergence, sides

Segment = tuple[str, ...]


class Sides(NamedTuple):
    """A count and what it is out of: since a change began, and before."""

    new: float
    new_size: float
    old: float
    old_size: float

    @classmethod
    def of(cls, counts: Int64s, sizes: Int64s, span: int) -> "Sides":
        """From the counts and the sizes of periods, newest first."""
        return cls(*sides(counts.tolist(), sizes.tolist(), span))

    @property
    def share(self) -> float:
        return self.new / max(self.new_size, 1)

    @property
    def baseline(self) -> float:
        return self.old / max(self.old_size, 1)

    @property
    def excess(self) -> float:
        return self.new - self.baseline * self.new_size

    def evidence(self, rising: bool) -> float:
        """Negative if the move is the other way."""
        return divergence(*self) if rising else -divergence(*self)


class Shift(NamedTuple):
    items: tuple[str, ...]
    """Of a rate, its segment."""
    rising: bool
    span: int
    """How many of the newest periods it has lasted."""
    evidence: float
    needed: float
    """The evidence that makes it significant, given all that its detector tried."""
    measure: Measure = "support"
    building: bool = False
    """Whether its evidence is against a level that is older than the periods compared."""
    in_company: bool = False
    """Whether several changes in its direction have just been told."""
    recurring: bool = False
    """Whether the periods just before it hold an earlier change of the same items."""
    without: tuple[Segment, ...] = ()
    """Of a rate, the segments that were left out of both sides."""

    @property
    def margin(self) -> float:
        return self.evidence - self.needed


def odds(count: float, size: float) -> float:
    """Half a transaction on each side keeps them finite."""
    return (count + 0.5) / (size - count + 0.5)


def factor(new: float, old: float, rising: bool) -> float:
    """By how many times odds have moved that way."""
    return new / old if rising else old / new
