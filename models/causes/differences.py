"""What differs between a stretch and its baseline: the explanations of being in either."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..changes.change import Change
from ..index.index import Index
from ..question import Question
from .discovery import Discovery
from .stretches import Stretches, read_stretches
from .subgroups import HITS, POOL, padded

_MOST_DIFFERENCES = 20  # In each direction.
_MOST_ITEMS = 4  # Unless `max-size` says otherwise. Half of all rows are hits here.


def find_differences(index: Index, settings: Question) -> tuple[Change, ...]:
    """The clearest first."""
    parts, notes, present, baseline = read_stretches(index, compared=True)
    assert baseline is not None
    if not (present.any() and baseline.any()):
        return ()
    if (present & baseline).any():  # A row that is in both counts in both.
        parts = parts.choose(baseline, present)
        present = np.repeat([False, True], [baseline.sum(), present.sum()])
    stretches = Stretches(parts, notes, present, ~present)
    settings = settings.model_copy(update={"max_size": (settings.max_size or _MOST_ITEMS) + 1})
    found = [each for rose in (True, False) for each in _higher(index, settings, stretches, rose)]
    return tuple(change for _, change in sorted(found, key=lambda each: -each[0]))


def count_baseline(index: Index, settings: Question) -> int | None:
    if settings.against is None:
        return None
    stretches = read_stretches(index, compared=True)
    assert stretches.baseline is not None
    weights = stretches.weights
    return int((stretches.baseline if weights is None else weights[stretches.baseline]).sum())


def _higher(
    index: Index, settings: Question, stretches: Stretches, rose: bool
) -> Iterator[tuple[float, Change]]:
    """What is more common in the present, or else in the baseline, each with its score."""
    hits = stretches.present == rose
    found = Discovery(index, settings, stretches, [hits, np.ones_like(hits)])
    subgroups = found.subgroups
    here, elsewhere = found.totals[HITS], found.totals[POOL] - found.totals[HITS]
    accepts = partial(found.stands_out, searches=2)
    leaders, _ = found.explainer().explain(accepts, _MOST_DIFFERENCES, least_share=0)
    for each in leaders:
        own, both = subgroups.count(padded([each.subgroup]))[:, 0].tolist()
        high, low = float(own / here), float((both - own) / elsewhere)
        rare = both - own < settings.threshold(round(elsewhere))
        items = subgroups.items(each.subgroup)
        if rose:
            yield each.score, Change("appeared" if rare else "surged", items, high, low)
        else:
            yield each.score, Change("vanished" if rare else "dropped", items, low, high)
