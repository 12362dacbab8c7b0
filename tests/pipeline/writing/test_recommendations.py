"""`mine --recommend`, in every format."""

import csv
import io

import pytest
from command_line import ebbmine
from naive_suggestions import as_lists, suggestions
from pyarrow.parquet import read_table

BASKETS = [["tea", "milk"]] * 4 + [["tea", "=jam", 'a "b"']] * 2 + [["soap"], ["milk", "rice"]]


@pytest.fixture
def path(tmp_path):
    with (tmp_path / "baskets.csv").open("w", newline="") as file:
        csv.writer(file).writerows(BASKETS)
    return tmp_path / "baskets.csv"


def test_every_format_has_the_same_table(path):
    def output(format):
        return ebbmine("mine", path, "--no-header", "--recommend", "--format", format)

    lists = suggestions(BASKETS)
    assert as_lists(output("jsonl").events[1:]) == lists
    wanted = [
        (item, rank, other, score, count, count / lists[item][0])
        for item in sorted(lists)
        for rank, (other, score, count) in enumerate(lists[item][1], 1)
    ]
    names = ["item", "rank", "suggestion", "score", "count", "confidence"]
    rows = read_table(io.BytesIO(output("parquet").output), columns=names).to_pylist()
    assert [tuple((row | {"score": round(row["score"], 9)}).values()) for row in rows] == wanted
    cells = [
        [row[name] for name in names] for row in csv.DictReader(io.StringIO(output("csv").text))
    ]
    assert cells == [[str(each).replace("=", "'=") for each in row.values()] for row in rows]
    assert '    6  tea => milk, =jam, a "b"\n' in output("table").text


def test_a_table_holds_no_other_answer_and_may_be_empty(path):
    assert "alone" in ebbmine("mine", path, "--recommend", "--rules", "--format", "csv").errors
    path.write_text("tea\nmilk\n")
    assert "nothing to suggest" in ebbmine("mine", path, "--recommend").text
    empty = read_table(
        io.BytesIO(ebbmine("mine", path, "--recommend", "--format", "parquet").output)
    )
    assert (len(empty), empty.schema.field("item").type) == (0, "string")
