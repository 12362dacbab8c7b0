"""The window miner's state for one group."""

from collections.abc import Sequence
from operator import attrgetter

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ..blocks import BLOCK_BYTES, Piece
from ..lattice.query import Listing, Query
from ..lattice.tracker import Tracker
from ..rows import Rows, join_rows
from ..stream import Context, Moment, Outcome, Progress, Stream


class SubWindow(Piece):
    """A nested sub-window, or a part of one: its late events, or a stretch while it is open."""

    rows: Rows

    @property
    def ids(self) -> Int32s:
        return self.rows.items

    @property
    def memory(self) -> int:
        return BLOCK_BYTES + self.rows.items.nbytes + self.rows.offsets.nbytes


class WindowStream(Stream[SubWindow, Progress]):
    """A ring of sub-windows: the newest is searched, and the oldest expires."""

    miner = "window"

    def __init__(self, context: Context, group: str | None) -> None:
        super().__init__(context, group, Progress())
        self._tracker: Tracker[SubWindow] | None = None

    @property
    def cache_memory(self) -> int:
        return self._tracker.memory if self._tracker else 0

    def drop_cache(self) -> None:
        self._tracker = None

    def mark_cached(self, used: Bools) -> None:
        if self._tracker:
            self._tracker.mark_used(used)

    def due_from(self, slide: int) -> int | None:
        if self.progress.awake:
            return slide
        return min((max(each, slide) for each in self.pieces), default=None)

    def has_emptied(self, slide: int) -> bool:
        return not self.progress.awake

    def start_again(self) -> None:
        self.drop_cache()

    def _make_piece(self, slide: int, rows: Rows, ticks: Int64s, newest: int) -> SubWindow:
        return SubWindow(slide, rows.size, newest, rows)

    def _close(self, moment: Moment) -> Outcome:
        slide, oldest = moment.slide, moment.slide - self.context.slides + 1
        for expired in [each for each in self.pieces if each < oldest]:
            del self.pieces[expired]
        if len(parts := self.pieces.get(slide, ())) > 1:
            rows, newest = join_rows([p.rows for p in parts]), max(p.newest for p in parts)
            self.pieces[slide] = [SubWindow(slide, rows.size, newest, rows)]
        outcome = self._mine(moment, [each for each in self._all_pieces() if each.slide <= slide])
        self.progress.awake = outcome.total > 0
        return outcome

    def _mine(self, moment: Moment, pieces: Sequence[SubWindow]) -> Outcome:
        step, oldest = self.context.step, moment.slide - self.context.slides + 1
        window = [piece for piece in pieces if piece.slide >= oldest]
        total = sum([piece.size for piece in window])
        query = Query.of(self.context.settings, total)
        listing = self._search(window, query)
        raised_to = listing.threshold if listing.threshold > query.threshold else None
        if step.timed:
            start, end = oldest * step.length, (moment.slide + 1) * step.length
        else:
            start, end = moment.now - total, moment.now
        return Outcome(listing, total, start, end, raised_to)

    def _search(self, window: Sequence[SubWindow], query: Query) -> Listing:
        context = self.context
        items = sum([len(piece.rows.items) for piece in window])
        if context.slides == 1 or not context.worth_tracking(items):
            self.drop_cache()
            return context.search_once(join_rows([piece.rows for piece in window]), query)
        if not self._tracker:
            self._tracker = Tracker(
                attrgetter("rows"), context.vocabulary, required=context.required
            )
        self._tracker.show(window)
        return self._tracker.search(query)
