import random
import sys
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbmine import Transactions
from ebbmine.pipeline.reading.lists import FEWEST_COMPILED, encode_baskets

ODD = st.sampled_from([True, 1.0, b"x", Decimal(7), date(2024, 1, 2), 2**70, "y" * 300, "\ud800"])
BASKET = st.lists(st.text(max_size=40) | st.integers(-(2**63), 2**64 - 1) | st.none(), max_size=20)
PADDING = [[]] * FEWEST_COMPILED


def assert_encoded_as_few_are(baskets):
    fast, slow = encode_baskets(baskets), Transactions.from_baskets(baskets)
    assert fast.offsets.tolist() == slow.offsets.tolist()
    assert [fast.names[code] for code in fast.items] == [slow.names[code] for code in slow.items]


@settings(max_examples=50, deadline=None)
@given(st.lists(BASKET, min_size=1, max_size=4), st.lists(ODD, max_size=1))
def test_many_baskets_are_encoded_as_few_are(some, odd):
    assert_encoded_as_few_are([*some, tuple(odd), *PADDING])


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
