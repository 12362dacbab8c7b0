"""What Python holds is read as its owner sees it, or refused."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ebbmine import InputError, SettingsError, Transactions, WindowMiner, mine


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


PADDED = [["tea", "jam"], ["jam", None], ["rum", "tea"]]
NAMED = pd.DataFrame(PADDED, columns=["a", "b"])


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (pd.DataFrame(PADDED), {}),
        (NAMED, {}),
        (pl.DataFrame(PADDED, orient="row"), {}),
        (NAMED.reset_index(), {"skip_columns": 1}),
        (NAMED.fillna("jam"), {"header": False}),
        (np.array(PADDED), {}),
        (pd.DataFrame({"tea": [2, 0, 1], "jam": [1, 5, 0], "rum": [0, 0, 3]}), {"one_hot": True}),
        ([["tea;jam"], ["jam"], ["rum", "tea;"]], {"item_separator": ";"}),
        (pd.Series(["tea;jam", "jam", "rum; tea"]), {"item_separator": ";"}),
    ],
)
def test_padded_rows_quantities_and_joined_items_are_baskets(data, settings):
    assert counts(data, **settings) == {"tea": 2, "jam": 2, "jam tea": 1, "rum tea": 1}


@pytest.mark.parametrize("make", [np.array, pd.DataFrame])
def test_quantities_are_not_mined_as_items(make):
    quantities = make([[2, 0, 0], [0, 0, 3], [1, 0, 1]])
    with pytest.raises(InputError, match="one_hot=True"):
        counts(quantities)
    assert counts(quantities, one_hot=True) == {"0": 2, "2": 2, "0 2": 1}


@pytest.mark.parametrize(
    ("data", "settings"),
    [(PADDED, {"separator": ";"}), (NAMED, {"skip_lines": 1}), (np.eye(2) > 0, {"fields": "a"})],
)
def test_a_setting_that_cannot_apply_is_an_error(data, settings):
    with pytest.raises(SettingsError, match="does not apply"):
        mine(data, **settings)


def test_an_order_line_without_its_item_is_set_aside_but_an_empty_array_is_not():
    lines = [{"id": 1, "x": ["a"]}, {"id": 2, "x": None}, {"id": 3, "x": []}]
    for data in (lines, pd.DataFrame(lines), pl.DataFrame(lines)):
        (miner := WindowMiner(id_field="id", items_field="x")).update(data)
        assert (miner.report().total, miner.set_aside) == (2, 1)
