"""The window miner, on both clocks."""

import random

import naive
import pytest
from miners import ListingMiner
from streams import cuts, drifting, fimi, transactions

from ebbmine.models.data.quantities import iso_time
from ebbmine.models.errors import MemoryBudgetError
from ebbmine.models.question import Question
from ebbmine.models.windows import window


def window_miner(**settings):
    return ListingMiner("window", Question(**settings))


@pytest.fixture
def always_tracked(monkeypatch):
    """Small windows take the path of large ones."""
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(("items", "slide"), [(10, 50), (40, 130), (400, 65)])
def test_every_slide_of_a_drifting_stream_equals_the_oracle(always_tracked, kind, items, slide):
    baskets = drifting(items, 30 * slide, items=items, length=3, drift=150)
    miner = window_miner(window=6 * slide, slide=slide, min_support=0.02, kind=kind)
    whole = transactions(baskets)
    reports = [report for cut in cuts(1, len(whole), 200) for report in miner.feed(whole[cut])]
    assert [(each.seq, each.end) for each in reports] == [(n, n * slide) for n in range(1, 31)]
    for report in reports:
        assert report.start == max(report.end - 6 * slide, 0)
        window = baskets[report.start : report.end]
        assert naive.pairs(report) == naive.itemsets(
            window, naive.min_count(0.02, len(window)), kind
        )


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(
    "filters", [{"include": "i1"}, {"max_size": 2}, {"max_itemsets": 60}, {"max_memory": 2**17}]
)
def test_kept_counts_give_what_a_new_search_gives(always_tracked, kind, filters):
    baskets, settings = drifting(5, 2000, items=80), {"min_count": 8, "kind": kind, **filters}
    for report in window_miner(window=500, slide=100, **settings).feed(transactions(baskets)):
        afresh = window_miner(**settings)
        afresh.feed(transactions(baskets[report.start : report.end]))
        assert report.itemsets == afresh.report().itemsets


def test_slides_over_retail_equal_the_oracle(data):
    baskets = fimi(data, "retail")[:24_000]
    for report in window_miner(window=10_000, slide=2000).feed(transactions(baskets)):
        window = baskets[report.start : report.end]
        assert naive.pairs(report) == naive.itemsets(window, len(window) // 100)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_the_genetic_search_alone_lists_only_true_itemsets_of_the_kind(always_tracked, kind):
    baskets = drifting(3, 2000, length=3)
    miner = window_miner(window=800, slide=200, min_support=0.03, kind=kind, search="genetic")
    for report in miner.feed(transactions(baskets)):
        window = baskets[report.start : report.end]
        truth = naive.itemsets(window, naive.min_count(0.03, len(window)), kind)
        found = set(naive.pairs(report))
        assert naive.pairs(report) == [pair for pair in truth if pair in found]
        assert len(found) >= 0.95 * len(truth)


def test_a_provisional_report_has_the_start_and_seq_of_the_final_one_to_come():
    baskets, miner = drifting(1, 600), window_miner(window=300, slide=100)
    miner.feed(transactions(baskets[:450]))
    (report,) = miner.provisional()
    assert (report.final, report.start, report.end, report.seq) == (False, 200, 450, 5)
    assert naive.pairs(report) == naive.itemsets(baskets[200:450], 5)
    assert miner.provisional() == []
    (final,) = miner.feed(transactions(baskets[450:500]))
    assert (final.start, final.seq, final.id) == (200, 5, "window//500")
    assert miner.report() == final


def test_groups_on_a_count_clock_are_mined_as_their_own_streams():
    baskets, rng = drifting(2, 3000), random.Random(0)
    groups = rng.choices(["a/b", "c", "d"], [6, 3, 1], k=len(baskets))
    miner, whole = window_miner(window=200, slide=100), transactions(baskets, groups=groups)
    reports = [report for cut in cuts(3, len(whole), 300) for report in miner.feed(whole[cut])]
    assert len(reports) == sum(groups.count(group) // 100 for group in set(groups))
    assert reports[0].id == "window/a%2Fb/100"
    for report in reports + miner.finish():
        own = [
            basket for basket, group in zip(baskets, groups, strict=True) if group == report.group
        ]
        assert naive.pairs(report) == naive.itemsets(own[report.start : report.end], 5)


@pytest.mark.parametrize("seed", range(4))
def test_time_windows_of_groups_equal_the_oracle_within_the_grace(always_tracked, seed):
    baskets, rng, now, times = drifting(seed, 1500), random.Random(seed), 1_700_000_000_000, []
    for _ in baskets:
        now += rng.choices([100, 9000, 10**9], [500, 4, 1])[0]
        times.append(now - rng.randrange(3000))
    groups = rng.choices("abc", [30, 10, 1], k=len(baskets))
    miner = window_miner(window="8s", slide="2s", grace="3s", min_count=3)
    whole = transactions(baskets, times, groups)
    reports = [report for cut in cuts(seed, len(whole), 99) for report in miner.feed(whole[cut])]
    reports += miner.advance(now + 10**10)
    for group in "abc":
        own = [row for row, each in enumerate(groups) if each == group]
        wanted, seq, before = [], 0, None
        for start, end, rows in naive.time_windows([times[row] for row in own], 8000, 2000):
            itemsets = naive.itemsets([baskets[own[row]] for row in rows], 3)
            newest = any(times[own[row]] >= end - 2000 for row in rows)
            if 0 < len(rows) == before < 3 and not newest:
                continue  # Too few for an itemset, and as they were.
            before = len(rows)
            wanted.append((iso_time(start), iso_time(end), seq + 1, len(rows), itemsets))
            seq = seq + 1 if rows else 0
        got = [each for each in reports if each.group == group]
        assert [(r.start, r.end, r.seq, r.total, naive.pairs(r)) for r in got] == wanted
    assert miner.too_late == miner.scheduler.coverage()[0] == 0
    assert miner.save().keys() == miner.stored.keys() == {"miner"}


def test_a_late_event_counts_in_later_windows_and_an_older_one_is_only_counted():
    miner = window_miner(window="3s", slide="1s", grace=0, min_count=1)
    events = [("a", 500), ("b", 2500), ("late", 1500), ("c", 4500), ("old", 900), ("d", 5000)]
    reports = miner.feed(transactions([[item] for item, _ in events], [t for _, t in events]))
    seen = [sorted(each.items[0] for each in report.itemsets) for report in reports]
    assert seen == [["a"], ["a"], ["a", "b", "late"], ["b", "late"], ["b", "c"]]
    assert miner.too_late == 1


def test_an_event_from_1970_costs_one_window_of_reports():
    miner = window_miner(window="1h", slide="1m")
    reports = miner.feed(transactions([["a"], ["b"]], [0, 1_800_000_000_000]))
    assert [report.total for report in reports] == [1] * 60 + [0]
    assert [(each.total, each.final) for each in miner.finish()] == [(1, False)]


def test_rows_ahead_of_the_stream_time_wait_for_their_slide():
    miner, whole = window_miner(window="2s", slide="1s", grace=0), [["a"]] * 3
    behind = transactions([[]], [0]).times.repeat(3)
    assert miner.feed(transactions(whole, [100, 5100, 9100]), behind) == []
    assert [each.total for each in miner.advance(7000)] == [1, 1, 0, 1, 1]
    assert miner.scheduler.coverage()[0] == 1


def test_the_caches_of_many_groups_stay_within_the_budget(always_tracked):
    rng, groups = random.Random(0), 30
    baskets = [rng.sample(range(14), 11) for _ in range(300 * groups)]
    miner = window_miner(window=100, slide=20, min_support=0.15, top=1, max_memory="32MiB")
    whole = transactions(baskets, groups=[str(n % groups) for n in range(len(baskets))])
    for start in range(0, len(whole), 20 * groups):
        miner.feed(whole[start : start + 20 * groups])
        assert miner.memory < 32 * 2**20


def test_a_burst_leaves_nothing_behind_once_it_has_expired(always_tracked):
    def after(burst):
        miner = window_miner(window="4s", slide="1s", grace=0, min_support=0.1, kind="all")
        for second in range(12):
            baskets = drifting(0, 200) + [list(range(15))] * burst * (second == 5)
            reports = miner.feed(transactions(baskets, [1000 * second] * len(baskets)))
        return miner.memory, len(reports[-1].itemsets.items)

    assert all(large < 2 * small for large, small in zip(after(50_000), after(0), strict=True))


@pytest.mark.parametrize("name", ["window", "fading"])
def test_a_group_too_small_for_any_itemset_is_not_reported_again_and_again(name):
    miner = ListingMiner(name, Question(window="1h", slide="1m", half_life="10m"))
    miner.feed(transactions([["tea"]] * 4, [0] * 4, ["one user"] * 4))
    totals = [round(each.total) for each in miner.advance(10**8)]
    assert totals == ([4, 0] if name == "window" else [3])


@pytest.mark.parametrize("name", ["window", "fading"])
def test_too_many_groups_are_refused_with_that_cause(name):
    settings = Question(window="1h", half_life="10m", max_memory="4MiB")
    users = transactions([["tea"]] * 5000, [0] * 5000, list(map(str, range(5000))))
    with pytest.raises(MemoryBudgetError, match=r"4MiB, and 5,000 groups need \d+MiB"):
        ListingMiner(name, settings).feed(users)
