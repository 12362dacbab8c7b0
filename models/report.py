"""What a miner knows about one group at one moment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import quote

from ..gpu_kernels.arrays import Floats, Int64s
from .causes.analysis import find_causes
from .causes.differences import count_baseline
from .changes.change import Change, IncidentEnd
from .data.origins import Origins
from .errors import SettingsError
from .examples import ExampleFinder
from .index.index import Index
from .itemsets.analysis import FrequentItemsets, find_itemsets
from .itemsets.listing import Itemsets
from .question import Kind, MinerName, Question
from .recommendations.analysis import Suggester, suggester_of
from .recommendations.baskets import Recommendation
from .recommendations.table import SuggestionTable
from .rules.analysis import LONGEST_ALL, find_whole_list, is_whole
from .rules.evidence import Evidence, select_causes
from .rules.listing import Rules
from .rules.ranking import before_ranking, ranked
from .tables import ROWS_IN_HTML, arrow_table, html_table, polars_frame
from .values import find_valued_itemsets

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Report:
    """The answers for one stretch of a stream. An analysis runs when its result is first read."""

    view: str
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
    total: int | float
    """The number of transactions, or their density."""
    error: float
    """The most by which a support differs from the true one."""
    changes: tuple[Change, ...]
    """What has just changed, or differs from a baseline.

    Of provisional reports, only the one that ends the input has any.
    """
    ended: tuple[IncidentEnd, ...] = ()
    """The incidents that have just ended."""
    settings: Question = field(repr=False, compare=False)
    _sampled: bool = field(repr=False)
    _index: Index = field(repr=False, compare=False)
    _with_rare: Callable[[], "Report"] | None = field(default=None, repr=False, compare=False)
    """Makes the report again with all items, if the rare ones were left out of the index."""
    _origins: Origins = field(default_factory=Origins, repr=False, compare=False)
    _results: dict[object, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def id(self) -> str:
        end = "" if self.end is None else self.end
        final_id = f"{self.view}/{quote(self.group or '', safe='')}/{end}"
        return final_id if self.final else f"{final_id}/{self.position}"

    @property
    def kind(self) -> Kind:
        return self.settings.kind

    @property
    def itemsets(self) -> Itemsets:
        """By falling count, and then by their items. With `rank="value"`, by value before those."""
        if not self.settings.examples:
            return self._listed().itemsets
        if ExampleFinder not in self._results:
            self._results[ExampleFinder] = self._examples().of_itemsets(self._listed().itemsets)
        return cast(Itemsets, self._results[ExampleFinder])

    @property
    def counts(self) -> Int64s | Floats:
        return self.itemsets.counts

    @property
    def min_support(self) -> float:
        """The threshold in force, as a share of `total`."""
        return self._listed().min_support

    @property
    def complete(self) -> bool:
        """False where itemsets may be missing."""
        return self._listed().complete and not self._sampled

    @property
    def baseline_total(self) -> int | None:
        """With `against`, the number of transactions there. Nothing differs from an empty one."""
        return self._result(count_baseline)

    def rules(
        self,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        target: str | None = None,
    ) -> Rules:
        """The association rules, most significant first. The limits default to the miner's.

        If the miner has a `target`, these are the rules that explain it, best explanation first.
        Of several targets, `target` chooses one. The default is the first.
        """
        targets = [each.text for each in self.settings.target]
        if target is not None and target not in targets:
            raise SettingsError(f"{target!r} is not one of the miner's targets, {targets}")
        if targets:
            causes = self._result(find_causes)[target or targets[0]]
            rules = select_causes(causes, before_ranking(self.settings), min_confidence, min_lift)
        else:
            rules = self._evidence().rules(min_confidence, min_lift)
        rules = ranked(rules, self._index, self.settings)
        return self._examples().of_rules(rules) if self.settings.examples else rules

    def recommend(self, basket: Iterable[object], n: int = 5) -> list[Recommendation]:
        """At most `n` items that the basket lacks, by their summed scores in its items' lists."""
        return self.recommendations.recommend(basket, n)

    @property
    def recommendations(self) -> SuggestionTable:
        """Each item's 50 best suggestions, whatever the threshold."""
        if SuggestionTable not in self._results:
            whole = self._with_rare() if self._with_rare else self
            table = whole._result(suggester_of).table(whole._index, self.settings)
            self._results[SuggestionTable] = table
        return cast(SuggestionTable, self._results[SuggestionTable])

    def to_pandas(self) -> "pandas.DataFrame":
        """The itemsets in mlxtend's columns, `support` and `itemsets`, and any others."""
        import pandas

        itemsets = pandas.Series([frozenset(each.items) for each in self.itemsets], dtype=object)
        frame = pandas.DataFrame({"support": self.itemsets.supports, "itemsets": itemsets})
        columns = self.itemsets.columns() if type(self.itemsets) is not Itemsets else {}
        return frame.assign(**{it: columns[it] for it in ("value", "examples") if it in columns})

    def to_arrow(self) -> "pyarrow.Table":
        """The itemsets in the columns `items`, which holds lists, `count` and `support`."""
        return arrow_table(self.itemsets.columns())

    def to_polars(self) -> "polars.DataFrame":
        """The same as `to_arrow`."""
        return polars_frame(self.itemsets.columns())

    def _repr_html_(self) -> str:
        if self.settings.gives_rules:
            return self.rules()._repr_html_()
        group, rows = "" if self.group is None else f"{self.group}: ", len(self.itemsets)
        caption = f"{group}{rows:,} {self.kind} itemsets in {self.total:,.0f} transactions"
        return html_table(caption, self.itemsets.columns(ROWS_IN_HTML), rows, self.complete)

    def read_from(self, origins: Origins) -> "Report":
        """With its examples named as places in these sources, and not as positions."""
        return replace(self, _origins=origins)

    def settled(self) -> "Report":
        """Run the analyses that the settings ask for, while the miner's caches can serve them."""
        self._result(suggester_of)  # It can serve them later too.
        if self.settings.target:
            self._result(find_causes)
            return self
        self._listed()
        if self.settings.rules and not self._lists_everything():
            self._evidence()
        return self

    def __eq__(self, other: object) -> bool:
        names = [each.name for each in fields(self) if each.compare]
        return isinstance(other, Report) and all(
            getattr(self, name) == getattr(other, name)
            for name in (*names, "kind", "min_support", "complete", "itemsets")
        )

    def _result(self, analysis: Callable[[Index, Question], Result]) -> Result:
        if analysis not in self._results:
            self._results[analysis] = analysis(self._index, self.settings)
        return cast(Result, self._results[analysis])

    def _listed(self) -> FrequentItemsets:
        return self._result(find_valued_itemsets if self.settings.value_field else find_itemsets)

    def _examples(self) -> ExampleFinder:
        return ExampleFinder(self._index, self.settings, self._origins)

    def _lists_everything(self) -> bool:
        return is_whole(self.settings) and (
            self.kind != "all" or len(self._listed().itemsets) < LONGEST_ALL
        )

    def _evidence(self) -> Evidence:
        if Evidence not in self._results:
            whole: FrequentItemsets = self._result(
                find_itemsets if self._lists_everything() else find_whole_list
            )
            whole = whole._replace(complete=whole.complete and not self._sampled)
            self._results[Evidence] = Evidence(
                before_ranking(self.settings), whole, self._index.observations
            )
        return cast(Evidence, self._results[Evidence])


def recommend_once(report: Report, basket: Sequence[str], n: int) -> list[Recommendation]:
    """`report.recommend`, for a report that is asked once: only the basket's items get lists."""
    whole = report._with_rare() if report._with_rare else report
    return Suggester(only=basket).table(whole._index, report.settings).recommend(basket, n)
