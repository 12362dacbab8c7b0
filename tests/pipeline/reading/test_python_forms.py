"""What Python holds is read as its owner sees it, or refused."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ebbmine import InputError, Transactions, WindowMiner, mine


def counts(data, **settings):
    report = mine(data, min_count=1, **settings)
    return {" ".join(each.items): each.count for each in report.itemsets}


@pytest.mark.parametrize(
    ("column", "item"),
    [
        (pd.cut([1, np.nan], [0, 5]), "x=(0, 5]"),
        (pd.PeriodIndex(["2020-01", None], freq="M"), "x=2020-01"),
        (pd.to_timedelta([1, None], "s"), "x=0 days 00:00:01"),
        ([Decimal("7.00"), None], "x=7"),
    ],
)
def test_pandas_values_keep_their_names(column, item):
    assert counts(pd.DataFrame({"x": column}), fields="*") == {item: 1}


def test_a_null_in_a_column_of_lists_is_an_empty_basket():
    assert counts(pl.DataFrame({"items": [["a"], None, [], ["a", "b"]]})) == {"a": 2, "a b": 1}


def test_a_one_hot_frame_may_have_a_column_named_items():
    assert counts(pd.DataFrame({"a": [True, False], "items": [True, True]})) == {
        "items": 2,
        "a items": 1,
    }


@pytest.mark.parametrize("settings", [{}, {"one_hot": True}])
@pytest.mark.parametrize("kind", [int, bool])
def test_one_hot_rows_in_lists_are_not_mined_as_baskets(kind, settings):
    with pytest.raises(InputError):
        mine(np.eye(3, dtype=kind).tolist(), **settings)


def test_include_and_target_name_items_as_the_data_does():
    baskets = [[7, True], [7, True], ["a"]]
    assert counts(baskets, include=7.0) == counts(baskets, include=[True]) == {"7 true": 2}
    assert mine(baskets, min_count=1, target=True).rules()[0].antecedent == ("7",)


def test_a_later_call_may_lack_a_field_that_has_been_seen():
    miner = WindowMiner(fields="os,error", min_count=2)
    miner.update([{"os": "ios", "error": 1}])
    miner.update([{"os": "ios"}])
    assert [(each.items, each.count) for each in miner.report().itemsets] == [(("os=ios",), 2)]


def test_group_by_is_not_dropped_for_baskets_that_have_no_groups():
    with pytest.raises(InputError, match="group_by"):
        WindowMiner(group_by="shop").update(Transactions.from_baskets([["a"]]))


def test_a_bad_time_from_a_generator_is_named():
    with pytest.raises(InputError, match=r"times\[0\] is 'soon'"):
        WindowMiner(window="1h").update([["a"]], times=iter(["soon"]))
