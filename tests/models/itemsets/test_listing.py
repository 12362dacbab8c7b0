import pickle
import random
import sys
from dataclasses import replace

import numpy as np
import pytest

from ebbmine import FadingMiner, Itemset, WindowMiner, mine


def drifting_baskets():
    """New items keep turning frequent, and their names sort between the old ones."""
    rng = random.Random(0)
    names = [f"item {each}" for each in rng.sample(range(100), 40)]
    return [rng.sample(names[at // 500 :][:14], 7) for at in range(9000)]


@pytest.mark.parametrize(
    "miner",
    [
        lambda: WindowMiner(window=3000, slide=500, min_support=0.02),
        lambda: WindowMiner(window=3000, slide=500, min_support=0.002, kind="all"),
        lambda: FadingMiner(half_life=2000, every=1000, min_support=0.02),
    ],
)
def test_reading_all_itemsets_gives_what_reading_each_does(miner):
    miner, baskets, lists = miner(), drifting_baskets(), []
    for at in range(0, len(baskets), 1000):
        lists += [report.itemsets for report in miner.update(baskets[at : at + 1000])]
    for itemsets in lists:
        whole, some = list(itemsets), slice(None, None, 7)
        assert len(whole) == len(itemsets)
        assert list(map(repr, whole[some])) == list(map(repr, itemsets[some]))


def test_an_itemset_is_an_ordinary_named_tuple():
    (itemset,) = mine([["a", "b"], ["a", "b"], [], []], min_count=2).itemsets
    assert type(itemset) is Itemset
    assert {(("a", "b"), 2, 0.5): True}[itemset]
    assert pickle.loads(pickle.dumps(itemset)) == itemset._replace(count=2)


def test_reading_keeps_no_reference():
    itemsets = mine(drifting_baskets()[:100], min_count=5).itemsets
    before = [sys.getrefcount(each) for each in (Itemset, *itemsets.names)]
    assert len(list(itemsets)) > 100
    assert [sys.getrefcount(each) for each in (Itemset, *itemsets.names)] == before


def test_arrays_that_do_not_fit_together_are_refused():
    itemsets = mine([["a", "b"]], min_count=1).itemsets
    for broken in {"items": np.array([0, 9], np.int32)}, {"ends": itemsets.ends + 9}:
        with pytest.raises(IndexError):
            list(replace(itemsets, **broken))
