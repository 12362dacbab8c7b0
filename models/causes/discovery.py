"""Subgroup discovery: the rules that tell some rows, the hits, from the others."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Bools
from ..data.conditions import KEPT, Condition
from ..data.rows import numbering
from ..index.index import Index
from ..itemsets.genetic import search_sub_window
from ..itemsets.list_budget import ListBudget
from ..question import Question
from ..rules.significance import log_search_space
from ..store.samples import even_sample
from .candidates import SubgroupLimits, log_correction
from .explanations import LOG_SIGNIFICANT, Explainer
from .fields import Fields, fields_of
from .kept_counts import KeptCounts
from .restating import restating_fields
from .scores import log_chance
from .search import FoundRules, RuleSearch, count_in
from .stretches import Stretches, refuse_past_budget
from .subgroups import HITS, POOL, Sample, Subgroup, Subgroups, padded, unpadded

_MOST_CONDITIONS = 8  # For the beam search.


class Discovery:
    """`kinds` has the rows of each kind of count, and `own` the ids that may not explain.

    With the name of a `target`, counts are kept for the next index.
    """

    def __init__(
        self,
        index: Index,
        settings: Question,
        stretches: Stretches,
        kinds: Sequence[Bools],
        own: Sequence[int] = (),
        target: str | None = None,
    ) -> None:
        self._index, self._settings, self.unit = index, settings, index.unit or 1
        samples = [Sample(stretches.parts, chosen, len(stretches.names)) for chosen in kinds]
        self.threshold = min(settings.threshold(samples[HITS].total, self.unit), 2**62)
        self.fields, items = self._conditions(stretches, samples, own)
        numeric, compared = self.fields.numeric, len(samples) > 2
        refuse_past_budget(index, len(stretches.present), len(items), len(numeric))
        # In a test of significance, densities count as their effective sample size.
        worth = index.observations / index.weight if index.unit and index.weight else 1.0
        self.subgroups = subgroups = Subgroups(samples, items, numeric, worth)
        self.totals, self.restating = subgroups.totals, restating_fields(self.fields, subgroups)

        longest = settings.max_size - 1 if settings.max_size else len(items) + len(numeric)
        self.rules = self._search(longest, target)
        codes, self.counts = self.rules.antecedents, worth * self.rules.counts
        if compared:
            self.counts = np.vstack((self.counts, subgroups.count(codes, slice(2, None))))

        self.limits = self._limits(min(longest, max(codes.shape[1], _MOST_CONDITIONS)))
        self._seeds: list[Subgroup] | None = [] if numeric or compared else None
        if self.rules.threshold > self.threshold:
            self._seeds = self._evolved()

    def explainer(self, banned: frozenset[str] = frozenset()) -> Explainer:
        rules = self.rules.antecedents, self.counts
        return Explainer(self.subgroups, self.limits._replace(banned=banned), rules, self._seeds)

    def stands_out(self, subgroup: Subgroup, searches: int = 1) -> bool:
        """Whether it is significant among all rows, and not only in what others have left."""
        correction = log_correction(self.subgroups, self.limits, padded([subgroup]))
        log_p = log_chance(self.subgroups.count_in_all(subgroup), self.totals) + correction
        return bool(log_p[0] + np.log(searches) < LOG_SIGNIFICANT)

    def _conditions(
        self, stretches: Stretches, samples: Sequence[Sample], own: Sequence[int]
    ) -> tuple[Fields, dict[str, int]]:
        """The fields that may explain, and the ids of their items that are frequent in the hits."""
        names, against = stretches.names, self._settings.against
        usable = sum(each.item_counts for each in samples[POOL::2]) > np.zeros(len(names))
        usable[list(own)] = False
        if isinstance(against, Condition) and against.field:
            usable[[*stretches.values_of(against.field)]] = False
        if self._index.vocabulary.has_kept:
            usable &= stretches.notes.of(KEPT, lambda some: [it[:1] == KEPT for it in some]) == 0
        frequent = np.flatnonzero(usable & (samples[HITS].item_counts >= self.threshold))
        fields = fields_of(stretches, np.flatnonzero(usable), frequent)
        frequent = frequent[np.isin(frequent, np.concatenate([frequent[:0], *fields.ids.values()]))]
        return fields, {names[each]: each for each in frequent.tolist()}

    def _search(self, longest: int, target: str | None) -> FoundRules:
        index, ids, (hits, pool, *_) = self._index, self.subgroups.ids, self.subgroups.samples
        in_hits, in_pool = (count_in(index.device.columns(each.bitmap)) for each in (hits, pool))
        if target and KeptCounts.serves(index, pool):
            in_pool = index.cached(f"causes of {target}", KeptCounts).counter(index, ids, in_pool)
        search = RuleSearch(in_hits, in_pool, self.threshold, ListBudget.at_most(self._settings))
        return search.rules(len(ids), longest, rounded=bool(index.unit))

    def _limits(self, longest: int) -> SubgroupLimits:
        pool, threshold = self.subgroups.samples[POOL], self.threshold
        lengths, items = pool.lengths() / self.unit, int((pool.item_counts >= threshold).sum())
        tried = log_search_space(lengths, items, threshold / self.unit, max(longest, 1))
        return SubgroupLimits(threshold * self.subgroups.worth, longest, np.append(0, tried))

    def _evolved(self) -> list[Subgroup]:
        """What goes together among the hits beyond chance, as the genetic search finds it."""
        index, settings = self._index, self._settings
        subgroups, hits = self.subgroups, self.subgroups.samples[HITS].parts
        codes = numbering(subgroups.ids, index.vocabulary.universe)
        own = np.where(codes < 0, codes, np.arange(len(codes), dtype=np.int32))
        rows = even_sample(hits.rows(), hits.length, index.budget).renumbered(own)
        asked = {"search": "exact", "window": None, "max_size": self.limits.longest}
        evolved = search_sub_window(
            rows, index.vocabulary, settings.model_copy(update=asked), 0, index.device
        )
        found = unpadded(np.append(codes, np.int32(-1))[evolved.itemsets])
        return [tuple(sorted(each)) for each in found]
