"""FP-growth where it must finish. The tests of batch and incremental mining have it give up too."""

import naive
import numpy as np
import pytest
from streams import transactions

from ebbmine import FadingMiner, mine
from ebbmine.models.itemsets import eclat
from ebbmine.models.itemsets.incremental import strategy

KINDS = ["all", "closed", "maximal"]


def records(size, rare):
    """Dense rows, each also with two neighbours among some rare items."""
    rng = np.random.default_rng(rare)
    held = rng.random((size, 7)) < np.linspace(1, 0.6, 7)
    others = np.arange(size) % rare
    return [
        [*map(str, row.nonzero()[0]), f"r{other}", f"r{other // 2}"]
        for row, other in zip(held, others, strict=True)
    ]


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.delattr(eclat, "_search")
    monkeypatch.delattr(strategy, "ItemsetTree")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rare", "include"), [(57, []), (58, []), (121, []), (121, ["1"])])
def test_up_to_128_items_give_the_oracles_list(alone, kind, rare, include):
    rows = records(4 * rare, rare)
    report = mine(transactions(rows), min_count=3, kind=kind, include=include)
    assert naive.pairs(report) == naive.filtered(rows, 3, kind, include=include)[0]


def test_one_item_more_gives_the_oracles_list():
    rows = records(4 * 122, 122)
    assert naive.pairs(mine(transactions(rows), min_count=3)) == naive.itemsets(rows, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fading_stream_gives_the_oracles_supports(alone, monkeypatch, kind):
    monkeypatch.setattr("ebbmine.models.windows.window._WORTH_TRACKING", 0)
    rows, miner = records(600, 70), FadingMiner(decay=0.995, every=200, min_support=0.02, kind=kind)
    for report in miner.update(rows):
        weights = [0.995**age for age in range(report.end)][::-1]
        wanted = naive.supports(rows[: report.end], weights, 0.02, kind)
        assert {each.items: each.support for each in report.itemsets} == pytest.approx(wanted)
