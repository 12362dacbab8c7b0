"""Subgroup discovery: the rules that tell some rows, the hits, from the others."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Bools
from ..data.conditions import KEPT, Condition
from ..data.rows import numbering
from ..data.selection import values_of
from ..index.index import Index
from ..itemsets.genetic import search_sub_window
from ..itemsets.list_budget import ListBudget
from ..question import Question
from ..rules.significance import log_search_space
from ..store.samples import even_sample
from .candidates import SubgroupLimits, log_correction
from .explanations import LOG_SIGNIFICANT, Explainer
from .fields import fields_of
from .kept_counts import KeptCounts
from .restating import restating_fields
from .scores import log_chance
from .search import RuleSearch, count_in
from .stretches import Stretches, refuse_past_budget
from .subgroups import HITS, POOL, Sample, Subgroup, Subgroups, padded, unpadded

_MOST_CONDITIONS = 8  # For the beam search.


class Discovery:
    """`kinds` has the rows of each kind of count, and `own` the ids that may not explain."""

    def __init__(
        self,
        index: Index,
        settings: Question,
        stretches: Stretches,
        kinds: Sequence[Bools],
        own: Sequence[int] = (),
        target: str | None = None,
    ) -> None:
        names, self.unit = stretches.names, index.unit or 1
        samples = [Sample(stretches.parts, chosen, len(names)) for chosen in kinds]
        hits, pool = samples[HITS], samples[POOL]
        self.threshold = threshold = min(settings.threshold(hits.total, self.unit), 2**62)

        usable = sum(each.item_counts for each in samples[POOL::2]) > np.zeros(len(names))
        usable[list(own)] = False
        if isinstance(settings.against, Condition) and (field := settings.against.field):
            usable[[each for each, _ in values_of(field, names)]] = False
        if index.vocabulary.has_kept:
            usable &= [not name.startswith(KEPT) for name in names]
        frequent = np.flatnonzero(usable & (hits.item_counts >= threshold))
        self.fields = fields = fields_of(stretches, np.flatnonzero(usable), frequent)
        frequent = frequent[np.isin(frequent, np.concatenate([frequent[:0], *fields.ids.values()]))]
        # In a test of significance, densities count as their effective sample size.
        worth = index.observations / index.weight if index.unit and index.weight else 1.0
        items = {names[each]: each for each in frequent.tolist()}
        refuse_past_budget(index, len(stretches.present), len(items), len(fields.numeric))
        self.subgroups = subgroups = Subgroups(samples, items, fields.numeric, worth)
        self.totals, self.restating = subgroups.totals, restating_fields(fields, subgroups)

        longest = settings.max_size - 1 if settings.max_size else len(items) + len(fields.numeric)
        in_hits, in_pool = (count_in(index.device.columns(each.bitmap)) for each in (hits, pool))
        if target and KeptCounts.serves(index, pool):
            kept = index.cached(f"causes of {target}", KeptCounts)
            in_pool = kept.counter(index, subgroups.ids, in_pool)
        search = RuleSearch(in_hits, in_pool, threshold, ListBudget.at_most(settings))
        self.rules = search.rules(len(items), longest, rounded=bool(index.unit))
        codes = self.rules.antecedents
        self.counts = worth * self.rules.counts
        if len(samples) > 2:
            self.counts = np.vstack((self.counts, subgroups.count(codes, slice(2, None))))

        longest = min(longest, max(codes.shape[1], _MOST_CONDITIONS))
        tried = log_search_space(
            pool.lengths() / self.unit,
            int((pool.item_counts >= threshold).sum()),
            threshold / self.unit,
            max(longest, 1),
        )
        self.limits = SubgroupLimits(threshold * worth, longest, np.append(0, tried))
        self._seeds: list[Subgroup] | None = [] if fields.numeric or len(samples) > 2 else None
        if self.rules.threshold > threshold:
            self._seeds = self._evolved(index, settings)

    def explainer(self, banned: frozenset[str] = frozenset()) -> Explainer:
        rules = self.rules.antecedents, self.counts
        return Explainer(self.subgroups, self.limits._replace(banned=banned), rules, self._seeds)

    def stands_out(self, subgroup: Subgroup, searches: int = 1) -> bool:
        """Whether it is significant among all rows, and not only in what others have left."""
        correction = log_correction(self.subgroups, self.limits, padded([subgroup]))
        log_p = log_chance(self.subgroups.count_in_all(subgroup), self.totals) + correction
        return bool(log_p[0] + np.log(searches) < LOG_SIGNIFICANT)

    def _evolved(self, index: Index, settings: Question) -> list[Subgroup]:
        """What goes together among the hits beyond chance, as the genetic search finds it."""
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
