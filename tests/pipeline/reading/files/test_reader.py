import csv
import json
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbmine import InputError
from ebbmine.pipeline.reading.formats.scanning import scan_lines

ORDERS = {"id_field": "id", "items_field": "item"}
NOON = 1709294400000  # 2024-03-01T12:00:00Z


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.dat", "1 5  9 \n\n2\n", [{"1", "5", "9"}, {"2"}]),
        ("a.csv", "1 5 9\n2\n", [{"1", "5", "9"}, {"2"}]),
        ("a.txt", "tea jam\njam\n", [{"tea", "jam"}, {"jam"}]),
        ("a.txt", "whole milk,tea,,tea\nTea\n", [{"whole milk", "tea"}, {"Tea"}]),
        ("a.csv", "a,b\nc,d\n", [{"a", "b"}, {"c", "d"}]),
        ("a.csv", "a,b\na,b\na,b\nc,d\nc,d\n", [{"a", "b"}] * 3 + [{"c", "d"}] * 2),
        (
            "a.csv",
            "item1,item2\n" + "item3,item4\n" * 5,
            [{"item1", "item2"}] + [{"item3", "item4"}] * 5,
        ),
        ("a.txt", "a b\n" + "c d\n" * 5, [{"a", "b"}] + [{"c", "d"}] * 5),
        ("a.txt", "#ai #ml\n@ann #ai\n", [{"#ai", "#ml"}, {"@ann", "#ai"}]),
        ("a.txt", "[x] y\n", [{"[x]", "y"}]),
        ("a.csv", "\ufeffa,b\nb\n\ufeffa\n", [{"a", "b"}, {"b"}, {"a"}]),
        ("a.csv", "0,1,2\n3,4\n", [{"0", "1", "2"}, {"3", "4"}]),
        ("a.csv", "v1,v2\nv3\n", [{"v1", "v2"}, {"v3"}]),
        (
            "a.txt",
            "# note\n@CONVERTED\n@ITEM=1=rye bread\n1 2\n% note\n2\n",
            [{"rye bread", "2"}, {"2"}],
        ),
        ("a", '["a", 7]\n\n{"Items": ["7", 7.0, null, " "]}\n[]\n', [{"a", "7"}, {"7"}, set()]),
        ("a", '["a", "b"]', [{"a", "b"}]),
        ("a", '[["a"], ["b", true, 1]]', [{"a"}, {"b", "true", "1"}]),
        ("a", '[["a", NaN], [Infinity], ["b"]]', [{"a"}, {"inf"}, {"b"}]),
        ("a.json", "[]", []),
        ("a.jsonl", "[]", [set()]),
        ("a.jsonl", "", []),
        ("a.csv", "\n\n", []),
    ],
)
def test_baskets_need_no_settings(read, name, content, expected):
    assert read(content, name) == expected


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ('["a"]\n["b",\n["c"]\n', {}, "line 2: "),
        ('["a"]\n"b"\n', {}, "line 2: a record must be a JSON array or object"),
        ('["a"]\n[["b"]]\n', {}, "line 2: an item must be text or a number"),
        ('["a"]\n{"items": "ab"}\n', {}, "line 2: items must be an array"),
        ('["a"]\n["\\ud800"]\n', {}, "line 2: "),
        ('[\n["a"],\n["\\ud800"]]', {}, "line 3: "),
        (
            '{"x": [\n["a"],\n[\n"b"],\n\n[["c"]],\n["d"]]}',
            {"records_field": "x"},
            "line 6: an item",
        ),
        ('[\n["a"],\n["b"]\n', {}, "JSON is malformed"),
        pytest.param('["a"]\n' + "[" * 10**5, {}, "line 2: nested", id="deep"),
        pytest.param(f"a,{'b' * 10_001}\n", {}, "line 1: .* at most 10,000 char", id="long"),
        ('{"items": [{"sku": 1}]}\n' * 2, {}, "--items-field items.NAME"),
        ('{"os": "ios", "n": 1}\n' * 2, {}, "no field 'items', but these: os, n. Give"),
        ('{"order": {"lines": [{"sku": 1}]}}\n' * 2, {}, "but these: order.lines.sku. Give"),
        ('{"os": "ios"}\n' * 2, {"fields": "os,staus"}, "no record has a field 'staus'.*: os"),
        ("os,status\nios,500\n", {"fields": "os,staus"}, "'staus'. The fields are: os, status"),
        ("1,2,3\n1,0,1\n0,0,1\n", {}, "as in a table"),
        ("os,code\nios,200,x\nweb,500,y\n", {"fields": "*"}, "line 2 looks like a row"),
        ("1 0 1\n0 0 1\n", {}, "as in a table"),
        ("@ITEM=1=a\n1 -1 2 3 -1 -2\n", {}, "SPMF's sequences"),
        ("p,x,s\ne,x,y\np,b,s\n", {"fields": "*"}, "line 1 looks like a row"),
        ('["a"]\n["b"]\n', {"fields": "*"}, "line 1: the settings name fields"),
        ('a,b\nc,"d\ne,f\n', {}, "line 2: a quote is not closed"),
        ('id,item\n1,"a\n2,b\n3,"c\n', ORDERS, "line 2: a quote is not closed"),
        ("id,item\n1,a\n2,b,c\n", ORDERS, "line 3 has 3 cells, but the header has 2"),
        ("id,item,item\n1,a,b\n", ORDERS, "two columns are named 'item'"),
        ("n,a\n" + "".join(f"{n},1\n" for n in range(8)), {"one_hot": True}, "--id-field 'n'"),
        ("a,b\n1,-1\n", {"one_hot": True}, "line 2: '-1': .*a quantity"),
        ("a,b\n1,2\na,b\n", {"fields": "a"}, "line 3 .*--skip-repeated-header.*--header"),
        ("| os |\n|---|\n| ios |\n", {"fields": "*"}, "drawn rule.*--skip-lines 2 --no-header"),
        ("[1],a\n", {}, "JSON is malformed.*--separator"),
        ("n;m\n1;1\n1,345;1\n", {"bins": "n=5"}, "line 3: n has '1,345'.*--decimal-mark"),
        ("n;m\n1;1\nslow;1\n", {"bins": "n=5"}, "line 3: 'slow': n has bins"),
        ('{"t": [1, 2], "items": []}\n', {"time_field": "t"}, "t has more than one value"),
    ],
)
def test_bad_input_is_refused_with_its_place_and_cause(read, content, settings, message):
    with pytest.raises(InputError, match=f"data: .*{message}"):
        read(content, "data", **settings)


@given(st.text("ab é,\t\n\xa0", max_size=40), st.sampled_from(", \t"))
def test_scanned_lines_equal_split_lines(text, separator):
    scanned = scan_lines(f"{text}\n".encode(), separator)
    if scanned is None:
        assert "\xa0" in text
        return
    rows = [line.split(None if separator == " " else separator) for line in text.split("\n")]
    expected = [set(map(str.strip, cells)) - {""} for cells in rows]
    assert [scanned.basket(row) for row in range(len(scanned))] == expected


def test_a_header_over_baskets_can_be_skipped_or_kept(read):
    content = "Item 1,Item 2\na,b\n"
    assert read(content, header=True) == [{"a", "b"}]
    assert read(content, header=False) == [{"Item 1", "Item 2"}, {"a", "b"}]


def test_an_unnamed_index_is_never_mined(readings):
    found = readings(",Item 1,Item 2\n0,a,b\n1,c,\n", flags="--header")
    assert found["--skip-columns 1"] == [{"a", "b"}, {"c"}]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        ("甲\uff0c乙\n乙\n", {"separator": "\uff0c"}, [{"甲", "乙"}, {"乙"}]),
        ("a、b\n1、2\n", {"separator": "、", "fields": "b"}, [{"b=2"}]),
        ("0,1\n4,5.0\n5,\n", {"header": True}, [{"4", "5"}, {"5"}]),
        ("a,b\n3,0.5\n,\n\n0,2\n", {"one_hot": True}, [{"a", "b"}, set(), {"b"}]),
        ("a\tb\n\t\n1\t\n", {"one_hot": True}, [set(), {"a"}]),
        ("n,a\n7,1\n", {"one_hot": True, "skip_columns": 1}, [{"a"}]),
        ("a,b\n---,--\nTotal,9\n", {"fields": "*"}, [{"a=---", "b=--"}, {"a=Total", "b=9"}]),
        ("a,b\na,b\nc,b\n", {"fields": "a", "header": True}, [{"a=a"}, {"a=c"}]),
        ("a,b\na,b\nc,b\n", {"fields": "a", "skip_repeated_header": True}, [{"a=c"}]),
        ("item,id\nTotal,#1\n# tea,#1\nTotal,2\n", ORDERS, [{"Total", "# tea"}, {"Total"}]),
        ("Item\nid;item\n1;a, b\n", {"items_field": "item"}, [{"a, b"}]),
        ("Sales, May\na,b,c\n1,2,3\n", {"fields": "*"}, [{"a=1", "b=2", "c=3"}]),
        ('x\n"[a] b,c [d]"\n', {"items_field": "x", "item_separator": ","}, [{"[a] b", "c [d]"}]),
        ("@ITEM=4=tea\n4 5:9:2 7\n", {}, [{"tea", "5"}]),
    ],
)
def test_only_flags_and_formats_remove_or_change_anything(read, content, settings, expected):
    assert read(content, **settings) == expected


@pytest.mark.usefixtures("any_block_size")
def test_a_table_without_a_header_has_numbered_columns(read):
    lines = "1;tea;2,5\n1;2;3\n2;jam;1,5\n"
    assert read(lines, header=False, id_field=1, items_field=2) == [{"tea", "2"}, {"jam"}]
    assert read("p,x\ne,x\n", header=False, fields="*") == [{"1=p", "2=x"}, {"1=e", "2=x"}]


def test_every_field_of_a_table_parted_by_spaces_is_found(read):
    assert read("os code\nios 200\n", "a.txt", fields="*") == [{"os=ios", "code=200"}]
    assert read("the name\nrye\n", fields="*") == [{"the name=rye"}]


def test_what_pandas_writes_as_json_is_read_by_rows(read):
    content = '{"os":{"0":"ios","1":"web"},"status":{"0":500,"1":null}}'
    assert read(content, fields="*") == [{"os=ios", "status=500"}, {"os=web"}]


@pytest.mark.usefixtures("any_block_size")
def test_a_fault_far_into_a_file_has_the_right_line(read):
    content = "a,n\n" + "x,1\n" * 300 + "x,oops\n" + "x,1\n" * 99
    with pytest.raises(InputError, match="line 302: 'oops'"):
        read(content, bins="n=5")


def test_an_order_takes_the_place_and_time_of_its_first_line(read_batches):
    content = "id,item,t,shop\n9,a,1,x\n1,b,2,x\n9,c,3,x\n9,d,4,y\n2,,5,x\n"
    (batch,) = read_batches(content, **ORDERS, time_field="t", group_by="shop")
    assert [batch.basket(row) for row in range(len(batch))] == [{"a", "c"}, {"b"}, {"d"}]
    assert batch.times.tolist() == [1000, 2000, 4000]
    assert [batch.group_names[code] for code in batch.groups] == ["x", "x", "y"]


def test_several_fields_can_make_an_id(read):
    content = "who,day,item\n1,mon,a\n1,tue,b\n2,mon,c\n1,mon,d\n"
    assert read(content, id_field="who,day", items_field="item") == [{"a", "d"}, {"b"}, {"c"}]


def test_a_gap_ends_a_session_whatever_the_files_order(read):
    content = "id,item,t\nu,c,200\nu,a,0\nv,x,10\nu,b,59\n"
    assert read(content, **ORDERS, time_field="t", session_gap="1m") == [{"x"}, {"a", "b"}, {"c"}]


def test_items_and_attributes_combine_and_keys_are_no_items(read):
    record = {"id": 1, "user": {"os": "ios", "tags": ["a", "b"]}, "http.status": 500, "sku": ["x"]}
    assert read(json.dumps(record), "a.jsonl", items_field="sku", fields="*", id_field="id") == [
        {"x", "user.os=ios", "user.tags=a", "user.tags=b", "http.status=500"}
    ]


def test_one_cell_can_hold_a_basket(read):
    content = "id,items\n1,\"tea, jam\"\n2,\"['tea', 'rye, dark']\"\n3,\n"
    baskets = read(content, items_field="items", item_separator=",")
    assert baskets == [{"tea", "jam"}, {"tea", "rye, dark"}, set()]


@pytest.mark.parametrize(
    "write", [json.dumps, repr, lambda items: repr(set(items)), lambda items: str(np.array(items))]
)
@pytest.mark.parametrize("items", [["café", "🍵"], ["a\xa0b", "c\nd", "e\\n'\""], ["a, b", None]])
def test_a_list_in_a_cell_is_read_as_it_was_before_it_was_written(read, write, items):
    content = 'items\n"{}"\n'.format(write(items).replace('"', '""'))
    assert read(content, items_field="items", item_separator=",") == [set(items) - {None}]


def test_a_long_cell_that_is_not_mined_does_no_harm(read):
    assert read(f'id,item,note\n1,tea,"{"a" * 200_000}"\n', **ORDERS) == [{"tea"}]
    assert csv.field_size_limit() < 200_000  # The program's own limit stays.


@pytest.mark.usefixtures("any_block_size")
def test_a_blank_row_or_the_header_far_into_a_table_is_no_record(read):
    rows = "x,1\n" * 200
    content = f"a,n\n{rows}, \n{rows}a,n\n{rows}"
    assert read(content, fields="*", skip_repeated_header=True) == [{"a=x", "n=1"}] * 600


def test_a_one_hot_table_may_be_written_as_numpy_saves_it(read):
    assert read("a,b\n1.000e+00,0.000e+00\n", one_hot=True) == [{"a"}]


def test_a_range_holds_its_lower_edge(read):
    content = "ms;x\n99,9;1\n100;1\n500;1\n1.234,5;1\n1\xa0234,5;1\nn/a;1\n"
    assert read(content, bins="ms=100,500") == [
        {"ms=<100"}, {"ms=100..500"}, {"ms=500+"}, {"ms=500+"}, {"ms=500+"}, set()
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ("2024-03-01T12:00:00Z", None),
        ("2024-03-01 12:00", None),
        ("2024-03-01T13:00:00.000+01:00", None),
        ("2024-03-01 12:00:00 UTC", None),
        (1709294400, None),
        ("1709294400.0", None),
        (NOON, None),
        ("2024/3/1 12:00", None),
        ("1 Mar 2024 12:00:00", None),
        ("March 1, 2024 12:00 PM", None),
        ("01/Mar/2024:13:00:00 +0100", None),
        ("Fri, 01 Mar 2024 12:00:00 GMT", None),
        ("01/03/2024 12:00", "%d/%m/%Y %H:%M"),
        (45352.5, "excel"),
        (NOON * 10**3, "epoch-us"),
        (NOON * 10**6, "epoch-ns"),
    ],
)
def test_times_are_read_as_people_write_them(read_batches, written, time_format):
    content = json.dumps({"items": [], "t": written})
    (batch,) = read_batches(content, "a.jsonl", time_field="t", time_format=time_format)
    assert batch.times.tolist() == [NOON]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024"], "day-first or month-first.* '%d/%m/%Y' or --time-format '%m/%d/%Y'"),
        (["1/2/2024 8:26", "1/13/2024 8:26"], "so give --time-format '%m/%d/%Y %H:%M'$"),
        (["01-Mar-24"], "--time-format '%d-%b-%y'"),
        (["45352.5", "45353"], "--time-format excel"),
        (["202401311200"], "--time-format %Y%m%d%H%M[.]"),
        (["20240131120000"], "--time-format %Y%m%d%H%M%S"),
        ([NOON * 10**6], "--time-format epoch-ns"),
        (["soon"], "line 2: 'soon'"),
        (["1" + "0" * 400], "line 2: "),
    ],
)
def test_doubtful_times_ask_for_their_format(read, times, message):
    with pytest.raises(InputError, match=message):
        read(
            "items,t\n" + "".join(f"a,{each}\n" for each in times),
            items_field="items",
            time_field="t",
        )


@pytest.mark.parametrize(("written", "hours"), [("1970-01-01T10:00", 10), ("1976-05-01", 55_488)])
def test_a_written_date_is_never_doubted_for_its_number(read_batches, written, hours):
    (batch,) = read_batches(f"items,t\na,{written}\n", items_field="items", time_field="t")
    assert batch.times.tolist() == [hours * 3_600_000]


@pytest.mark.parametrize("mark", ["9999-12-31T23:59:59Z", 253402300799000, "0001-01-01T00:00:00Z"])
def test_a_time_that_stands_for_never_or_none_is_set_aside(read, caplog, mark):
    rows = [{"items": ["a"], "t": NOON}, {"items": ["b"], "t": mark}]
    assert read(json.dumps(rows), time_field="t") == [{"a"}]
    assert "1 set aside" in caplog.text


def test_a_file_far_from_time_order_is_sorted_but_one_late_event_is_not(read_batches):
    def times_read(times, **settings):
        content = "".join(json.dumps({"items": [], "t": each}) + "\n" for each in times)
        batches = read_batches(content, time_field="t", **settings)
        return (np.concatenate([batch.times for batch in batches]) // 1000).tolist()

    assert times_read([9, 8, 7, 6, 5, 4]) == [4, 5, 6, 7, 8, 9]
    joined = [*range(1000), *range(0, 600, 4)]
    assert times_read(joined) == sorted(joined)
    assert times_read([5, 6, 1, 7]) == [5, 6, 1, 7]
    assert times_read([5, 6, 1, 7], sort=True) == [1, 5, 6, 7]


def test_what_is_set_aside_is_counted_by_reason(read, caplog):
    future = int(time.time()) + 7200
    content = f"id,item,t\n1,a,1\n1,a,1\n1,b,1\n2,a,2\n2,b,2\n2,c,2\n,a,3\n3,a,\n4,a,{future}\n"
    content += "5,,4\n"
    assert read(content, **ORDERS, time_field="t", max_basket=2) == [{"a", "b"}]
    assert sorted(caplog.messages) == [
        "1 set aside: further in the future than max-ahead (the first: line 10)",
        "1 set aside: more items than max-basket",
        "1 set aside: no id (the first: line 8)",
        "1 set aside: no item (the first: line 11)",
        "1 set aside: no t (the first: line 9)",
    ]


def test_baskets_of_one_item_suggest_an_id_field(read, caplog):
    read("id,item\n" + "1,a\n" * 9, items_field="item")
    assert "--id-field is probably wanted" in caplog.text


def test_a_field_of_many_numbers_suggests_bins_unless_it_has_them(read, caplog):
    content = "ms,n,os\n" + "".join(f"{number},{number},ios\n" for number in range(100))
    read(content, fields="*", bins="n=50")
    (message,) = caplog.messages
    assert "--bins ms=50,89" in message
