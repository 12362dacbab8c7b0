import enum
import random
import subprocess
import sys
import time
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mlxtend.frequent_patterns import association_rules, fpgrowth
from scipy import sparse

from ebbmine import FadingMiner, InputError, SettingsError, Transactions, WindowMiner, mine

NAMES = list("012345")
_random = random.Random(2)
BASKETS = [_random.sample(NAMES, _random.randint(1, 4)) for _ in range(60)]
TICKS = pd.DataFrame([[name in basket for name in NAMES] for basket in BASKETS], columns=NAMES)
LINES = pd.DataFrame(
    [(number, item) for number, basket in enumerate(BASKETS) for item in basket],
    columns=["Order", "Item"],
).sample(frac=1, random_state=0)
BY_LINE = {"id_field": "order", "items_field": "item"}
Line = namedtuple("Line", "Order Item")


def refilled():
    basket = []
    for each in BASKETS:
        basket[:] = each
        yield basket


SOURCES = {
    "lists": (lambda: BASKETS, {}),
    "sets of numbers": (lambda: [set(map(int, each)) for each in BASKETS], {}),
    "arrays": (lambda: [np.array(each, float) for each in BASKETS], {}),
    "generators": (lambda: (iter(each) for each in BASKETS), {}),
    "one list, refilled": (refilled, {}),
    "dictionaries": (lambda: ({"items": each} for each in BASKETS), {}),
    "records with arrays": (lambda: [{"items": np.array(each)} for each in BASKETS], {}),
    "nested mappings": (
        lambda: [{"lines": [OrderedDict(sku=item) for item in each]} for each in BASKETS],
        {"items_field": "lines.sku"},
    ),
    "ids in the index": (lambda: LINES.set_index("Order"), BY_LINE),
    "named tuples": (lambda: map(Line._make, LINES.to_numpy()), BY_LINE),
    "Transactions": (lambda: Transactions.from_baskets(BASKETS), {}),
    "pandas series": (lambda: pd.Series(BASKETS), {}),
    "polars series": (lambda: pl.Series(BASKETS), {}),
    "Arrow array": (lambda: pa.array(BASKETS), {}),
    "pandas lists": (lambda: pd.DataFrame({"cart": BASKETS}), {"items_field": "cart"}),
    "polars lists": (lambda: pl.DataFrame({"items": BASKETS}), {}),
    "pandas lines": (lambda: LINES, BY_LINE),
    "categories": (lambda: LINES.astype("category"), BY_LINE),
    "mixed types": (lambda: LINES.assign(Item=LINES.Item.astype(object).replace("3", 3)), BY_LINE),
    "polars lines": (lambda: pl.from_pandas(LINES), BY_LINE),
    "polars categories": (lambda: pl.from_pandas(LINES).cast({"Item": pl.Categorical}), BY_LINE),
    "lazy polars": (lambda: pl.from_pandas(LINES).lazy(), BY_LINE),
    "Arrow lines": (lambda: pa.concat_tables(map(pa.table, [LINES[:9], LINES[9:]])), BY_LINE),
    "one-hot": (lambda: TICKS, {}),
    "ones and zeros": (lambda: TICKS.astype(int).set_axis(range(6), axis=1), {}),
    "sparse frame": (lambda: TICKS.astype(pd.SparseDtype(bool, False)), {}),
    "one-hot with ids": (lambda: TICKS.reset_index(), {"id_field": "index"}),
    "polars one-hot": (lambda: pl.from_pandas(TICKS), {"one_hot": True}),
    "boolean matrix": (TICKS.to_numpy, {}),
    "CSR": (lambda: sparse.csr_matrix(TICKS), {}),
    "CSC": (lambda: sparse.csc_array(TICKS.to_numpy()), {}),
}


def counts(report):
    return {each.items: each.count for each in report.itemsets}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_oracles_itemsets(source):
    make, reading = SOURCES[source]
    report = mine(make(), min_count=3, **reading)
    assert report.total == len(BASKETS)
    assert naive.pairs(report) == naive.itemsets(BASKETS, 3)
    miner = WindowMiner(min_count=3, **reading)
    miner.update(make())
    assert miner.report().itemsets == report.itemsets


def test_a_path_is_read_as_a_file(tmp_path):
    (path := tmp_path / "baskets.txt").write_text("a b\na b\n")
    assert counts(mine(path, min_count=1)) == {("a", "b"): 2}


def test_a_frame_of_attributes_has_no_items_for_its_nulls():
    frame = pd.DataFrame({"status": [500, np.nan], "os": ["ios", None], "ok": [True, pd.NA]})
    report = mine(frame, fields="*", min_count=1)
    assert (report.total, counts(report)) == (2, {("ok=true", "os=ios", "status=500"): 1})


def test_nan_stands_for_a_missing_array():
    report = mine([{"items": ["a"]}, {"items": np.nan}], min_count=1)
    assert (report.total, counts(report)) == (2, {("a",): 1})


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([2.5, True], ["2.5", "true"]),
        ([date(2024, 1, 1), datetime(2024, 1, 1, 5)], ["2024-01-01", "2024-01-01T05:00:00"]),
        (
            [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1)],
            ["2024-01-01T00:00:00+00:00", "2024-01-01T00:00:00"],
        ),
    ],
)
def test_mixed_objects_in_a_column_keep_their_own_names(values, names):
    report = mine(pd.DataFrame({"x": values}, dtype=object), fields="x", min_count=1)
    assert counts(report) == {(f"x={name}",): 1 for name in names}


def test_to_pandas_feeds_mlxtend_unchanged():
    def rules(itemsets):
        table = association_rules(itemsets, min_threshold=0.3)
        return {(r.antecedents, r.consequents): round(r.lift, 9) for r in table.itertuples()}

    ours = rules(mine(TICKS, min_support=0.1, kind="all").to_pandas())
    assert ours
    assert ours == rules(fpgrowth(TICKS, min_support=0.1, use_colnames=True))


def test_values_that_are_equal_as_text_are_one_item():
    colour = enum.Enum("Colour", {"RED": "red"})
    baskets = [[1, True, 0.5], [1.0, " 1", np.int8(1), False, 0], [None, float("nan"), "", pd.NA]]
    encoded = Transactions.from_baskets([*baskets, [colour.RED, b"x", date(2024, 1, 2)]])
    assert [encoded.basket(row) for row in range(4)] == [
        {"1", "true", "0.5"}, {"1", "false", "0"}, set(), {"red", "x", "2024-01-02"}
    ]  # fmt: skip


def test_stored_zeros_in_a_sparse_matrix_are_no_items():
    matrix = sparse.csr_array(([2, 0, np.nan, 1], [0, 1, 0, 1], [0, 2, 4]))
    encoded = Transactions.from_csr(matrix, names=["a", "b"])
    assert [encoded.basket(0), encoded.basket(1)] == [{"a"}, {"b"}]


@pytest.mark.parametrize(
    ("baskets", "message"),
    [
        ("milk", "a list of baskets, not a str"),
        (["milk", "bread"], "not the str 'milk'"),
        ([["a"]] * 600 + ["milk"], "not the str 'milk'"),
        ([["a"], None], "not the NoneType"),
        ([[["a"]]], "not a list"),
        ([[("a", "b")]], "not a tuple"),
        (None, "a list of baskets"),
        (LINES, "columns Order, Item"),
        (np.eye(2), "one_hot=True"),
        (Transactions(["a"], np.array([0, 1]), np.array([1], np.int32)), "items must be"),
        (Transactions(["a"], np.array([0, 2, 1]), np.array([0], np.int32)), "offsets must be"),
    ],
)
def test_what_is_not_baskets_is_refused_and_changes_nothing(baskets, message):
    miner = WindowMiner(window=10)
    with pytest.raises(InputError, match=message):
        miner.update(baskets)
    assert miner.report().total == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mine([], min_suport=0.1), "did you mean min_support"),
        (lambda: mine([], min_support=5), "min_support: must be above 0"),
        (lambda: mine([], window=10), "use WindowMiner"),
        (lambda: WindowMiner(half_life=10), "use FadingMiner"),
        (FadingMiner, "half-life or decay"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(SettingsError, match=message):
        make()


STAMPS = pd.to_datetime(["2024-03-01T12:00:00Z", "2024-03-01T12:01:30Z"])


@pytest.mark.parametrize(
    "times",
    [
        STAMPS,
        STAMPS.tz_convert("Asia/Tokyo").to_series(),
        STAMPS.tz_localize(None).to_numpy(),
        pl.Series(STAMPS.to_pydatetime().tolist()),
        [datetime(2024, 3, 1, 12), datetime(2024, 3, 1, 12, 1, 30, tzinfo=UTC)],
        ["2024-03-01 12:00", "2024-03-01T12:01:30Z"],
        range(1709294400, 1709294491, 90),
        np.array([1709294400000, 1709294490000]),
    ],
)
def test_times_may_be_of_any_usual_kind(times):
    (report,) = WindowMiner(window="1m", slide="1m").update([["a"], ["b"]], times=times)
    assert (report.start, report.total) == ("2024-03-01T12:00:00Z", 1)


def test_a_frame_brings_its_own_times_and_groups():
    frame = pd.DataFrame({"at": STAMPS.tz_convert("Asia/Tokyo"), "shop": 7, "items": [["a"]] * 2})
    miner = WindowMiner(window="1m", slide="1m", time_field="at", group_by="shop")
    (report,) = miner.update(frame)
    assert (report.group, report.start) == ("7", "2024-03-01T12:00:00Z")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({}, "needs each transaction.s time"),
        ({"times": [1]}, "1 times for 2 baskets"),
        ({"times": [1, None]}, r"times\[1\]"),
        ({"times": [1, 2], "groups": ["a", None]}, r"groups\[1\]"),
    ],
)
def test_times_and_groups_must_fit_the_baskets(extra, message):
    with pytest.raises(InputError, match=message):
        FadingMiner(half_life="1h").update([["a"], ["b"]], **extra)


def test_each_group_is_its_own_stream():
    miner = WindowMiner(window=10, min_count=1)
    miner.update([["a"], ["b"], ["a"]], groups=[7, "x", "7"])
    assert (counts(miner.report(7)), counts(miner.report("x"))) == ({("a",): 2}, {("b",): 1})
    with pytest.raises(SettingsError, match="name one"):
        miner.report()


def test_a_session_may_span_updates():
    miner = WindowMiner(**BY_LINE, time_field="t", session_gap="1m", min_count=1)
    for item, second in (("a", 0), ("b", 30), ("c", 500)):
        miner.update([{"order": 1, "item": item, "t": second}])
    assert counts(miner.report()) == {("a", "b"): 1}


def test_what_is_past_a_limit_or_too_late_is_counted_and_logged(caplog):
    now = time.time()
    miner = WindowMiner(window="1m", max_basket=2, min_count=1)
    baskets = [["a", "a", "a"], ["a", "b", "c"], ["future"], ["past"]]
    miner.update(baskets, times=[now, now, now + 7200, now - 7200])
    assert (counts(miner.report()), miner.set_aside, miner.too_late) == ({("a",): 1}, 2, 1)
    assert all(word in caplog.text for word in ("max-basket", "max-ahead", "too late"))


def test_importing_and_mining_loads_nothing_that_it_does_not_need():
    program = """
import sys, ebbmine
assert not {"numpy", "pydantic"} & set(sys.modules)
ebbmine.mine([["a"]])
assert not {"faust", "aiokafka", "pandas", "polars", "pyarrow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_time_clock_has_no_window_until_its_first_transaction():
    window, fading = WindowMiner(window="1h", slide="1h"), FadingMiner(half_life="1h")
    for miner in (window, fading):
        report = miner.report()
        assert (report.start, report.end, report.time, report.total) == (None, None, None, 0)
    window.update([["tea"]], times=["2026-03-01T12:10Z"])
    report = window.report()
    assert (report.start, report.end) == ("2026-03-01T12:00:00Z", "2026-03-01T13:00:00Z")


def test_a_list_of_names_may_grow_from_batch_to_batch():
    miner, names = WindowMiner(min_count=1), []
    for code, name in enumerate("ab"):
        names.append(name)
        miner.update(Transactions(names, np.array([0, 1]), np.array([code], np.int32)))
    assert [each.items for each in miner.report().itemsets] == [("a",), ("b",)]
