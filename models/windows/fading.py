"""The fading miner's state for one group."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ..data.rows import NO_ROWS, Rows, join_rows
from ..index.tracker import Tracker
from ..itemsets.query import Listing, Query
from ..rules.source import Sample
from ..settings import MiningSettings
from ..store.panes import by_slide, place_of, up_to
from .pattern_tree import TreePart, grow_tree
from .stream import Context, Moment, Outcome, Progress, Stream
from .thinning import fade, merge_small, sampling_level, thin, thinning_error

_PRUNED_SHARE = 0.01  # Of the threshold: the most density that pruning may have dropped.
_FORGOTTEN = 1e-12  # A group this faint changes no later support by a digit that is compared.
_ROUNDING = 1 - 1e-10  # So that an itemset exactly on the threshold is not lost to rounding.
_FRESH_BITS, _MOST_BITS = 45, 61  # The total weight's size, when a scale is chosen and at most.


class Scale(NamedTuple):
    """Densities as integers, so that the search compares them exactly.

    A transaction at tick `anchor` weighs `2 ** exponent`, and later ones weigh more. Weights then
    stay as they are while time passes, until their sum nears what an integer holds.
    """

    anchor: int
    exponent: int

    def bits_at(self, tick: int, settings: MiningSettings) -> float:
        return self.exponent + (tick - self.anchor) * settings.halvings_per_tick


class FadingProgress(Progress):
    dropped: float = 0.0
    """The density of all that was pruned, as of `updated`."""
    updated: int = 0
    scale: Scale | None = None
    thinnings: int = 0


class FadingStream(Stream[TreePart, FadingProgress]):
    """A pattern tree in parts, pruned and mined at the end of each gap."""

    miner = "fading"

    def __init__(self, context: Context, group: str | None) -> None:
        super().__init__(context, group, FadingProgress())
        self._tracked: tuple[Scale, Tracker[TreePart]] | None = None

    @property
    def cache_memory(self) -> int:
        return super().cache_memory + (self._tracked[1].memory if self._tracked else 0)

    def drop_cache(self) -> None:
        super().drop_cache()
        self._tracked = None

    def mark_cached(self, used: Bools) -> None:
        super().mark_cached(used)
        if self._tracked:
            self._tracked[1].mark_used(used)

    def has_emptied(self, slide: int) -> bool:
        if self.progress.awake:
            return False
        seen = up_to(self.progress.slide, self.pieces)
        return self._density(seen, slide * self.context.step.length) < _FORGOTTEN

    def start_again(self) -> None:
        del self.pieces[: place_of(self.progress.slide + 1, self.pieces)]
        self.progress.dropped = 0.0
        self.drop_cache()

    def shrink(self, size: int) -> None:
        """Merge parts, and if the tree still takes more than `size` bytes, thin it."""
        context, progress = self.context, self.progress
        self.drop_cache()
        # Parts that have been reported may be merged with each other, and the rest by slide.
        runs: defaultdict[int, deque[TreePart]] = defaultdict(deque)
        for part in self.pieces:
            runs[max(part.slide, progress.slide)].append(part)
        self.pieces = []
        parts = [part for run in runs.values() for part in merge_small(context, run, size)]
        if (memory := sum(part.memory for part in parts)) > size:
            now = max(part.updated for part in parts)
            level = sampling_level(context, parts, now, size / memory)
            for place, part in enumerate(parts):
                progress.thinnings += 1
                parts[place] = thin(context, part, level, now, progress.thinnings)
        self.pieces = parts

    def _slides_of(self, times: Int64s, first_open: int) -> Int64s:
        """A late event joins the open gap, with the density that it has by now."""
        return np.maximum(super()._slides_of(times, first_open), first_open)

    def _make_piece(self, slide: int, rows: Rows, ticks: Int64s, newest: int) -> TreePart:
        updated = int(ticks.max())
        densities = np.exp2((ticks - updated) * self.context.settings.halvings_per_tick)
        tree = grow_tree(rows, densities, self.context.vocabulary)
        return TreePart(slide, rows.size, newest, *tree, float(densities.sum()), updated)

    def _close(self, moment: Moment) -> Outcome:
        parts = self._prune(moment)
        self.progress.scale = self._scale_for(parts)
        outcome = self._mine(moment, parts)
        # In a silence supports stand still, so reports end once not one transaction is left.
        self.progress.awake = outcome.total >= 1
        return outcome

    def _prune(self, moment: Moment) -> Sequence[TreePart]:
        """Drop the oldest gaps, whose paths are the lightest, as far as the error allows."""
        settings, progress = self.context.settings, self.progress
        parts = up_to(moment.slide, self.pieces)
        latest = max(part.updated for part in parts)
        threshold = float(settings.least_share) * self._density(parts, latest)
        allowed = _PRUNED_SHARE * (threshold or settings.least_count)
        for gap in by_slide(up_to(parts[-1].slide - 1, parts)):
            if (dropped := self._density(gap, latest)) > allowed:
                break
            if any(part.updated == latest for part in gap):
                break
            progress.dropped, progress.updated = dropped, latest
            del self.pieces[: len(gap)]
        return up_to(moment.slide, self.pieces)

    def _density(self, parts: Sequence[TreePart], tick: int) -> float:
        """Of these parts and of all that was pruned."""
        context, dropped = self.context, self.progress.dropped
        density = dropped and dropped * fade(context, tick - self.progress.updated)
        return density + sum([part.density * fade(context, tick - part.updated) for part in parts])

    def _scale_for(self, parts: Sequence[TreePart]) -> Scale:
        latest, scale = max(part.updated for part in parts), self.progress.scale
        bits = math.log2(max(self._density(parts, latest), _FORGOTTEN))
        settings = self.context.settings
        if scale and _FRESH_BITS - 2 < bits + scale.bits_at(latest, settings) < _MOST_BITS:
            return scale
        return Scale(latest, _FRESH_BITS - math.ceil(bits))

    def _mine(self, moment: Moment, pieces: Sequence[TreePart]) -> Outcome:
        context = self.context
        if not pieces:
            sample = Sample((), TreePart.paths, Query(1, unit=1.0), 0.0)
            listing = context.mine_batch(NO_ROWS, sample.query)
            return Outcome(listing, sample, 0.0, None, moment.now, None)
        scale, latest = self._scale_for(pieces), max(part.updated for part in pieces)
        # A very long silence is cut short, so that densities stay above zero.
        unit = 2 ** min(scale.bits_at(moment.now, context.settings), 900)
        density = self._density(pieces, latest)
        total = round(density * 2 ** scale.bits_at(latest, context.settings))
        query = Query.of(context.settings, total, context.kept, unit)
        query = query._replace(threshold=math.ceil(min(query.threshold, 2 * total) * _ROUNDING))

        read = partial(_weighted_paths, context.settings, scale)
        listing = self._search(pieces, read, scale, query)
        raised_to = listing.threshold / unit if listing.threshold > query.threshold else None
        strayed = thinning_error(context, pieces, latest)
        error = min((self._density((), latest) + strayed) / density, 1.0)
        listing = listing._replace(counts=np.minimum(listing.counts, total / unit))
        tracked = scale if self._tracked else None
        sample = Sample(pieces, read, query, self._observations(pieces, latest, density), tracked)
        total_density = total / unit
        return Outcome(
            listing, sample, total_density, None, moment.now, raised_to, not strayed, error
        )

    def _observations(self, parts: Sequence[TreePart], tick: int, density: float) -> float:
        """Kish's effective sample size, on the safe side: no weight in a part is above one."""
        squares = [
            (part.density + part.variance) * fade(self.context, tick - part.updated) ** 2
            for part in parts
        ]
        return density**2 / max(sum(squares), _FORGOTTEN)

    def _search(
        self,
        parts: Sequence[TreePart],
        read: Callable[[TreePart], Rows],
        scale: Scale,
        query: Query,
    ) -> Listing:
        context = self.context
        if not context.worth_tracking(len(part.nodes) for part in parts):
            self.drop_cache()
            return context.mine_batch(join_rows(list(map(read, parts))), query)
        if not self._tracked or self._tracked[0] != scale:
            self._tracked = scale, Tracker(read, context.vocabulary, required=context.required)
        self._tracked[1].set_window(parts)
        return self._tracked[1].search(query)


def _weighted_paths(settings: MiningSettings, scale: Scale, part: TreePart) -> Rows:
    weights = np.rint(part.densities * 2 ** scale.bits_at(part.updated, settings))
    return part.paths()._replace(weights=np.maximum(weights.astype(np.int64), 1))
