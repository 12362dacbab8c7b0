"""Shards and their merge against one miner that has all the rows."""

import random
from dataclasses import replace

import numpy as np
import pytest
from streams import drifting, transactions

from ebbmine.models.miner import Miner
from ebbmine.models.question import Question
from ebbmine.models.shards import partial
from ebbmine.models.shards.dealing import deal
from ebbmine.models.shards.merger import Merger
from ebbmine.models.shards.question import ShardQuestion

CLOCKS = {"window": {"window": "2s", "slide": "1s"}, "fading": {"half_life": "1s", "every": "1s"}}


@pytest.fixture(autouse=True)
def lists_even_of_few_rows(monkeypatch):
    monkeypatch.setattr(partial, "FEW_ROWS", 0)


def stream(seed, size=6000, weights=None):
    """Three seconds of it. Some items imply others, so that not every itemset is closed."""
    implied = {"i0": ["twin"], "i1": ["i2", "kin"]}
    baskets = [
        [*basket, *(more for item in basket for more in implied.get(item, ()))]
        for basket in drifting(seed, size, items=9, length=3, drift=size)
    ]
    rows = transactions(baskets, np.arange(size) * 3000 // size)
    return replace(rows, weights=weights and np.array(random.Random(seed).choices(weights, k=size)))


def reports(rows, question):
    miner = Miner({"view": question})
    yield from miner.feed(rows, rows.times)
    yield from miner.advance(13_000)


def merged(rows, question, shards, homes=None, asked=None):
    """Each final report, with the partial results that it was made of."""
    homes = deal(rows, np.arange(len(rows)), shards) if homes is None else homes
    told = []
    for shard in range(shards):
        own = ShardQuestion.of(question, shard, shards, rows.weights is not None)
        sample = rows.take(np.flatnonzero(homes == shard))
        told.append([partial.partial_of(each, fresh=True) for each in reports(sample, own)])
    merger = Merger("view", asked or question, {})
    return [(merger.final(None, partials), partials) for partials in zip(*told, strict=True)]


def any_question(rng, clock):
    options = {
        "kind": ["closed", "all", "maximal"],
        "min_support": ["12%", "20%", "45%", None],
        "top": [None, None, 3, 25],
        "min_size": [None, None, 2],
        "max_size": [None, None, 2, 3],
        "include": [(), (), (), ("i0",), ("i2", "twin"), ("absent",)],
        "rules": [False, True],
    }
    chosen = {name: rng.choice(values) for name, values in options.items()}
    least = {} if chosen["min_support"] else {"min_count": rng.choice([1, 600])}
    return Question(**CLOCKS[clock], **chosen, **least)


@pytest.mark.parametrize("forms", ["lists", "mixed"])
def test_window_reports_and_rules_equal_one_miners(forms, monkeypatch):
    seen, streams = set(), [stream(0), stream(1, weights=[1, 1, 2, 3])]
    for seed in range(30):
        rng = random.Random(seed)
        rows, question, shards = rng.choice(streams), any_question(rng, "window"), rng.randint(2, 3)
        if forms == "mixed":
            monkeypatch.setattr(partial, "FEW_ROWS", rows.weights is None and 4000 // shards)
        pairs = zip(reports(rows, question), merged(rows, question, shards), strict=True)
        for expected, (found, partials) in pairs:
            assert expected.complete
            assert found == expected, question
            if question.rules:
                assert list(found.rules()) == list(expected.rules()), question
                assert found.rules().complete
            if len(found.itemsets):
                seen.add(frozenset(each.scope is None for each in partials))
    assert frozenset({False} if forms == "lists" else {False, True}) in seen


def test_fading_supports_agree_within_the_error():
    rows, listed = stream(2, size=12_000), 0
    for seed in range(12):
        question = any_question(random.Random(seed), "fading")
        pairs = zip(reports(rows, question), merged(rows, question, 3), strict=True)
        for expected, (found, partials) in pairs:
            assert (found.id, found.seq, found.complete) == (expected.id, expected.seq, True)
            assert found.total == pytest.approx(expected.total, rel=1e-9)
            ours, theirs = ({it.items: it.support for it in x.itemsets} for x in (found, expected))
            assert ours == pytest.approx(theirs, abs=max(found.error, expected.error) + 1e-9)
            listed += bool(ours) and all(each.scope for each in partials)
    assert listed


@pytest.mark.parametrize("kind", ["closed", "all", "maximal"])
def test_shards_that_are_no_samples_give_a_higher_threshold_and_no_wrong_count(kind):
    rows, question = stream(3), Question(**CLOCKS["window"], min_support="15%", kind=kind)
    homes = np.array(["i5" in rows.basket(row) or row % 5 == 0 for row in range(len(rows))])
    for place, (found, _) in enumerate(merged(rows, question, 2, homes)):
        assert not found.complete
        raised = Question(
            **CLOCKS["window"], min_count=round(found.min_support * found.total), kind=kind
        )
        expected = [list(each.itemsets) for each in reports(rows, raised)][place]
        assert list(found.itemsets) == expected != []


def test_a_list_that_was_made_under_narrower_settings_is_not_taken_for_whole():
    wide = Question(**CLOCKS["window"], min_support="20%")
    for narrow in ({"max_size": 1}, {"include": ("i0",)}):
        for found, _ in merged(stream(4), wide.model_copy(update=narrow), 2, asked=wide):
            assert (found.complete, list(found.itemsets)) == (False, [])
