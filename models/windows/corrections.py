"""Rows with keys: which of them are new versions, and taking out those that they replace."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ..data.transactions import Transactions
from ..question import ENDLESS
from ..store.store import Store
from .slides import Slides
from .window import Window


def new_versions(
    store: Store, slides: Slides, baskets: Transactions, numbers: Int32s, start: int, end: int
) -> Iterator[tuple[Int64s, Int64s]]:
    """The rows to add and their serials, in runs. Each must be added before the next is read."""
    assert baskets.keys is not None
    assert baskets.versions is not None
    weights = np.ones_like(baskets.keys) if baskets.weights is None else baskets.weights
    while start < end:
        if slides.timed and baskets.times is not None:
            own = slides.of_each(baskets.times[start:end])
        else:
            most = slice(start, min(start + slides.length, end))
            own = _count_slides(store, slides.length, numbers[most], weights[most])
        run = slice(start, start + len(own))
        groups = map(store.intake.groups.__getitem__, numbers[run].tolist())
        keys, versions = baskets.keys[run].tolist(), baskets.versions[run].tolist()
        records = zip(keys, versions, groups, own.tolist(), weights[run].tolist(), strict=True)
        serials = np.array(store.keys.apply(records), np.int64)
        yield start + np.flatnonzero(serials), serials[serials != 0]
        start = run.stop


def take_back_replaced(store: Store, windows: Sequence[Window[Any, Any]]) -> None:
    """The store's rows have been gathered."""
    replaced, slides = store.keys.replaced, windows[0].slides
    for group in filter(store.series.__contains__, replaced):
        series = store.series[group]
        windows[0].take_back(series, replaced[group])
        if slides.timed or slides.span is ENDLESS:
            series.position -= sum(each.weight for each in replaced[group])
        for window in windows:
            progress = window.progress_of(series)
            progress.covered = min(progress.covered, series.position - 1)
    replaced.clear()


def _count_slides(store: Store, step: int, numbers: Int32s, weights: Int64s) -> Int64s:
    """The last slide of each of the first rows, as far as no repeat among them can change it."""
    size = max(store.intake.room(numbers, weights, step), 1)
    groups, places = np.unique(numbers[:size], return_inverse=True)
    positions = np.array([store.draw(each).position for each in groups.tolist()], np.int64)
    slides: Int64s = (positions[places] + weights[:size] - 1) // step
    return slides
