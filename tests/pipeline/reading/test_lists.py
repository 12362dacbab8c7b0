import random
import sys
from datetime import date
from decimal import Decimal

import naive
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbmine import Transactions, WindowMiner
from ebbmine.pipeline.reading.lists import FEWEST_COMPILED, BasketEncoder, encode_baskets

ODD = st.sampled_from([True, 1.0, b"x", Decimal(7), date(2024, 1, 2), 2**70, "y" * 300, "\ud800"])
BASKET = st.lists(st.text(max_size=40) | st.integers(-(2**63), 2**64 - 1) | st.none(), max_size=20)
PADDING = [[]] * FEWEST_COMPILED


def assert_encoded_as_few_are(baskets, encode=encode_baskets):
    fast, slow = encode(baskets), Transactions.from_baskets(baskets)
    assert fast.offsets.tolist() == slow.offsets.tolist()
    assert [fast.names[code] for code in fast.items] == [slow.names[code] for code in slow.items]


@settings(max_examples=50, deadline=None)
@given(st.lists(BASKET, min_size=1, max_size=4), st.lists(ODD, max_size=1))
def test_many_baskets_are_encoded_as_few_are(some, odd):
    assert_encoded_as_few_are([*some, tuple(odd), *PADDING])


@settings(max_examples=50, deadline=None)
@given(st.lists(st.lists(BASKET | st.tuples(ODD), max_size=3), max_size=6), st.integers(0, 40))
def test_successive_batches_are_encoded_as_each_is_alone(batches, most):
    encoder = BasketEncoder(most)
    for baskets in [[["a"], *PADDING], *batches]:
        assert_encoded_as_few_are(baskets, encoder.encode)


@pytest.mark.parametrize("memory", ["8MiB", "1GiB"])
def test_a_miner_that_forgets_names_and_meets_them_again_counts_them_right(memory):
    miner = WindowMiner(window=600, slide=300, min_count=2, max_memory=memory)
    # Few repeat within a window, and some come back after they were forgotten.
    baskets = [
        [at // 2 % 7, str(at // 2 % 7), *range(at % 1500 * 9, at % 1500 * 9 + 10)]
        for at in range(3600)
    ]
    for end in range(300, 3601, 300):
        (report,) = miner.update(baskets[end - 300 : end])
        assert naive.pairs(report) == naive.itemsets(baskets[max(end - 600, 0) : end], 2)


@pytest.mark.parametrize(
    "alike",
    [
        ["", "\0", "\0\0", "a", "a\0", "1234567", "12345678", "é", "e", 0, None, 97],
        [-1, -2, 2**55 - 1, 2**55, -(2**55), -(2**55) - 1, 2**56, 0],
        [2**61 - 1 + 2**60, 2**60],  # Python gives these one hash.
    ],
)
def test_values_that_look_alike_stay_apart(alike):
    assert_encoded_as_few_are([alike, alike[::-1], *PADDING])


def test_any_number_of_distinct_items_in_any_collections_are_encoded():
    rng = random.Random(0)
    sizes = [3000, *[10] * 2000]
    baskets = [[f"item{rng.randrange(20_000)}" for _ in range(size)] for size in sizes]
    assert_encoded_as_few_are([rng.choice([list, tuple, set, frozenset])(b) for b in baskets])


@pytest.mark.parametrize("last", ["plain", 0.5])
def test_encoding_keeps_no_reference(last):
    item = "".join(["a long ", "name "])
    baskets = [[item], (item,), {item}, *PADDING, (item, last)]
    before = [sys.getrefcount(each) for each in (item, *baskets)]
    encode_baskets(baskets)
    assert [sys.getrefcount(each) for each in (item, *baskets)] == before


def test_objects_that_come_again_and_those_that_do_not_are_encoded_alike():
    rng = random.Random(0)
    shared = [f"a shared name {at}" for at in range(5000)] + list(range(1000, 3000))
    baskets = [rng.sample(shared, rng.choice([0, 1, 8, 700])) for _ in range(200)]
    baskets += [[]] * 2000 + [[f"a shared name {at}", 1000 + at] for at in range(500)]
    rng.shuffle(baskets)
    assert_encoded_as_few_are(baskets)
