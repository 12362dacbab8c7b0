"""The window miner's state for one group."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import combinations
from ...gpu_kernels.genetic.state import EvolvedItemsets
from ..changes.change import Change
from ..changes.watch import Watch, Watcher
from ..data.rows import Rows, join_rows
from ..index.device import Device, DeviceLostError
from ..index.tracker import Tracker
from ..itemsets.batch import NO_ITEMS
from ..itemsets.genetic import search_sub_window
from ..itemsets.query import Listing, Query
from ..itemsets.verification import verify
from ..rules.source import Sample
from ..store.panes import BLOCK_BYTES, Piece, by_slide, of_slides, place_of, rows_in
from .stream import Context, Moment, Outcome, Progress, Stream

_ROWS = attrgetter("rows")
_WORTH_EVOLVING = 2**12  # Items in a sub-window, for changes alone to call for a search.
_MOST_CANDIDATES = 256
_NO_CANDIDATES = NO_ITEMS.reshape(0, 1)


class SubWindow(Piece):
    """A nested sub-window, or a part of one: its late events, or a stretch while it is open."""

    rows: Rows

    @property
    def ids(self) -> Int32s:
        return self.rows.items

    @property
    def memory(self) -> int:
        return BLOCK_BYTES + self.rows.items.nbytes + self.rows.offsets.nbytes


class WindowProgress(Progress):
    watch: Watch | None = None


class WindowStream(Stream[SubWindow, WindowProgress]):
    """A ring of sub-windows: the newest is searched, and the oldest expires."""

    miner = "window"

    def __init__(self, context: Context, group: str | None, device: Device) -> None:
        super().__init__(context, group, WindowProgress())
        self._device = device
        self._finds: dict[SubWindow, EvolvedItemsets] = {}  # Like the tracker, only a cache.
        self._tracker: Tracker[SubWindow] | None = None
        self._watcher = Watcher(context)

    @property
    def cache_memory(self) -> int:
        finds = sum(each.itemsets.nbytes + each.counts.nbytes for each in self._finds.values())
        tracker = self._tracker.memory if self._tracker else 0
        return super().cache_memory + finds + tracker + self._watcher.memory

    def drop_cache(self) -> None:
        super().drop_cache()
        self._watcher.drop_cache()
        self._tracker, self._finds = None, {}

    def mark_cached(self, used: Bools) -> None:
        super().mark_cached(used)
        if self._tracker:
            self._tracker.mark_used(used)

    def due_from(self, slide: int) -> int | None:
        if self.progress.awake:
            return slide
        return max(self.pieces[0].slide, slide) if self.pieces else None

    def has_emptied(self, slide: int) -> bool:
        return not self.progress.awake

    def start_again(self) -> None:
        self.drop_cache()

    def _make_piece(self, slide: int, rows: Rows, ticks: Int64s, newest: int) -> SubWindow:
        return SubWindow(slide, rows.size, newest, rows)

    def _close(self, moment: Moment) -> Outcome:
        slide, pieces = moment.slide, self.pieces
        own = slice(place_of(slide, pieces), place_of(slide + 1, pieces))
        if own.stop - own.start > 1:
            pieces[own] = [_joined(pieces[own])]
        changes = self._changes(slide) if self.context.settings.changes else ()
        del pieces[: place_of(slide - self.context.slides + 1, pieces)]
        outcome = self._mine(moment, pieces)
        self.progress.awake = outcome.total > 0
        if not (outcome.total and self.context.settings.changes):
            self.progress.watch = None
        return outcome._replace(changes=changes) if changes else outcome

    def _changes(self, slide: int) -> tuple[Change, ...]:
        watch = self.progress.watch = self.progress.watch or Watch(slide, [slide], [])
        return self._watcher.look(watch, slide, self.pieces, partial(self._candidates, slide))

    def _candidates(self, slide: int) -> Int32s:
        """The newest sub-window's finds. Whether it is searched must not depend on any cache."""
        for newest in of_slides(slide, slide, self.pieces):
            if len(newest.rows.items) >= _WORTH_EVOLVING:
                exact = self.context.settings.search == "exact"
                finds = self._finds[newest] = self._evolve(
                    _tail(newest, 4, 1024) if exact else newest
                )
                return combinations(finds.itemsets)[:_MOST_CANDIDATES]
        return _NO_CANDIDATES

    def _mine(self, moment: Moment, pieces: Sequence[SubWindow]) -> Outcome:
        step, oldest = self.context.step, moment.slide - self.context.slides + 1
        window = of_slides(oldest, moment.slide, pieces)
        total = rows_in(window)
        query = Query.of(self.context.settings, total, self.context.kept)
        try:
            listing = self._search(moment, window, query)
        except DeviceLostError:
            self.drop_cache()
            listing = self._search(moment, window, query)
        raised_to = listing.threshold if listing.threshold > query.threshold else None
        if step.timed:
            start, end = oldest * step.length, (moment.slide + 1) * step.length
        else:
            start, end = moment.now - total, moment.now
        sample = Sample(window, _ROWS, query, total, tracked=True if self._tracker else None)
        complete = self.context.settings.search == "exact"
        return Outcome(listing, sample, total, start, end, raised_to, complete)

    def _search(self, moment: Moment, window: Sequence[SubWindow], query: Query) -> Listing:
        context = self.context
        if context.settings.search == "genetic":
            whole = map(_joined, by_slide(window))
            finds = {each: self._finds.get(each) or self._evolve(each) for each in whole}
            self._finds = finds if moment.final else self._finds
            found = [each.itemsets for each in finds.values()]
            tracker = self._track(window, NO_ITEMS)
            self._tracker = tracker if self._worth_tracking(window) else None
            return verify(found, tracker, context, query)
        searched, self._finds = self._finds, {}
        if not self._worth_tracking(window):
            self._tracker = None
            return context.mine_batch(join_rows([piece.rows for piece in window]), query)
        tracker, newest = self._track(window, context.required), window[-1]
        if moment.final and newest.slide == moment.slide:
            # What goes together in the newest sub-window is what the window will soon count.
            tracker.expect((searched.get(newest) or self._evolve(_tail(newest, 16, 256))).itemsets)
        return tracker.search(query)

    def _evolve(self, sub_window: SubWindow) -> EvolvedItemsets:
        vocabulary, settings = self.context.vocabulary, self.context.settings
        return search_sub_window(
            sub_window.rows, vocabulary, settings, sub_window.slide, self._device
        )

    def _worth_tracking(self, window: Sequence[SubWindow]) -> bool:
        items = (len(piece.rows.items) for piece in window)
        return self.context.slides > 1 and self.context.worth_tracking(items)

    def _track(self, window: Sequence[SubWindow], required: Int32s) -> Tracker[SubWindow]:
        vocabulary, columns = self.context.vocabulary, self._device.columns
        self._tracker = self._tracker or Tracker(_ROWS, vocabulary, columns, required)
        self._tracker.set_window(window)
        return self._tracker


def _tail(sub_window: SubWindow, parts: int, least: int) -> SubWindow:
    """The last of so many parts, or `least` rows: that shows what is new as well as the whole."""
    size = sub_window.size
    rows = sub_window.rows.between(max(size - max(size // parts, least), 0), size)
    return SubWindow(sub_window.slide, rows.size, sub_window.newest, rows)


def _joined(pieces: Sequence[SubWindow]) -> SubWindow:
    if len(pieces) == 1:
        return pieces[0]
    rows, newest = join_rows([each.rows for each in pieces]), max(each.newest for each in pieces)
    return SubWindow(pieces[0].slide, rows.size, newest, rows)
