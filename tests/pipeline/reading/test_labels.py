"""Labels, bullets and brackets are no items, and items that look like them stay whole."""

import pytest

from ebbmine import InputError

BASKETS = [["milk", "rye bread"], ["eggs"], ["rye bread", "milk", "eggs"], ["tea", "milk"]] * 15
FORMS = [
    *("T{n}: {items}", "T{n}:{items}", "Order #{n}: {items}", "{n}: {items}", "T{n} - {items}"),
    *("{n}. {items}", "{n}) {items}", "({n}) {items}", "1. {items}", "T{n} -> {items}"),
    *("- {items}", "  * {items}", "• {items}", "- [x] {items}", "Basket: {items}"),
    *("T{n} {{{items}}}", "T{n} = {{{items}}}", "{n}. [{items}]", "T{n}: ({items})"),
    *("{{{items}}}", "{{{items}}},", "({items})", "<{items}>"),
    *("{n}00\t{items}", "T{n};{items}", "T{n},{items}", "{n} {items}"),
]


def written(form, baskets=BASKETS, mark=", "):
    lines = (form.format(n=n, items=mark.join(items)) for n, items in enumerate(baskets, 1))
    return "\n".join(lines) + "\n"


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("form", FORMS)
def test_labels_and_brackets_give_the_clean_result(read, form):
    expected = list(map(set, BASKETS))
    assert read(written(form, BASKETS[:3]), "data") == expected[:3]
    for settings in ({}, {"separator": ","}, {"header": False}):
        assert read(written(form), "data", **settings) == expected
    assert read(f"\nTID Items\n{written(form)}", "data", header=True) == expected


@pytest.mark.parametrize(
    "form", ["T{n}: {items}", "{n}. {items}", "T{n} {items}", "{{{items}}}", "{n}\t{items}"]
)
def test_numbers_with_spaces_may_have_labels_too(read, form):
    baskets = [["1", "2"], ["3"], ["2", "3"]]
    assert read(written(form, baskets, " "), "data") == list(map(set, baskets))


@pytest.mark.parametrize(
    ("content", "separator"),
    [
        ("size: large,tea\nsize: small,jam\nsize: large,jam,tea\n", ","),
        ("size: large,hue: red\nhue: red\nsize: large\n", ","),
        ("q1: yes,q2: no\nq2: no\nq3: no,q1: yes,q2: no\n", ","),
        ("7. Up,tea\ntea,jam\n7. Up\njam\n", ","),
        ("7. Up,tea\n7. Up\n7. Up,jam,tea\n", ","),
        ("1.5 l cola,tea\n2.5 l cola\n3.5 l cola,tea,jam\n", ","),
        ("2 eggs,tea\n6 eggs\n3 eggs,tea,jam\n", ","),
        ("E11,I10\nI10,J45\nJ45,K21\nK21,I10\nM54\nN18\nF32,G47\nG47\nC50,D64\nD64\n", ","),
        ("".join(f"{age},m{',flu' * (age % 2)}\n" for age in (31, 7, 64, *range(40, 50))), ","),
        ("101;1 299\n102;tea\n104;jam;tea\n", ";"),
        ("p1,p2\np2,p3,p4\np3\np4,p1\n", ","),
        ("tea (green),jam\n(old) jam\njam\n", ","),
        ("1 2 3\n2 3\n3 4\n4 5\n", " "),
        ("1 \n2 \n3 \n", None),
        ("1\t2\n2\t3\n3\t4\n", "\t"),
        ("-1 2\n-2 3 4\n-3\n", " "),
        ("12:30 tea\n13:45 tea jam\n14:00\n", " "),
    ],
)
def test_items_that_look_like_labels_stay_whole(read, content, separator):
    assert read(content, "data") == [set(line.split(separator)) for line in content.splitlines()]


def test_ids_before_words_with_spaces_are_refused(read):
    with pytest.raises(InputError, match=r"'17'.*--item-separator ' '"):
        read("17\tmilk bread\n40\tmilk\n41\teggs milk\n", "data")


@pytest.mark.parametrize("second", [7, 3])
def test_ids_that_do_not_rise_before_numbers_are_refused(read, second):
    with pytest.raises(InputError, match=r"'7'.*--separator 'tab' --items-field 2"):
        read(f"7\t1 2\n{second}\t2 3\n9\t1 3\n", "data")


def test_many_ids_need_not_count_evenly(read):
    content = "".join(f"{1000 + n * n},{','.join(items)}\n" for n, items in enumerate(BASKETS))
    assert read(content) == list(map(set, BASKETS))


def test_labels_can_be_kept(read):
    assert read("1. a,b\n2. c\n", separator=",", header=False) == [{"1. a", "b"}, {"2. c"}]


@pytest.mark.parametrize(("mark", "flag"), [(": ", ":"), ("\t", "tab")])
def test_names_are_refused_with_flags_that_work(read, mark, flag):
    content = f"Ann{mark}tea,jam\nBob{mark}jam\nAnn{mark}jam,rum\n"
    with pytest.raises(InputError, match=f"'Ann'.*--separator '{flag}' --items-field 2"):
        read(content, "data")
    baskets = read(content, header=False, separator=flag, items_field="2", item_separator=",")
    assert baskets == [{"tea", "jam"}, {"jam"}, {"jam", "rum"}]


@pytest.mark.usefixtures("any_block_size")
def test_a_line_without_its_label_is_named(read):
    with pytest.raises(InputError, match="line 61 lacks the label"):
        read(written("T{n}: {items}") + "tea, jam\n")
    with pytest.raises(InputError, match=r"line 1 .*--skip-lines"):
        read("Shopping\n" + written("- {items}"))


@pytest.mark.parametrize("form", ['"{items}"', '"T{n}: {items}"', 'T{n},"{items}"'])
def test_baskets_in_quotes_are_refused_with_the_flag_that_parts_them(read, form):
    content = written(form, BASKETS[:3])
    with pytest.raises(InputError, match="--item-separator ','"):
        read(content)
    assert read(content, item_separator=",") == list(map(set, BASKETS[:3]))


@pytest.mark.parametrize("first", ["Coke,chips", "sales tax,pen", "wine 2019,cheese"])
@pytest.mark.parametrize("more", ["", ",jam"])
def test_a_first_basket_of_rare_items_is_offered_no_header_first(read, first, more):
    content = f"{first}\nmilk,bread{more}\nmilk,eggs\nbread,milk\neggs,bread{more}\neggs,milk\n"
    with pytest.raises(InputError, match=r"shares no item.*?\. Give --no-header"):
        read(content)
    assert read(content, header=False)[0] == set(first.split(","))
