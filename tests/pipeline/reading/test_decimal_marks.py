import random

import pandas as pd
import pytest
import xlsxwriter

from ebbmine import InputError, SettingsError, WindowMiner, mine
from ebbmine.models.data.numbers import number_in

AMOUNTS = [12.5, 700, 1400, 2500.25, 1_234_567.5, -3000, 0.125]


def written(number, mark, gap):
    return f"{number:,}".translate({ord(","): gap, ord("."): mark})


def table(tmp_path, cells, separator=";"):
    lines = [f'item {at}{separator}"{cell}"' for at, cell in enumerate(cells)]
    (path := tmp_path / "orders.csv").write_text("\n".join([f"sku{separator}paid", *lines]))
    return path


def chosen(source, **settings):
    report = mine(source, items_field="sku", where="paid>=1000", min_count=1, **settings)
    return sorted(each.items[0] for each in report.itemsets)


@pytest.mark.parametrize(("mark", "gap"), [".,", ",.", ", ", ".\xa0", (",", ""), (".", "")])
def test_a_condition_reads_numbers_in_any_spelling(tmp_path, mark, gap):
    path = table(tmp_path, [written(each, mark, gap) for each in AMOUNTS])
    needed = {"decimal_mark": mark} if gap in (".", ",") else {}
    assert chosen(path, **needed) == ["item 2", "item 3", "item 4"]


def test_a_number_is_read_as_it_was_written_or_not_at_all():
    rng = random.Random(0)
    for _ in range(2000):
        number = round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 8), rng.choice([None, 1, 2, 3]))
        text = written(number, *rng.choice([".,", ", ", ". ", (",", "")]))
        lone_comma = text.count(",") == 1 and text[-4:-3] == "," and len(text.lstrip("-")) < 8
        assert number_in(text) == number or (lone_comma and number_in(text) is None)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["700", "1,400"], ","),
        (["700", "1.400"], ";"),
        (["12,5", "1.400"], ","),
        (["2.000.000", "1.400"], ","),
    ],
)
@pytest.mark.parametrize(
    "use",
    [{"where": "paid>5"}, {"target": "paid>p50"}, {"bins": "paid=5"}, {"value_field": "paid"}],
)
def test_a_number_with_two_readings_is_refused_by_its_line(tmp_path, cells, separator, use):
    with pytest.raises(InputError, match=r"line 3: .*1.400.*--decimal-mark"):
        mine(table(tmp_path, cells, separator), items_field="sku", **use)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1.400", "2000"], ","),
        (["1.400", "2000", "0.125"], ";"),
        (["1.400", "2000.5", "timeout", "5xx", "-", ""], ";"),
    ],
)
def test_a_point_is_otherwise_a_decimal_mark(tmp_path, cells, separator):
    assert chosen(table(tmp_path, cells, separator)) == ["item 1"]


def test_the_decimal_mark_leaves_items_and_groups_as_they_are():
    rows = pd.DataFrame({"sku": ["1.400"], "shop": ["2.100"], "size": ["1,5"]})
    miner = WindowMiner(
        items_field="sku", fields="size", group_by="shop", decimal_mark=",", min_count=1
    )
    miner.update(rows)
    assert miner.report("2.100").itemsets[0].items == ("1.400", "size=1.5")


@pytest.mark.parametrize("cells", [["", "1200 EUR"], ["5", "$1200"], ["5", "(12)"], ["5", "12-"]])
def test_a_compared_number_that_cannot_be_read_is_refused(tmp_path, cells):
    with pytest.raises(InputError, match=r"line 3: .* a condition compares paid"):
        chosen(table(tmp_path, cells))


def test_a_frames_target_is_checked_too():
    with pytest.raises(InputError, match="--decimal-mark"):
        WindowMiner(fields="a", target="ms>500").update(pd.DataFrame({"a": ["x"], "ms": ["1,400"]}))


@pytest.mark.parametrize(
    ("where", "wanted"),
    [("v=1.1", "ad"), ("v=1.10", "b"), ("v!=1.10", "acd"), ("v=1.1..1.1", "abd"), ("v=2", "c")],
)
def test_equality_tells_versions_apart(where, wanted):
    rows = pd.DataFrame({"sku": list("abcd"), "v": ["1.1", "1.10", "2.00", "1,1"]})
    report = mine(rows, items_field="sku", where=where, min_count=1)
    assert "".join(each.items[0] for each in report.itemsets) == wanted


def test_a_workbooks_true_numbers_keep_their_values_beside_text_with_decimal_commas(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "orders.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["sku", *"abcde"])
        sheet.write_column(0, 1, ["paid", 1.125, "1.125", "1,400", 2000.125, None])
    assert chosen(path, decimal_mark=",") == ["b", "d"]


@pytest.mark.parametrize("mark", [None, ","])
def test_an_address_is_no_number(mark):
    hosts = [f"192.168.100.{100 + at % 150}" for at in range(3000)]
    failed = [host.endswith(".200") for host in hosts]
    rows = pd.DataFrame({"host": hosts, "failed": failed})
    report = mine(rows, fields="host", target="failed=true", decimal_mark=mark)
    assert report.rules()[0].antecedent == ("host=192.168.100.200",)


def test_the_decimal_mark_makes_a_number_of_a_compared_address(tmp_path):
    assert chosen(table(tmp_path, ["7", "1.100.200.123"]), decimal_mark=",") == ["item 1"]


@pytest.mark.parametrize("use", ["where", "target"])
@pytest.mark.parametrize("condition", ["paid>1,400", "paid=5..1,400"])
def test_a_bound_with_two_readings_is_refused(use, condition):
    with pytest.raises(SettingsError, match=r"write 1\.400 or 1400"):
        WindowMiner(**{use: condition})


@pytest.mark.parametrize(("where", "mark"), [("paid>1.400", ","), ("paid=1,400", ".")])
def test_a_condition_is_not_read_against_the_decimal_mark(tmp_path, where, mark):
    with pytest.raises(InputError, match="write 1400"):
        mine(table(tmp_path, ["700"]), items_field="sku", where=where, decimal_mark=mark)
