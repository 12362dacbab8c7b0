"""A list of rules that stays in arrays until someone asks for one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM
from ..data.origins import Example
from ..data.ragged import offsets_of
from ..data.rows import Rows
from ..tables import ROWS_IN_HTML, Tabular, html_table

if TYPE_CHECKING:
    import pandas

ROUNDING = 1e-12  # Measures from densities that are closer than this are equal.


class Rule(NamedTuple):
    """Transactions that hold `antecedent` tend to hold the one item of `consequent`."""

    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    count: int | float  # type: ignore[assignment]  # The field's word, though tuples have a method.
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float
    kulczynski: float
    risk_ratio: float
    p_value: float
    baseline: float | None = None
    """The confidence in a target's baseline, if that has the antecedent."""
    value: float | None = None
    """With `value_field`: that of the itemset of both sides, if they are all items."""
    examples: list[Example] | None = None


class Context(NamedTuple):
    """What the search for a target's causes has found beside its rules."""

    hits: int | float
    """How many transactions meet the target."""
    baseline_hits: int | float | None = None
    baseline_total: int | float | None = None
    cutoff: float | None = None
    """The value of its percentile, unless that is taken `per` a field."""
    chronic: tuple[tuple[str, ...], ...] = ()
    """What explains it in the baseline too, and has not risen."""
    restating: tuple[str, ...] = ()
    """Fields that only restate it."""
    left_out: tuple[str, ...] = ()
    """Fields that are ids or times."""


class RuleSupports(NamedTuple):
    """Rules as codes and counts. Antecedents are sorted, and padded at the end with `NO_ITEM`."""

    antecedents: Int32s
    consequents: Int32s
    joint: Floats
    """The support of both sides together. The next two are those of each side."""
    antecedent: Floats
    consequent: Floats

    def itemsets(self) -> Rows:
        """Of both sides."""
        items = np.column_stack((self.antecedents, self.consequents))
        return Rows(offsets_of(self.sizes + 1), items[items != NO_ITEM].astype(np.int32))

    def take(self, chosen: Int64s) -> "RuleSupports":
        return RuleSupports._make(column.take(chosen, axis=0) for column in self)

    @property
    def sizes(self) -> Int64s:
        """Of the antecedents."""
        sizes: Int64s = (self.antecedents != NO_ITEM).sum(axis=1)
        return sizes

    @property
    def confidence(self) -> Floats:
        return self.joint / self.antecedent

    def lift(self, total: float) -> Floats:
        """One division, so that independent items have a lift of exactly 1."""
        return self.joint * total / (self.antecedent * self.consequent)

    def reach(self, confidence: float, lift: float, total: float) -> Bools:
        slack = 1 if isinstance(total, int) else 1 + ROUNDING
        return (self.confidence * slack >= confidence) & (self.lift(total) * slack >= lift)

    def leverage(self, total: float) -> Floats:
        return (self.joint - self.antecedent * self.consequent / total) / total


@dataclass(frozen=True, eq=False, slots=True, kw_only=True)
class Rules(Sequence[Rule], Tabular):
    """Rules, best first."""

    names: Sequence[str]
    supports: RuleSupports
    log_p: Floats
    total: int | float
    min_support: float
    """The threshold in force. With a target it is a share of the target's transactions."""
    complete: bool
    """False where rules may be missing."""
    target: str | None = None
    leading: int = 0
    """With a target: how many of the first rules are distinct explanations of it."""
    baseline: Floats | None = None
    values: Floats | None = None
    context: Context | None = None
    examples: list[list[Example]] | None = None

    def take(self, chosen: Int64s) -> Self:
        """The rules at these places. To keep `leading` true, the leading must come first."""
        supports, leading = self.supports.take(chosen), int((chosen < self.leading).sum())
        arrays = {name: getattr(self, name) for name in ("log_p", "baseline", "values")}
        taken = {name: each[chosen] for name, each in arrays.items() if each is not None}
        if self.examples is not None:
            taken["examples"] = [self.examples[each] for each in chosen.tolist()]
        return replace(self, supports=supports, leading=leading, **taken)

    def columns(self) -> dict[str, Any]:
        """The fields of `Rule`: lists of lists of names, and arrays of numbers."""
        antecedents, consequents = (list(map(list, side)) for side in self._sides())
        return {"antecedent": antecedents, "consequent": consequents} | self.measures()

    def measures(self) -> dict[str, Any]:
        """The columns beside the two sides."""
        supports, total = self.supports, self.total
        _, _, joint, antecedent, consequent = supports
        confidence = supports.confidence
        # Densities that should be equal may differ by rounding, which must not turn a sign.
        without, elsewhere = (total - antecedent).clip(0), consequent - joint
        with np.errstate(divide="ignore", invalid="ignore"):
            conviction = (1 - consequent / total).clip(0) / (1 - confidence)
            risk_ratio = confidence * without / elsewhere
        optional = {"baseline": self.baseline, "value": self.values}
        columns = {
            "count": joint.astype(np.int64) if isinstance(total, int) else joint,
            "support": joint / (total if self.target is None else consequent),
            "confidence": confidence,
            "lift": supports.lift(total),
            "leverage": supports.leverage(total),
            "conviction": np.where(confidence < 1, conviction, np.inf),
            "kulczynski": (confidence + joint / consequent) / 2,
            "risk_ratio": np.where(without > 0, risk_ratio, 1.0),
            "p_value": np.exp(self.log_p),
        } | {name: np.ma.masked_invalid(it) for name, it in optional.items() if it is not None}
        return columns if self.examples is None else columns | {"examples": self.examples}

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each rule. `antecedents` and `consequents` are frozensets, as in mlxtend."""
        import pandas

        left, right = (pandas.Series(map(frozenset, it), dtype=object) for it in self._sides())
        return pandas.DataFrame({"antecedents": left, "consequents": right} | self.measures())

    def _repr_html_(self) -> str:
        caption = f"{len(self):,} rules" + (f" for {self.target}" if self.target else "")
        head = self.take(np.arange(min(len(self), ROWS_IN_HTML))).columns()
        return html_table(caption, head, len(self), self.complete)

    def __len__(self) -> int:
        return len(self.log_p)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        if not isinstance(index, slice):
            index = range(len(self))[index]
            return self[index : index + 1][0]
        some = self.take(np.arange(*index.indices(len(self))))
        measures = some.measures()
        own = (measures.get(name, repeat(None)) for name in Rule._fields[2:])
        plain = (it.tolist() if isinstance(it, np.ndarray) else it for it in own)
        return list(map(Rule, *some._sides(), *plain))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        more = f" and {len(self) - 3:,} more" if len(self) > 3 else ""
        return f"<{self[:3]}{more}>"

    def _sides(self) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
        """Names are looked up a column at a time, which is several times faster than by rule."""
        supports, name = self.supports, self.names.__getitem__
        padded = zip(*(map(name, codes) for codes in supports.antecedents.T.tolist()), strict=True)
        sized = zip(padded, supports.sizes.tolist(), strict=True)
        consequents = zip(map(name, supports.consequents.tolist()))
        return [items[:size] for items, size in sized], list(consequents)
