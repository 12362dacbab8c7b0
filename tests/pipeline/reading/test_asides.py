"""A line that is no record is skipped or refused, and never counted."""

import pytest

from ebbmine import InputError

SHOP = "bread,milk\nbread,jam,tea\nmilk\ntea,milk,bread\n"
BASKETS = [set(line.split(",")) for line in SHOP.split()]
HEADER = "os,wait\n"
ROWS = "ios,10\nweb,20\nios,30\nweb,10\n"
RECORDS = [{f"os={line[:3]}", f"wait={line[4:]}"} for line in ROWS.split()]
DIVIDERS = ["-----", "=====", "* * *", "___", "---,---", "-----,,", '"---","---"', "######"]
COMMENTS = ["# Tuesday", "## North store,", "#"]
FOOTERS = ["Total: 80", "TOTAL,80", '"Total","80"', "80 baskets", "(80 rows)", "End of file"]
TOTALS = [
    *("Total,70", 'TOTALS:,"$1,070.50"', "Grand total,9 EUR", "Sub Total,R$ 9"),
    *("web Total,30", "IOS TOTAL,40", "Total for web,30", "Total - web,30", "Total: web,30"),
]
HEADINGS = [
    *("Tuesday", "2024-03-02", "02/03/2024", "2nd March", "Tue March 2", "Day 2"),
    *("North store:", "[North]", "--- North ---", "**North**", "# 2024-03-02"),
]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("line", DIVIDERS)
def test_dividers_give_the_clean_result(read, line):
    assert read(f"{line}\n{SHOP * 20}{line}\n{SHOP}{line}\n") == BASKETS * 21
    assert read(f"{HEADER}{line}\n{ROWS * 20}{line}\n{ROWS}", fields="*") == RECORDS * 21
    assert read(f"{line}\n") == read(f"{line}\n", fields="*") == []


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("line", COMMENTS)
def test_comments_among_baskets_give_the_clean_result(read, line):
    assert read(f"{line}\n{SHOP * 20}{line}\n{SHOP}") == BASKETS * 21


def test_a_header_may_start_like_a_comment(read):
    assert read("# item\n1 a\n2 b\n", fields="item") == [{"item=a"}, {"item=b"}]


@pytest.mark.parametrize("mark", ",:")
@pytest.mark.parametrize("note", ["top\n---\nend", "---\n---\n---"])
def test_a_divider_inside_a_cell_is_only_text(read, note, mark):
    content = f'note{mark}id\n"{note}"{mark}1\n---\n'
    assert read(content, fields="*", separator=mark) == [{"id=1", f"note={note}"}]


def test_dividers_can_be_kept(read):
    assert read("a,b\n---\n", header=False) == [{"a", "b"}, {"---"}]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("line", FOOTERS)
def test_a_footer_is_no_transaction(read, line):
    assert read(f"{SHOP * 20}\n{line}\n") == BASKETS * 20
    assert read(f"{HEADER}{ROWS * 20}{line}\n", fields="*") == RECORDS * 20


def test_two_footers_are_refused(read):
    with pytest.raises(InputError, match="line 5 looks like a heading"):
        read(f"{SHOP}Total: 4\nEnd of report\n")


@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize("line", HEADINGS)
def test_a_heading_among_baskets_is_refused_until_it_is_called_one(read, line, separator):
    shop = SHOP.replace(",", separator)
    with pytest.raises(InputError, match=r"line 5 looks like a heading.*--no-header"):
        read(f"{shop}{line}\n{shop}", "data")
    baskets = read(f"{shop}{line}\n{shop}", "data", header=False)
    assert baskets == [*BASKETS, set(line.split(separator)), *BASKETS]


def test_any_name_above_each_run_of_baskets_is_a_heading(read):
    with pytest.raises(InputError, match="line 7 looks like a heading: 'south'"):
        read(f"north\n{SHOP}\nsouth\n{SHOP}")


@pytest.mark.parametrize("line", [*HEADINGS, "Tuesday,", "Subtotal,70", "# note"])
def test_a_heading_among_rows_is_refused_until_it_is_called_one(read, line):
    content = f"{HEADER}{ROWS}{line}\n{ROWS}"
    with pytest.raises(InputError, match=r"line 6 looks like a heading.*--header"):
        read(content, fields="os")
    assert read(content, fields="os", header=True)[4] == {f"os={line.split(',')[0]}"}


@pytest.mark.parametrize("rows", [1, 500])
@pytest.mark.parametrize("line", TOTALS)
def test_a_total_among_rows_is_refused_until_it_is_called_one(read, line, rows):
    content = f"{HEADER}{ROWS * rows}{line}\n{ROWS}{line}\n"
    with pytest.raises(InputError, match=rf"line {4 * rows + 2} looks like .* subtotal.*--header"):
        read(content, fields="os")
    assert read(content, fields="os", header=True)[4 * rows] == {f"os={line.split(',')[0]}"}


def test_a_total_right_under_the_header_is_refused(read):
    with pytest.raises(InputError, match="line 2 looks like a heading or a subtotal"):
        read(f"{HEADER}Total,70\n{ROWS}", fields="os")


def test_after_other_cells_a_subtotal_is_refused_and_a_total_is_a_product(read):
    content = "order,item,price,count\n1,tea,2,1\n1,{},-,1\n2,tea,2,1\n"
    with pytest.raises(InputError, match="line 3 looks like a heading or a subtotal"):
        read(content.format("Subtotal"), fields="item")
    assert read(content.format("Total"), fields="item")[1] == {"item=Total"}


@pytest.mark.parametrize("line", [",ms", "-,(ms)", "string,int"])
def test_units_under_a_header_are_refused(read, line):
    with pytest.raises(InputError, match=r"line 2 looks like a second header.*--header"):
        read(f"{HEADER}{line}\n{ROWS}", fields="*")


@pytest.mark.parametrize(
    "content",
    [
        f"Monday,tea\nTuesday\n{SHOP}",
        f"{SHOP}Total\n",
        f"{SHOP}Total,milk\n",
        f"{SHOP}\nmilk\n{SHOP}",
        f"{SHOP}#sale\n#new,#sale\n",
        f"{SHOP}May\nsun\n",
        f"{SHOP}\ncaviar\n{SHOP}",
        f"figs\n{SHOP}rum\n\ncaviar\n{SHOP}",
        f"{SHOP}timeout,end of file\nend of file\n",
        f"{SHOP}subtotal,tax\ntax,tip,subtotal\n",
    ],
)
def test_baskets_that_look_like_asides_are_kept(read, content):
    assert read(content) == [set(line.split(",")) for line in content.split("\n") if line]


@pytest.mark.parametrize(
    "rows",
    [
        f"mac,NA\n{ROWS}",
        f"ios,slow\n{ROWS}",
        f"mac,C17\n{ROWS}",
        f"mac,unknown\n{ROWS}",
        f"mac,3+\n{ROWS}",
        "*,**\n***,****\n*****,*\n",
        "ios,NA\n,2024-03-02\nweb,NA\n",
        "ios,2024-03-01\n,2024-03-02\nweb,2024-03-02\n",
        f"{ROWS}Colgate Total,10\nTotal Gym,20\nTotal,slow\n7,total\n{ROWS}",
        f"{ROWS}Total 10,10\nTotal,2024-03-01\n{ROWS}",
        "# 1,10\n# 2,20\n# 3,10\n",
    ],
)
def test_rows_that_look_like_asides_are_kept(read, rows):
    expected = [{f"wait={line.split(',')[1]}"} for line in rows.splitlines()]
    assert read(HEADER + rows, fields="wait") == expected
