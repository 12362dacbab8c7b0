"""A call that a full disk stops loses nothing."""

import random

import pytest
from disks import WatchedDisk

from ebbmine import MemoryBudgetError, WindowMiner

COUNT = 4000
_random = random.Random(0)
BASKETS = [_random.sample("abcdefgh", _random.randint(1, 4)) for _ in range(COUNT)]
TIMES = [10**9 + row - 5000 * (row % 7 == 6) for row in range(COUNT)]
GROUPS = [_random.choice("xy") for _ in range(COUNT)]


@pytest.mark.parametrize("rows_at_once", [100, 2**17])
@pytest.mark.parametrize(
    ("clock", "columns"),
    [
        ({"window": 3000, "slide": 100}, {}),
        ({"window": 3000, "slide": 100}, {"groups": GROUPS}),
        ({"window": "3000s", "slide": "100s"}, {"times": TIMES}),
        ({"window": "3000s", "slide": "100s"}, {"times": TIMES, "groups": GROUPS}),
    ],
    ids=["count", "count and groups", "time", "time and groups"],
)
def test_the_error_has_the_reports_so_far_and_the_rest_goes_on_from_there(
    monkeypatch, clock, columns, rows_at_once
):
    monkeypatch.setattr("ebbmine.models.miner._ROWS_AT_ONCE", rows_at_once)
    tight, roomy = WindowMiner(**clock, max_memory="64KiB"), WindowMiner(**clock)
    disk = WatchedDisk(monkeypatch, room=10_000)
    group = "x" if "groups" in columns else None

    def update_roomy(span):
        return roomy.update(BASKETS[span], **{name: each[span] for name, each in columns.items()})

    with pytest.raises(MemoryBudgetError) as caught:
        tight.update(iter(BASKETS), **columns)
    taken, rest = caught.value.taken, caught.value.rest
    assert taken + len(rest) == COUNT
    assert caught.value.reports == update_roomy(slice(taken)) != []
    assert (tight.report(group), tight.too_late) == (roomy.report(group), roomy.too_late)

    disk.room = float("inf")
    assert tight.update(rest) == update_roomy(slice(taken, None))
