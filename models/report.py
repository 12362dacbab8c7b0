"""What a miner knows about one group at one moment."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

from ..gpu_kernels.arrays import Floats, Int64s
from .changes.change import Change
from .itemsets.listing import Itemsets
from .settings import Kind

if TYPE_CHECKING:
    import pandas

    from .rules.evidence import Evidence
    from .rules.listing import Rules
    from .rules.recommender import Recommendation

MinerName = Literal["window", "fading"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """The frequent itemsets of a stretch of a stream, by falling count and then by their items."""

    miner: MinerName
    group: str | None
    seq: int
    """Counts the group's final reports from 1. A provisional report has the number of the next."""
    time: str | None
    """The newest event time among the transactions so far."""
    final: bool
    start: int | str | None
    end: int | str | None
    """On a time clock, neither is known before the first transaction."""
    position: int
    """How many transactions the group has had, which tells provisional reports apart."""
    kind: Kind
    min_support: float
    """The threshold in force, as a share of `total`."""
    complete: bool
    """False where itemsets may be missing."""
    error: float
    """The most by which a support differs from the true one."""
    itemsets: Itemsets
    changes: tuple[Change, ...] = ()
    """What has just changed, if the window miner was asked. A provisional report has none."""
    _evidence: "Evidence" = field(compare=False, repr=False)

    @property
    def id(self) -> str:
        end = "" if self.end is None else self.end
        final_id = f"{self.miner}/{quote(self.group or '', safe='')}/{end}"
        return final_id if self.final else f"{final_id}/{self.position}"

    @property
    def total(self) -> int | float:
        """The number of transactions, or their density."""
        return self.itemsets.total

    @property
    def counts(self) -> Int64s | Floats:
        return self.itemsets.counts

    def rules(self, min_confidence: float | None = None, min_lift: float | None = None) -> "Rules":
        """The association rules, most significant first. The limits default to the miner's.

        If the miner has a `target`, these are the rules that explain it, best explanation first.
        """
        return self._evidence.rules(min_confidence, min_lift)

    def recommend(self, basket: Iterable[object], n: int = 5) -> list["Recommendation"]:
        """At most `n` items that the basket lacks, by the confidence of the rule behind each."""
        return self._evidence.recommender().recommend(basket, n)

    def to_pandas(self) -> "pandas.DataFrame":
        """The itemsets in mlxtend's columns, `support` and `itemsets`."""
        import pandas

        itemsets = pandas.Series([frozenset(each.items) for each in self.itemsets], dtype=object)
        return pandas.DataFrame({"support": self.itemsets.supports, "itemsets": itemsets})
