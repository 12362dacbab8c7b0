"""A file is read as it is written, or refused with flags that read it so."""

import csv
import gzip
import io
import random

import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ebbmine import InputError, mine

SHOP = [
    *(["oats", "figs"], ["oats", "rum", "kale"], ["figs"], ["kale", "figs", "oats"]),
    *(["rum", "oats"], ["figs", "kale"], ["kale"], ["rum", "figs", "kale", "oats"]),
] * 2
NUMBERS = [[str(len(item) + ord(item[0]) % 7) for item in basket] for basket in SHOP]


def written(rows, mark=","):
    return "".join(f"{mark.join(map(str, row))}\n" for row in rows)


def sets(rows):
    return [set(row) for row in rows]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("name", "mark", "rows"),
    [
        ("a.tsv", "\t", [["Oats, rolled", "Rum; dark"], ["Oats, rolled"]]),
        ("a.txt", " ", [["4", "5"], ["@kim", "@lee"], ["#new", "5"], ["%", "4"]]),
        ("a.txt", " ", [["@NASA"], ["@kim", "@NASA"]]),
        ("a.csv", ",", [["K1", "salt"], ["K2", "salt", "iron"], ["K3", "iron"]]),
        ("a.csv", ",", [["+ fever", "cough"], ["- fever", "cough"], ["+ fever"]]),
        ("a.csv", ",", [["# 8 screw", "nut"], ["nut"], ["---"], ["Monday"], ["Total: 4"]]),
        ("a.csv", ",", [["{oats", "rum}"], ["[figs]"], ["(3 rows)"]]),
        ("a.csv", ",", SHOP),
        ("a.csv", ";", SHOP),
        ("a.txt", " ", SHOP),
        ("a.csv", ",", [sorted(basket) for basket in SHOP]),
        ("a.csv", ",", [["oats", "rum"]] * 9),
        ("a.csv", ",", [["oats", "rum"], ["figs", "kale", "rum"]] * 9),
        ("a.csv", ",", [["caviar", "oats"], *SHOP]),
        ("a.csv", ",", [["caviar", "saffron", "oats"], *SHOP]),
        ("a.csv", ",", [["caviar"], *SHOP[:6]]),
        ("a.csv", ",", [["91", "90"], *NUMBERS, ["92", *NUMBERS[0]]]),
        ("a.dat", " ", [[str(n), str(100 + n % 2), str(200 + n % 3)] for n in range(20)]),
    ],
)
def test_baskets_are_read_as_they_are_written(read, name, mark, rows):
    assert read(written(rows, mark), name) == sets(rows)


ORDER_LINES = [(500 + number, item) for number, basket in enumerate(SHOP) for item in basket]
PETS = [[shade, beast] for shade in ("red", "tan") for beast in ("cat", "dog")] * 2
CODES = [[str(ord(item[0]) % 10) for item in basket] for basket in SHOP]
RARE = [[str(n), str(n + 50), str(n + 99)][: 2 + n % 2] for n in (3, 9, 4, 1, 8, 2, 7, 5)]
LABELLED = "--no-header --separator {} --items-field 2 --item-separator ,"


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("Rum 0,7;Kale\nKale\n", "--separator ';'", [["Rum 0,7", "Kale"], ["Kale"]]),
        ("Rum | old,figs\nfigs\n", "--separator ,", [["Rum | old", "figs"], ["figs"]]),
        ("شاي، تمر\nتمر\n", "--separator '،'", [["شاي", "تمر"], ["تمر"]]),
        ("dark rum\ndry figs\n", "--separator ,", [["dark rum"], ["dry figs"]]),
        ('"oats,rum"\n"rum"\n', "--item-separator ,", [["oats", "rum"], ["rum"]]),
        ("Einkäufe im März\n" + written(SHOP), "--skip-lines 1", SHOP),
        ("\nCorner shop\nweek 9\n\n" + written(SHOP), "--skip-lines 3", SHOP),
        ("sales of rum\n" + written(SHOP, " "), "--separator space --skip-lines 1", SHOP),
        ("Sales, north\n" + written(NUMBERS, " "), "--skip-lines 1", NUMBERS),
        ("Ware 1,Ware 2\n" + written(SHOP), "--header", SHOP),
        ("caviar\n" + written(SHOP), "--no-header", [["caviar"], *SHOP]),
        (written([n, *each] for n, each in enumerate(NUMBERS)), "--skip-columns 1", NUMBERS),
        (
            written([f"T{n * 7 % 17}", *each] for n, each in enumerate(SHOP)),
            "--skip-columns 1",
            SHOP,
        ),
        (written(["xyz"[n % 3], *each] for n, each in enumerate(SHOP)), "--skip-columns 1", SHOP),
        (
            written([["TID", "Things"], *([n, *each] for n, each in enumerate(SHOP))]),
            "--header --skip-columns 1",
            SHOP,
        ),
        (
            written([f"T{n}: {first}", *rest] for n, (first, *rest) in enumerate(SHOP)),
            LABELLED.format(":"),
            SHOP,
        ),
        (written([f"- {first}", *rest] for first, *rest in SHOP), LABELLED.format("-"), SHOP),
        (
            written([f"T{n}", f"p{n}", f"p{n + 1}"] for n in range(9)),
            "--skip-columns 1",
            [[f"p{n}", f"p{n + 1}"] for n in range(9)],
        ),
        (written([("-a", "b"), *ORDER_LINES]), "--id-field=-a --items-field b", SHOP),
        (written(ORDER_LINES), "--no-header --id-field 1 --items-field 2", SHOP),
        (
            written([(499, "caviar"), *ORDER_LINES]),
            "--no-header --id-field 1 --items-field 2",
            [["caviar"], *SHOP],
        ),
        (
            written((item, n) for n, each in enumerate(CODES) for item in each),
            "--no-header --id-field 2 --items-field 1",
            CODES,
        ),
        (written([16 - n, *each] for n, each in enumerate(CODES)), "--skip-columns 1", CODES),
        (
            written([7000 + n * 7 % 17, *each] for n, each in enumerate(RARE)),
            "--skip-columns 1",
            RARE,
        ),
        (written([("顧客", "商品"), *ORDER_LINES]), "--id-field '顧客' --items-field '商品'", SHOP),
        (
            written([("Vare", "Pris", "Bon"), *((item, "2", n) for n, item in ORDER_LINES)], ";"),
            "--id-field Bon --items-field Vare",
            SHOP,
        ),
        (written(PETS), "--no-header --fields '*'", [[f"1={a}", f"2={b}"] for a, b in PETS]),
        (written([["a", "b"], *PETS]), "--fields '*'", [[f"a={a}", f"b={b}"] for a, b in PETS]),
        ("a,b\n" + "3,0\n0,1\n" * 4, "--one-hot", [["a"], ["b"]] * 4),
        ("1,0,1\n0,0,1\n", "--no-header --one-hot", [["1", "3"], ["3"]]),
        (
            "4 5:9:2 7\n5:1:1\n",
            "--no-header --separator : --items-field 1 --item-separator space",
            [["4", "5"], ["5"]],
        ),
    ],
)
def test_an_ambiguous_file_is_refused_with_flags_that_read_it(readings, content, flags, expected):
    assert readings(content)[flags] == sets(expected)


def test_a_table_is_parted_by_the_comma_of_its_script(read):
    assert read("单、货\n1、茶\n1、米\n", id_field="单", items_field="货") == [{"茶", "米"}]


def test_one_of_several_files_is_not_parted_at_spaces_unasked(tmp_path):
    (tmp_path / "part-0").write_text("dark rum,figs\n")
    (tmp_path / "part-1").write_text("dark rum\n")
    with pytest.raises(InputError, match=r"part-1: .* give --separator , or --separator space"):
        mine(tmp_path)


@pytest.mark.parametrize("unfit", [{"time_format": "excel"}, {"sort": True}])
def test_a_setting_of_times_is_refused_for_lists_without_any(unfit):
    with pytest.raises(InputError, match="needs each transaction's time"):
        mine(SHOP, **unfit)


def test_no_row_is_taken_for_a_header_that_is_not_there(read):
    with pytest.raises(ValueError, match="does not apply to a table without a header"):
        read("a,b\n1,2\n", fields="*", header=False, skip_repeated_header=True)


def test_a_quote_that_the_last_line_leaves_open_is_refused(read):
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        read('oats,rum\n"figs,rum\n')


def test_a_refusal_shows_the_first_basket_under_each_reading(read):
    with pytest.raises(InputError) as refusal:
        read("Rum 0,7;Kale\nKale\n")
    assert str(refusal.value).splitlines()[1:] == [
        """  for baskets that start with ["Rum 0,7", "Kale"], give --separator ';'""",
        """  for baskets that start with ["Rum 0", "7;Kale"], give --separator ,""",
    ]


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("x,y\nx,1\nz,2\nx,2\nz,y\n", "--no-header", {"1=x", "2=y"}),
        ("Sales, March\n\nos,code\nios,7\nweb,7\n", "--skip-lines 1", {"os=ios", "code=7"}),
        ("os,,code\nios,a,7\nweb,b,7\n", "--fields os,code", {"os=ios", "code=7"}),
        ("a;b\n1\n2\n", "--separator ,", {"a;b=1"}),
        ("a;b\n1\n2;3\n", "--separator ,", {"a;b=1"}),
        ("a|b;c\n1\n2\n", "--separator ,", {"a|b;c=1"}),
        ('a\tb,c\n1,"\t\n2\t"\n', "--separator ,", {"a\tb=1", "c=2"}),
        ("a;b,c\n1;2,3\n", "--separator ,", {"a;b=1;2", "c=3"}),
    ],
)
def test_a_doubtful_header_is_refused_with_flags_that_read_it(readings, content, flags, expected):
    assert flags in (found := readings(content, flags="--fields *"))
    assert found[flags][0] == expected


@pytest.mark.parametrize(
    ("file", "separator"),
    [("groceries.csv.gz", ","), ("retail.dat.gz", " "), ("mushroom.dat.gz", " ")],
)
def test_cuts_of_real_files_raise_no_alarm(read, data, file, separator):
    lines = gzip.decompress((data / file).read_bytes()).decode().splitlines()[:5000]
    rows = [[cell.strip() for cell in line.strip().split(separator)] for line in lines]
    for start in random.Random(0).sample(range(4000), 20):
        cut = rows[start : start + 300]
        assert read(written(cut, separator), "data") == sets(cut)


def padded(rows):
    return [[*row, *[None] * (max(map(len, rows)) - len(row))] for row in rows]


def by_csv(rows, names):
    text = io.StringIO()
    csv.writer(text).writerows([names, *rows] if names else rows)
    return text.getvalue()


def by_pandas(rows, names, **options):
    return pd.DataFrame(padded(rows), columns=names).to_csv(**options)


def by_polars(rows, names):
    schema = names or [f"column_{place}" for place in range(max(map(len, rows)))]
    return pl.DataFrame(padded(rows), dict.fromkeys(schema, pl.String), orient="row").write_csv()


WRITERS = st.sampled_from(
    [by_csv, by_pandas, lambda *given: by_pandas(*given, index=False), by_polars]
)
ODD = ["Total", "---", "# 1", "@x", "B12", "7", "007", "NA", "[a]", "Friday", "茶", "a, b", "a;b"]
CELLS = st.sampled_from(ODD) | st.text("ab1 ,;|\t\n\"'-", min_size=1, max_size=5).map("<{}>".format)
QUICK = settings(
    max_examples=100,
    phases=["generate"],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@QUICK
@given(st.lists(CELLS, min_size=2, max_size=6, unique=True), st.randoms(), WRITERS)
def test_any_baskets_are_read_back_or_refused_with_flags_that_do(readings, items, chance, write):
    # The first basket has several items, since lone items show no separator.
    sizes = [len(items), *(chance.randint(1, len(items)) for _ in range(chance.randint(7, 20)))]
    baskets = [chance.sample(items, size) for size in sizes]
    assert sets(baskets) in readings(write(baskets, None)).values()


@QUICK
@given(st.lists(CELLS, min_size=2, max_size=4, unique=True), st.data(), WRITERS)
def test_any_table_is_read_back_or_refused_with_flags_that_do(readings, columns, data, write):
    names = [f"{name}:" for name in columns]
    row = st.lists(CELLS | st.just(""), min_size=len(names), max_size=len(names)).filter(any)
    rows = data.draw(st.lists(row, min_size=1, max_size=12))
    expected = [{f"{a}={b}" for a, b in zip(names, row, strict=True) if b} for row in rows]
    assert expected in readings(write(rows, names), flags="--fields *").values()
