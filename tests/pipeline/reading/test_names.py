"""A name depends on its value alone: not on its batch, its neighbours or the way that it came."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import ebbmine
from scipy import sparse

from ebbmine import Transactions, WindowMiner, mine
from ebbmine.pipeline.reading.lists import FEWEST_COMPILED

COMPOSED, APART = "caf\u00e9", "cafe\u0301"
NAMES = [
    (Decimal("7.50"), "7.5"),
    (Decimal("7.00"), "7"),
    (" 7.0", "7"),
    ("1.000", "1.000"),
    ("07.0", "07.0"),
    (APART, COMPOSED),
    (np.float32(0.1), "0.1"),
    (date(2026, 3, 13), "2026-03-13"),
    (datetime(2026, 3, 13, 9), "2026-03-13T09:00:00"),
    (np.datetime64("2026-03-13T09:00", "ns"), "2026-03-13T09:00:00"),
    (datetime(2026, 3, 13, 9, tzinfo=ZoneInfo("Asia/Tokyo")), "2026-03-13T00:00:00+00:00"),
    (time(9, 30), "09:30:00"),
    (timedelta(seconds=61), "0 days 00:01:01"),
]


def items(data, **settings):
    return {item for each in mine(data, min_count=1, **settings).itemsets for item in each.items}


@pytest.mark.parametrize(("value", "name"), NAMES)
def test_a_value_has_one_name_in_lists_records_and_frames(value, name):
    for size in (1, FEWEST_COMPILED):
        assert items([[value]] * size) == items([np.array([value])] * size) == {name}
    frames = [
        pd.DataFrame({"x": [value]}),
        pl.DataFrame(
            {"x": pl.Series(np.array([value]) if isinstance(value, np.generic) else [value])}
        ),
    ]
    for data in ([{"x": value}], *frames):
        assert items(data, fields="x") == {f"x={name}"}


def test_a_zoned_time_of_day_has_one_name_in_any_batch():
    assert items([[time(9, tzinfo=UTC)]] * FEWEST_COMPILED) == {"09:00:00+00:00"}


@pytest.mark.parametrize("value", [True, Fraction(1, 2), np.float32(0.1)])
def test_an_equal_neighbour_does_not_lend_its_name(value):
    baskets = [[float(value)], [value]]
    assert items(baskets) == items(baskets[:1]) | items(baskets[1:])


@pytest.mark.usefixtures("any_block_size")
def test_files_have_the_same_names(read):
    both = [{COMPOSED, "7"}] * 2
    assert read(f"{APART},7.0\n{COMPOSED},7\n") == both
    assert read(f"{json.dumps([APART, '7.0'])}\n{json.dumps([COMPOSED, 7])}\n") == both
    assert read(f"{APART},7.0\n1,1\n2,2\n", one_hot=True) == both
    assert read(f"{APART}\n{APART}\n", fields=COMPOSED, header=True) == [{f"{COMPOSED}={COMPOSED}"}]


def test_a_callers_own_names_and_groups_are_spelled_alike():
    assert items(Transactions([APART], np.array([0, 1]), np.zeros(1, np.int32))) == {COMPOSED}
    assert items(Transactions.from_csr(sparse.csr_array([[1]]), [APART])) == {COMPOSED}
    miner = WindowMiner(min_count=1)
    miner.update([["a"], ["a"]], groups=[APART, COMPOSED])
    assert miner.report(APART).total == 2


def test_settings_name_items_as_the_data_does(tmp_path):
    (path := tmp_path / "a.csv").write_text(f"a,n\n{COMPOSED},7\n{COMPOSED},7\nb,8\n")

    def run(*flags):
        return ebbmine("mine", path, "--fields", "*", "--min-count", 2, "--format", "jsonl", *flags)

    assert run("--include", f"a={APART}", "--include", "n=7.0").counts == {f"a={COMPOSED} n=7": 2}
    assert run("--exclude", f"*{APART}").counts == {"n=7": 2}
    assert run("--target", f"a={APART}").events[-1]["rules"][0]["antecedent"] == ["n=7"]
