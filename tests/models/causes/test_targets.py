"""Targets that are conditions, and the fields that may explain them."""

import numpy as np
import pytest
from request_logs import START, failing, leading, requests

from ebbmine import FadingMiner, InputError, SettingsError, WindowMiner, mine
from ebbmine.models.causes import candidates
from ebbmine.models.causes.candidates import SubgroupCandidates
from ebbmine.models.windows import window

ASKED = {"fields": "*", "time_field": "time", "target": "status>=500"}
LOG = requests()
BROKEN = (LOG.os == "ios") & (LOG.version == 4)
CAUSE = ("os=ios", "version=4")


@pytest.mark.parametrize("target", ["status>=500", "status!=200", "status~5*", "Status > 499"])
@pytest.mark.parametrize("fields", ["*", ["os", "version", "region"]])
def test_a_condition_is_explained_without_its_own_field(target, fields):
    log = failing(LOG, 0.005 + 0.1 * BROKEN)
    report = mine(log, fields=fields, time_field="time", target=target)
    rules = report.rules()
    assert leading(rules) == [CAUSE]
    assert (rules[0].count, rules[0].consequent) == ((log.status[BROKEN] > 200).sum(), (target,))
    assert not any("status" in item for rule in rules for item in rule.antecedent)
    assert report.itemsets == mine(log, fields=fields, time_field="time").itemsets


@pytest.mark.parametrize(("made", "clock"), [(WindowMiner, "window"), (FadingMiner, "half_life")])
def test_a_streams_target_need_not_be_mined(made, clock):
    settings = {clock: 10_000, "fields": ["os", "version"]}
    miner, plain = made(target="status>=500", **settings), made(**settings)
    log = failing(LOG, 0.005 + 0.1 * BROKEN)
    report, wanted = miner.update(log)[-1], plain.update(log)[-1]
    assert leading(report.rules()) == [CAUSE]
    assert [it.items for it in report.itemsets] == [it.items for it in wanted.itemsets]


def test_a_target_on_an_unknown_field_is_refused():
    with pytest.raises(InputError, match="status"):
        mine(failing(LOG, 0.1), fields="*", target="state>=500")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("per", [None, "route"])
def test_a_percentile_is_that_of_numpy(per, weighted):
    log = LOG[:3000].assign(ms=lambda it: (it.draw * it.route.str.len() * 100).round(1))
    log = log.drop(columns="draw").assign(n=log.version if weighted else 1)
    asked = ASKED | {"target": ["ms>p90", "ms<=p2.5"], "per": per, "weight_field": "n"}
    report, whole = mine(log, **asked), log.loc[log.index.repeat(log.n)]
    groups = whole.groupby(per or np.zeros(len(whole))).ms
    high, low = (groups.transform(np.quantile, q, method="inverted_cdf") for q in (0.9, 0.025))
    assert report.rules().context.hits == (whole.ms > high).sum()
    assert report.rules().context.cutoff == (None if per else high.iloc[0])
    assert report.rules(target="ms<=p2.5").context.hits == (whole.ms <= low).sum()
    with pytest.raises(SettingsError, match="not one of"):
        report.rules(target="ms>p50")


def test_per_finds_what_is_slow_for_its_own_operation():
    usual = np.where(LOG.route == "/upload", 1000, 10) * (1 + LOG.draw)
    log = LOG.drop(columns="draw").assign(ms=(usual * (1 + 0.2 * BROKEN)).round(2))
    asked = ASKED | {"target": "ms>p98"}
    assert "route=/upload" in leading(mine(log, **asked).rules())[0]
    assert leading(mine(log, per="route", **asked).rules()) == [CAUSE]


@pytest.mark.parametrize("seed", range(4))
def test_the_edge_of_a_number_is_found_within_a_tenth(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(10, 1.2, len(LOG)) if seed % 2 else rng.uniform(0, 10**6, len(LOG))
    log = LOG.assign(payload=sizes.astype(int))
    log = failing(log, 0.005 + 0.3 * ((log.route == "/upload") & (log.payload > 50_000)))
    rules = mine(log, **ASKED).rules()
    ((payload, route),) = leading(rules)
    edge = float(payload.removeprefix("payload>="))
    assert route == "route=/upload"
    assert edge == pytest.approx(50_000, rel=0.1)
    within = log[(log.route == "/upload") & (log.payload >= edge)]
    assert rules[0].confidence == pytest.approx((within.status > 200).mean())


@pytest.mark.parametrize(
    ("hours", "item"),
    [
        (range(13, 22), "hour=13..21"),
        (range(6), "hour<6"),
        (range(20, 24), "hour>=20"),
        ([7], "hour=7"),
    ],
)
def test_neighbouring_hours_are_one_range(hours, item):
    log = LOG.assign(hour=np.arange(len(LOG)) * 24 // len(LOG))
    rules = mine(failing(log, 0.005 + 0.08 * log.hour.isin(hours)), **ASKED).rules()
    assert leading(rules) == [(item,)]


def test_numbers_without_a_cause_seldom_explain():
    explained = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        log = requests(3000, seed).assign(
            a=rng.integers(999, size=3000), b=rng.integers(24, size=3000)
        )
        explained += mine(failing(log, 0.05), **ASKED).rules().leading > 0
    assert explained <= 1


def test_ids_and_times_are_left_out_and_named():
    late, shuffled = LOG.time > START + 3000, np.random.default_rng(0).permutation(len(LOG))
    log = failing(LOG, 0.005 + 0.3 * (late & BROKEN)).assign(
        at=(LOG.time // 10 * 10).astype("datetime64[s]").astype(str),
        offset=LOG.time - START,
        number=shuffled,
        trace=[f"t{each:x}" for each in shuffled],
    )
    rules = mine(log, fields="*", target="status>=500").rules()
    assert rules.context.left_out == ("at", "number", "offset", "time", "trace")
    assert leading(rules) == [CAUSE]


def test_a_field_that_restates_the_target_is_named_and_hides_no_cause():
    log = failing(LOG, 0.005 + 0.1 * BROKEN)
    failed = log.status > 200
    log = log.assign(
        bytes=~failed * (100 + log.index * 7919 % 5000), error=log.status.astype(str)[failed]
    )
    rules = mine(log, **ASKED).rules()
    assert (leading(rules), rules.context.restating) == ([CAUSE], ("bytes", "error"))


def test_no_field_restates_a_target_that_no_row_meets():
    assert mine(failing(LOG, 0), **ASKED).rules().context.restating == ()


def test_a_field_that_alone_decides_the_target_still_leads():
    rules = mine(failing(LOG, 1.0 * (LOG.route == "/legacy")), **ASKED).rules()
    assert leading(rules) == [("route=/legacy",)]


def test_one_cause_is_not_split_by_a_field_that_only_changes_its_strength():
    strength = LOG.region.map({"eu": 0.3, "us": 0.15, "asia": 0.1})
    assert leading(mine(failing(LOG, 0.005 + strength * BROKEN), **ASKED).rules()) == [CAUSE]


def test_a_long_cause_is_found_beyond_the_budget_of_the_level_wise_search(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.integers(2, size=(6000, 60))
    failed = rng.random(6000) < np.where(values[:, :5].all(axis=1), 0.8, 0.2)
    rows = np.column_stack((values, failed)).tolist()
    baskets = [[f"f{field}={value}" for field, value in enumerate(row)] for row in rows]
    cause = tuple(f"f{field}=1" for field in range(5))
    monkeypatch.setattr(candidates, "_AT_ONCE", 1000)
    rules = mine(baskets, target="f60=1", max_itemsets=1000).rules()
    assert (leading(rules), rules.complete) == ([cause], False)
    monkeypatch.setattr(SubgroupCandidates, "search", lambda *_: None)
    assert leading(mine(baskets, target="f60=1", max_itemsets=1000).rules()) != [cause]


def test_names_that_come_and_go_change_no_rule(monkeypatch):
    """Numbers drift and ids are never repeated, so forgotten names hand their ids on."""
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    log = requests(6000).drop(columns="time")
    log["size"] = np.random.default_rng(1).integers(0, 60, 6000) + np.arange(6000) // 20
    log["trace"] = [f"t{row}" for row in range(6000)]
    log = failing(log, np.where(log["size"] % 100 > 70, 0.6, 0.03))
    log["status"] += np.arange(6000) // 700
    asked = {"fields": "*", "target": "status>=500", "min_support": 0.05}
    miner, reused = WindowMiner(window=600, slide=300, **asked), False
    for start in range(0, 6000, 300):
        (report,) = miner.update(log[start : start + 300])
        found, fresh = report.rules(), mine(log[report.start : report.end], **asked).rules()
        assert (found, found.context) == (fresh, fresh.context)
        reused |= len(report._index.names) < report.end
    assert reused
