"""A file that only seems to be baskets is read rightly or refused, and real baskets are neither."""

import gzip
import random

import pytest

from ebbmine import InputError

SHOP = "bread,milk\nbread,jam,tea\nmilk\ntea,milk,bread\njam,bread\nmilk,tea\n"
BASKET_FILES = {
    "commas": (SHOP, ","),
    "spaces": (SHOP.replace(",", " "), " "),
    "numbers": ("1 2\n1 3 2024\n2\n4 2 1\n3 1\n2 4\n", " "),
    "padded": ("bread,milk,\nbread,jam,tea\nmilk,,\ntea,milk,bread\njam,bread,\nmilk,tea,\n", ","),
}
PETS = [("red", "cat"), ("red", "dog"), ("blue", "cat"), ("blue", "dog")]
DRAWN = {
    "Markdown": "| os | note |\n|---|---|\n| ios | a, b |\n| web | os |\n",
    "aligned": "| os  | note |\n| :-- | ---: |\n| ios | a, b |\n| web |   os |\n",
    "short rule": "|os|note|\n|-|-|\n|ios|a, b|\n|web|os|\n",
    "no outer bars": "os | note\n--- | ---\nios | a, b\nweb | os\n",
    "in prose": "# Log\n\nSo far:\n\n| os | note |\n|---|---|\n| ios | a, b |\n| web | os |\n\nEnd",
    "psql": " os  | note\n-----+------\n ios | a, b\n web | os\n(2 rows)\n",
    "MySQL": "+--+--+\n| os | note |\n+--+--+\n| ios | a, b |\n| web | os |\n+--+--+\n",
}


def split(content, separator):
    return [set(line.split(separator)) - {""} for line in content.splitlines()]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("kind", BASKET_FILES)
@pytest.mark.parametrize(
    "title",
    [
        "Groceries\n",
        "Einkäufe im März\n",
        "market basket data\n",
        "Sales report, March 2024\n",
        "corner shop\n\n",
        "corner shop\n===========\n",
        "\nShop A\nExported: today\n",
    ],
)
def test_a_title_above_baskets_is_refused_with_the_lines_to_skip(read, kind, title):
    content, separator = BASKET_FILES[kind]
    lines = title.rstrip("\n=").count("\n") + 1
    with pytest.raises(InputError, match=f"line {lines} .* title.*--skip-lines {lines} .*--no-he"):
        read(title + content, "data")
    assert read(title + content, "data", skip_lines=lines) == split(content, separator)


def test_a_title_with_no_mark_of_one_stands_out_in_a_long_file(read):
    with pytest.raises(InputError, match="--skip-lines 1"):
        read("corner shop\n" + SHOP * 20)


def test_a_comma_in_a_title_is_not_blamed_on_the_separator(read):
    with pytest.raises(InputError, match="--skip-lines 1"):
        read("corner shop, north\n" + "1 2\n3\n" * 9, "data")


def test_lines_are_skipped_above_json_and_the_others_keep_their_numbers(read):
    assert read('log\n["a"]\n["b"]\n', skip_lines=1) == [{"a"}, {"b"}]
    with pytest.raises(InputError, match="line 3"):
        read('log\n["a"]\n[["b"]]\n', skip_lines=1)


@pytest.mark.parametrize(
    ("separator", "rows"),
    [
        (" ", [("os", "browser"), ("ios", "safari"), ("linux", "firefox")]),
        (" ", [("shade", "beast"), *PETS]),
        (" ", [("rain", "wind"), ("yes", "no"), ("no", "no"), ("yes", "yes")]),
        (",", [("order", "item"), ("1", "tea"), ("1", "item"), ("2", "tea")]),
        (",", [("user", "page"), ("ann", "home"), ("ann", "page"), ("bob", "home")]),
        (",", [("bon", "ware"), ("A1", "tee"), ("A1", "ware"), ("A2", "bon")]),
        (";", [("shade", "beast"), *PETS * 3, ("red", "beast")]),
    ],
)
def test_a_table_is_refused_until_it_is_called_a_table_or_baskets(read, separator, rows):
    content = "".join(f"{separator.join(row)}\n" for row in rows)
    (left, right), *body = rows
    with pytest.raises(InputError, match=f"(?s)fields {left}, {right}, .*after all: --no-header"):
        read(content, "data")
    assert read(content, "data", fields="*") == [{f"{left}={a}", f"{right}={b}"} for a, b in body]
    assert read(content, "data", header=False) == list(map(set, rows))


@pytest.mark.parametrize("form", DRAWN)
@pytest.mark.parametrize("settings", [{}, {"separator": "|"}])
def test_a_drawn_table_is_read_as_any_other(read, form, settings):
    with pytest.raises(InputError, match=r"fields os, note, .*--fields '\*'"):
        read(DRAWN[form], "data.md", **settings)
    assert read(DRAWN[form], "data.md", fields="*", **settings) == [
        {"os=ios", "note=a, b"},
        {"os=web", "note=os"},
    ]


@pytest.mark.usefixtures("any_block_size")
def test_a_long_markdown_table_keeps_its_escaped_bars(read):
    content = "| id | item |\n|---|---|\n" + "".join(f"| {n} | a\\|b |\n" for n in range(99))
    assert read(content, id_field="id", items_field="item") == [{"a|b"}] * 99


def test_a_second_markdown_table_is_not_taken_for_rows_of_the_first(read):
    with pytest.raises(InputError, match="line 8 starts a second table"):
        read(f"{DRAWN['Markdown']}\nAnd:\n\n| a | b |\n|---|---|\n| c | d |\n", fields="*")


def test_a_table_inside_a_cell_is_only_text(read):
    note = "| a | b |\n|---|---|\n| c | d |"
    assert read(f'id,note\n1,"{note}"\n', fields="*") == [{"id=1", f"note={note}"}]


@pytest.mark.usefixtures("any_block_size")
def test_the_fence_around_pasted_text_is_no_row(read):
    assert read(f"```csv\n{SHOP * 9}```\n") == split(SHOP * 9, ",")
    assert read("```\nos,code\nios,200\n```", fields="*") == [{"os=ios", "code=200"}]


def test_one_name_above_numbers_makes_a_table(read):
    with pytest.raises(InputError, match="--id-field order --items-field item"):
        read("order,item,remark\n1,tea,ok\n1,item,remark\n2,tea,ok\n")


def test_dashes_under_a_header_are_no_row(read):
    assert read("os   code\n---  ----\nios  200\n", fields="*") == [{"os=ios", "code=200"}]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("settings", [{}, {"separator": "space"}, {"header": False}])
def test_spmfs_utilities_are_no_items(read, settings):
    content = "@ITEM=1=tea\n" + "1 2 3:30:5 10 15\n2:-1.5:-1.5 \n" * 40
    assert read(content, "data.txt", **settings) == [{"tea", "2", "3"}, {"2"}] * 40


def test_items_that_look_like_utilities_can_be_kept(read):
    assert read("1 2:3:1 2\n", separator="space", header=False) == [{"1", "2:3:1", "2"}]


@pytest.mark.parametrize("line", ["1 2 3|17", "1 2 #SUP: 3", "1[4] -1 2[1] -1 -2 SUtility:5"])
def test_spmfs_other_files_are_refused_until_called_baskets(read, line):
    with pytest.raises(InputError, match=r"SPMF.*--no-header"):
        read(f"{line}\n" * 3, "data")
    assert read(f"{line}\n", "data", header=False) == split(line, "|" if "|" in line else " ")


@pytest.mark.parametrize(
    ("content", "separator"),
    [
        *BASKET_FILES.values(),
        (f"caviar\n{SHOP}", ","),
        (f"extra virgin olive oil\n{SHOP}", ","),
        (f"gift basket,caviar\n{SHOP}", ","),
        (f"Milk\n{SHOP}", ","),
        (f"Caviar\n{SHOP.title()}", ","),
        ("caviar,milk\nbread,milk\nbread,eggs\nmilk,eggs\n", ","),
        ("caviar toast\nbread milk\nbread jam tea\nmilk\n", " "),
        ("tea jam\nbread milk\nmilk tea\njam bread\n", " "),
        ("home,product\nproduct,cart\nhome,cart\n", ","),
        ("figs,rum,salt\ntea,,\ntea,jam,\njam,milk,tea\nmilk,,\n", ","),
        ("12:30:45\n1 2 12:30:45\n", " "),
        ("a|b\n-|-\na|c\n", "|"),
    ],
)
def test_baskets_that_are_typed_by_hand_raise_no_alarm(read, content, separator):
    assert read(content, "data") == split(content, separator)


@pytest.mark.parametrize(
    ("file", "separator"),
    [("groceries.csv.gz", ","), ("retail.dat.gz", " "), ("mushroom.dat.gz", " ")],
)
def test_cuts_of_real_files_raise_no_alarm(read, data, file, separator):
    lines = gzip.decompress((data / file).read_bytes()).decode().splitlines()
    lines = [",".join(map(str.strip, line.split(","))).strip() for line in lines[:5000]]
    for start in random.Random(0).sample(range(4000), 20):
        for size in (30, 300):
            content = "\n".join(lines[start : start + size])
            assert read(content, "data") == split(content, separator)
