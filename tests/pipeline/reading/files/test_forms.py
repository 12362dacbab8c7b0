"""Every shape, in the forms that people and spreadsheets save, gives the clean file's baskets."""

import csv
import gzip
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from ebbmine import InputError

PRODUCTS = ["whole milk", "café", "007", "NA", "null", "jam, plum", '12" pizza', "a;b"]
_random = random.Random(1)
BASKETS = [_random.sample(PRODUCTS, _random.randint(1, 5)) for _ in range(40)]
REQUESTS = [(_random.choice(["ios", "é"]), _random.choice(["007", "NA", ""])) for _ in range(40)]
LINES = [[f"A{number}", item, "2,5"] for number, basket in enumerate(BASKETS) for item in basket]

SHAPES = {
    "baskets": (BASKETS, {}, BASKETS),
    "order lines": (
        [["Invoice", "Product", "Price"], *LINES],
        {"id_field": "invoice", "items_field": "PRODUCT"},
        BASKETS,
    ),
    "attributes": (
        [["os", "code"], *map(list, REQUESTS)],
        {"fields": "*"},
        [[f"os={os}", *[f"code={code}"] * bool(code)] for os, code in REQUESTS],
    ),
    "one-hot": (
        [PRODUCTS, *([str(item in basket) for item in PRODUCTS] for basket in BASKETS)],
        {"one_hot": True},
        BASKETS,
    ),
}


def as_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def widened(rows):
    width = max(map(len, rows))
    return [[*row, *[""] * (width - len(row))] for row in rows]


def as_workbook(*sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "yyyy-mm-dd hh:mm"}) as workbook:
        for rows in sheets:
            sheet = workbook.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return data.getvalue()


def as_parquet(table):
    data = io.BytesIO()
    pyarrow.parquet.write_table(table, data, row_group_size=7)
    return data.getvalue()


FORMS = {
    "clean": as_text,
    "byte-order mark": lambda rows: "\ufeff" + as_text(rows),
    "CRLF": lambda rows: as_text(rows, lineterminator="\r\n"),
    "CR": lambda rows: as_text(rows, lineterminator="\r"),
    "no last newline": lambda rows: as_text(rows).rstrip(),
    "semicolons": lambda rows: as_text(rows, delimiter=";"),
    "stated separator": lambda rows: "sep=|\n" + as_text(rows, delimiter="|"),
    "tabs": lambda rows: as_text(rows, delimiter="\t"),
    "all quoted": lambda rows: as_text(rows, quoting=csv.QUOTE_ALL),
    "padded cells": lambda rows: as_text([[f" {cell}  " for cell in row] for row in rows]),
    "space after commas": lambda rows: as_text(rows, delimiter="\t", quoting=1).replace("\t", ", "),
    "blank lines": lambda rows: "\n" + as_text(rows, lineterminator="\n \n"),
    "blank rows": lambda rows: as_text(widened([*rows[:9], [], *rows[9:], [], []])),
    "empty last column": lambda rows: as_text([[*row, ""] for row in widened(rows)]),
    "gzip": lambda rows: gzip.compress(as_text(rows).encode()),
    "workbook": as_workbook,
}
TABLE_FORMS = {
    "title": lambda rows: (
        "Sales, by line\n\n" + as_text(rows) if len(rows[0]) > 2 else "Sales\n" + as_text(rows)
    ),
    "padded title": lambda rows: as_text(widened([["Sales report"], [], *rows]), delimiter=";"),
    "title in a workbook": lambda rows: as_workbook([["Sales report"], [], *rows]),
    "index column": lambda rows: as_text([[n or "", *row] for n, row in enumerate(rows)]),
    "JSON Lines": lambda rows: "\n".join(map(json.dumps, as_records(rows))),
    "JSON array": lambda rows: json.dumps(as_records(rows)),
    "indented JSON": lambda rows: json.dumps(as_records(rows), indent=2),
    "JSON in a wrapper": lambda rows: json.dumps({"data": as_records(rows)}, indent=1),
    "Parquet": lambda rows: as_parquet(pa.Table.from_pylist(as_records(rows))),
    "gzipped Parquet": lambda rows: gzip.compress(TABLE_FORMS["Parquet"](rows)),
}


def as_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("shape", SHAPES)
def test_every_form_gives_the_clean_result(read, shape):
    rows, settings, expected = SHAPES[shape]
    for form, save in (FORMS | (TABLE_FORMS if settings else {})).items():
        baskets = read(save(rows), "data", **settings)
        if (shape, form) == ("one-hot", "blank rows"):  # There, they have nothing ticked.
            assert (baskets.pop(8), baskets.pop(), baskets.pop()) == (set(), set(), set())
        assert baskets == list(map(set, expected)), form


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_as_the_cause_and_read_when_given(read, shape, encoding):
    rows, settings, expected = SHAPES[shape]
    content = as_text(rows).encode(encoding)
    with pytest.raises(InputError, match=r"data\.csv: line \d+ .*--encoding"):
        read(content, **settings)
    assert read(content, encoding=encoding, **settings) == list(map(set, expected))


@pytest.mark.parametrize("form", ["clean", "semicolons", "padded title", "workbook"])
@pytest.mark.parametrize(
    ("shape", "flags"),
    [
        ("order lines", "give --id-field Invoice --items-field Product"),
        ("attributes", r"give --fields '\*'"),
        ("one-hot", "give --one-hot"),
    ],
)
def test_a_table_with_no_settings_is_refused_with_the_flags_to_use(read, shape, flags, form):
    with pytest.raises(InputError, match=flags):
        read((FORMS | TABLE_FORMS)[form](SHAPES[shape][0]))


@pytest.mark.usefixtures("any_block_size")
def test_a_cell_may_span_lines(read):
    rows = [["id", "item"], *([number, f"two\nlines {number}"] for number in range(50))]
    expected = [{f"two\nlines {number}"} for number in range(50)]
    assert read(as_text(rows), id_field="id", items_field="item") == expected


def test_a_workbook_with_several_sheets_asks_which(read):
    workbook = as_workbook([["a", "b"]], [["c", 7]])
    with pytest.raises(InputError, match="--sheet, as one of: Sheet1, Sheet2"):
        read(workbook)
    assert read(workbook, sheet="sheet2") == [{"c", "7"}]


def test_a_workbooks_dates_and_times_are_joined(read_batches):
    from datetime import date, time

    workbook = as_workbook([["Date", "Time", "Item"], [date(2024, 1, 2), time(8, 30), "tea"]])
    (batch,) = read_batches(workbook, items_field="Item", time_field="Date,Time")
    assert batch.times.tolist() == [1704184200000]


def test_the_index_that_pandas_saves_in_parquet_is_no_field(read):
    content = as_parquet(pa.table({"os": ["ios"], "__index_level_0__": [5]}))
    assert read(content, fields="*") == [{"os=ios"}]


def test_parquet_is_read_through_lists_and_structs(read):
    orders = [
        {"lines": [{"sku": 7}, {"sku": None}, {"sku": 8}]},
        {"lines": []},
        None,
        {"lines": [{"sku": 9}]},
    ]
    content = as_parquet(pa.table({"Order": orders}))
    assert read(content, items_field="order.lines.sku") == [{"7", "8"}, set(), set(), {"9"}]
    with pytest.raises(InputError, match=r"no record has a field 'order.lines.name'.*lines\.sku"):
        read(content, items_field="order.lines.name")
    with pytest.raises(InputError, match="--items-field cart"):
        read(as_parquet(pa.table({"cart": [["a"]]})))


@pytest.mark.parametrize(
    "content", [b"PAR1 and no more", b"PK\x03\x04 and no more", gzip.compress(b"a b\n" * 99)[:-9]]
)
def test_a_damaged_file_gets_one_message(read, content):
    with pytest.raises(InputError, match=r"data\.csv: "):
        read(content)
