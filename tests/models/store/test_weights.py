"""A record with a weight gives the reports of that record written out so many times."""

import random

import pytest
from streams import cuts, drifting

from ebbmine import FadingMiner, InputError, WindowMiner, mine

_random = random.Random(0)
RECORDS = [
    {"items": basket, "n": _random.choice([0, 1, 1, 2, 7, 130]), "at": 10**9 + row, "g": row % 3}
    for row, basket in enumerate(drifting(0, 300, items=10, length=2))
]
WRITTEN_OUT = [record for record in RECORDS for _ in range(record["n"])]


@pytest.mark.parametrize("grouped", [{}, {"group_by": "g"}])
@pytest.mark.parametrize(
    ("made", "clock"),
    [
        (WindowMiner, {"window": 400, "slide": 100}),
        (WindowMiner, {"window": "1m", "slide": "20s", "time_field": "at"}),
        (FadingMiner, {"half_life": 300, "every": 100}),
        (FadingMiner, {"half_life": "30s", "time_field": "at"}),
    ],
)
def test_every_report_is_that_of_the_rows_written_out(made, clock, grouped):
    settings = {"min_support": "10%", **clock, **grouped}
    miner = made(weight_field="n", **settings)
    found = [each for cut in cuts(0, 300, 40) for each in miner.update(RECORDS[cut])]
    expected = made(**settings).update(WRITTEN_OUT)
    assert len(expected) > 10
    for own, other in zip(found, expected, strict=True):
        assert (own.id, own.start) == (other.id, other.start)
        assert own.total == pytest.approx(other.total)
        counts = {each.items: each.count for each in other.itemsets}
        assert {each.items: each.count for each in own.itemsets} == pytest.approx(counts)


@pytest.mark.parametrize("settings", [{}, {"target": "i1"}, {"search": "genetic"}])
def test_rules_and_causes_are_those_of_the_rows_written_out(settings):
    own, other = mine(RECORDS, weight_field="n", **settings), mine(WRITTEN_OUT, **settings)
    assert own.itemsets == other.itemsets
    assert list(own.rules()) == list(other.rules()) != []


@pytest.mark.parametrize("weight", [-1, 1.5, "many", 10**10])
def test_a_weight_must_be_a_whole_number(weight):
    with pytest.raises(InputError, match="n is a weight"):
        mine([{"items": ["a"], "n": weight}], weight_field="n")
