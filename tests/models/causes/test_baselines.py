"""`against`: what is new, and what differs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from request_logs import START, failing, leading, requests

from ebbmine import FadingMiner, SettingsError, Transactions, WindowMiner, mine
from ebbmine.models.miner import Miner, settled
from ebbmine.models.question import Question
from ebbmine.models.snapshot import restore, snapshot

READ = {"fields": "*", "time_field": "time"}
ASKED = READ | {"target": "status>=500"}
LOG = requests()
NOW = LOG.time >= START + 3000
BROKEN = (LOG.os == "ios") & (LOG.version == 4)
CAUSE = ("os=ios", "version=4")
CHRONIC = 1.0 * (LOG.route == "/legacy")
INCIDENT = failing(LOG, 0.005 + CHRONIC + 0.15 * (BROKEN & NOW))
STRETCHES = [
    {"last": "1000s", "against": "3000s"},
    {"last": 5000, "against": 15_000},
    {"from_": START + 3000, "against": "50m"},
    {"last": "1000s", "against": "2026-03-01T12:00Z..2026-03-01T12:50Z"},
]


@pytest.mark.parametrize("stretch", STRETCHES)
def test_what_just_broke_leads_and_not_what_always_fails(stretch):
    report = mine(INCIDENT, **ASKED, **stretch)
    rules, failed = report.rules(), INCIDENT.status > 200
    assert (leading(rules), rules.context.chronic) == ([CAUSE], (("route=/legacy",),))
    assert rules[0].confidence == pytest.approx(failed[BROKEN & NOW].mean())
    assert rules[0].baseline == pytest.approx(failed[BROKEN & ~NOW].mean())
    assert (report.total, report.itemsets) == (5000, mine(INCIDENT[NOW], **READ).itemsets)


@pytest.mark.parametrize("clock", [("1000s", "200s", "3000s"), (5000, 1000, 15_000)])
def test_a_moving_window_gives_the_answer_of_the_file(clock):
    miner = WindowMiner(**ASKED, **dict(zip(("window", "slide", "against"), clock, strict=True)))
    for start in range(0, len(LOG), 7000):
        miner.update(INCIDENT[start : start + 7000])
    assert miner.report().rules() == mine(INCIDENT, **ASKED, **STRETCHES[0]).rules()


def test_weights_are_as_rows_written_out_also_across_the_start_of_the_stretch():
    log, asked = INCIDENT.assign(n=3), ASKED | {"last": 15_001, "against": 40_000}
    written_out = INCIDENT.loc[INCIDENT.index.repeat(3)]
    assert mine(log, weight_field="n", **asked).rules() == mine(written_out, **asked).rules()


def test_a_field_that_restates_the_target_is_not_taken_for_chronic():
    rules = mine(INCIDENT.assign(ok=INCIDENT.status == 200), **ASKED, **STRETCHES[0]).rules()
    assert (leading(rules), rules.context.chronic) == ([CAUSE], (("route=/legacy",),))


def test_a_value_that_the_baseline_lacks_is_new():
    log = LOG.assign(version=LOG.version + (NOW & (LOG.version == 4)))
    rules = mine(failing(log, 0.005 + 0.1 * (log.version == 5)), **ASKED, **STRETCHES[0]).rules()
    assert (leading(rules), rules[0].baseline) == ([("version=5",)], None)


@pytest.mark.parametrize("rates", [0.01 + 0.1 * CHRONIC + 0.05 * BROKEN, 0.01 + 0.05 * NOW])
def test_nothing_is_new_where_all_rates_stay_or_rise_alike(rates):
    assert not mine(failing(LOG, rates), **ASKED, **STRETCHES[0]).rules().leading


@pytest.mark.parametrize(
    ("before", "now", "against"),
    [
        (0.002, 0.44, 15_000),
        (0.0, 0.6, 15_000),
        (0.2, 0.8, 80),
        (0.44, 0.05, 15_000),
        (0.002 + 0.06 * CHRONIC, 0.44 + 0.56 * 0.06 * CHRONIC, 15_000),
        (0.01 + 0.02 * CHRONIC, 0.2 + 0.4 * CHRONIC, 15_000),
    ],
    ids=["few hits", "no hits", "few rows", "a fall", "an outage", "multiplied"],
)
def test_a_move_that_all_share_has_no_cause_and_hides_none(before, now, against):
    asked, rates = ASKED | {"last": 5000, "against": against}, np.where(NOW, now, before)
    assert leading(mine(failing(LOG, rates), **asked).rules()) == []
    if against > 5000:
        assert leading(mine(failing(LOG, rates + (BROKEN & NOW)), **asked).rules()) == [CAUSE]


def test_a_condition_takes_the_place_of_where_on_its_field():
    log = failing(LOG, 0.005 + CHRONIC + 0.15 * (BROKEN & (LOG.region == "eu")))
    report = mine(log, **ASKED, where=["region=eu", "route!=/"], against="region=us")
    rules, others = report.rules(), log[(log.region == "us") & (log.route != "/")]
    assert leading(rules) == [CAUSE]
    assert rules.context.baseline_total == len(others)
    assert report.total == ((log.region == "eu") & (log.route != "/")).sum()


def test_without_a_target_it_lists_what_differs():
    log = LOG.drop(columns="draw")
    log.loc[NOW & (LOG.draw < 0.05), ["os", "route"]] = "web", "/search"
    log.loc[NOW & (log.version == 1), "version"] = None
    changes = mine(log, **READ, **STRETCHES[0]).changes
    assert [each[:2] for each in changes if each.change != "surged"][:1] == [
        ("vanished", ("version=1",))
    ]
    (surge,) = (each for each in changes if each.items == ("os=web", "route=/search"))
    held = (log.os == "web") & (log.route == "/search")
    assert tuple(surge) == ("surged", surge.items, held[NOW].mean(), held[~NOW].mean())
    assert mine(LOG.drop(columns="draw"), **READ, **STRETCHES[0]).changes == ()


def test_order_lines_of_a_baseline_form_baskets_of_their_own():
    lines = [(n, sku, shelf) for n in range(200) for sku, shelf in (("tea", "a"), ("jam", "b"))]
    frame = pd.DataFrame(lines, columns=["order", "sku", "shelf"])
    report = mine(frame, id_field="order", items_field="sku", where="shelf=a", against="shelf=b")
    assert sorted(map(tuple, report.changes)) == [
        ("appeared", ("tea",), 1, 0),
        ("vanished", ("jam",), 0, 1),
    ]


def test_a_baseline_survives_a_snapshot():
    views = {"window": Question(window="1000s", where="r=1", against="r=2", target="s>0")}
    rng = np.random.default_rng(0)
    baskets = [[f"a={a}", f" r={r}", f" s={s}"] for a, r, s in rng.integers(3, size=(4000, 3))]
    rows = Transactions.from_baskets(baskets)
    names = [" " + name if name[0] in "rs" else name for name in rows.names]
    rows = Transactions(names, rows.offsets, rows.items, 1000 * (START + np.arange(4000)))
    whole, first = settled(Miner(views).feed(rows)), Miner(views)
    before = settled(first.feed(rows[:2345]))
    after = settled(restore(views, None, snapshot(first)[0]).feed(rows[2345:]))
    assert whole[-1].rules().context.baseline_hits
    assert [(it, it.rules()) for it in before + after] == [(it, it.rules()) for it in whole]


@pytest.mark.parametrize(
    ("made", "settings", "message"),
    [
        (FadingMiner, {"half_life": "1h", "against": "1h"}, "what fades"),
        (WindowMiner, {"against": "1h"}, "just before"),
        (WindowMiner, {"window": 100, "against": "1h"}, "both be times"),
        (WindowMiner, {"window": "1h", "against": "7m"}, "must divide"),
        (WindowMiner, {"window": 100, "against": "a=1"}, "stretch in time"),
        (WindowMiner, {"window": "1h", "against": "2026-01-01..2026-01-02"}, "no window"),
        (WindowMiner, {"against": "2026-01-02..2026-01-01"}, "start before"),
        (WindowMiner, {"against": "yesterday"}, "TIME..TIME"),
        (WindowMiner, {"target": "a=1", "per": "b"}, "percentile"),
    ],
)
def test_what_cannot_be_served_is_refused_at_the_start(made, settings, message):
    with pytest.raises(SettingsError, match=message):
        made(**settings)


def test_a_notebook_leaves_the_baseline_of_a_new_item_blank():
    rules = mine([["new", "t"], ["old"]] * 5, min_count=1, target="t").rules()
    page = replace(rules, baseline=np.array([np.nan]))._repr_html_()
    assert "<th>baseline</th></tr>" in page
    assert "<td></td></tr>" in page
