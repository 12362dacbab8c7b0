import csv
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from command_line import ebbmine
from disks import WatchedDisk

COMMAND = [sys.executable, "-m", "ebbmine", "mine"]
HOSTILE = ["=1+1", "-2", "@x", 'a,"b"\nc', "007", "\x1b[2J", "x\x9by", "x\u202ey", "é"]


@pytest.fixture
def mine(tmp_path):
    def run(records, flags="", output="jsonl"):
        path = tmp_path / "baskets.jsonl"
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return ebbmine("mine", path, "--format", output, *flags.split())

    return run


def repeated(**times):
    return [list(items) for items, number in times.items() for _ in range(number)]


@pytest.mark.parametrize(
    ("baskets", "flags", "expected"),
    [
        pytest.param(
            repeated(xy=7, z=93),
            "--min-support 0.07 --kind all",
            {"z": 93, "x": 7, "x y": 7, "y": 7},
            id="on the threshold is frequent",
        ),
        pytest.param(
            repeated(xy=2, xz=1, z=2),
            "--min-count 1 --kind maximal",
            {"x y": 2, "x z": 1},
            id="maximal itemsets have their own counts",
        ),
        pytest.param(
            repeated(xyz=2, xy=1, w=1),
            "--min-count 2",
            {"x y": 3, "x y z": 2},
            id="closed by default",
        ),
        pytest.param(repeated(xy=2, x=1), "--min-count 1", {"x": 3, "x y": 2}, id="in every row"),
        pytest.param(
            repeated(xyy=1, xy=1, z=1),
            "--min-count 2 --kind all",
            {"x": 2, "x y": 2, "y": 2},
            id="a repeat counts once",
        ),
        pytest.param([], "", {}, id="nothing"),
        pytest.param([], "--window 10", {}, id="nothing in a window"),
        pytest.param([], "--half-life 1h --time-field t", {}, id="nothing fading"),
        pytest.param(
            repeated(abcdefghijkl=2),
            "--min-count 2",
            {"a b c d e f g h i j k l": 2},
            id="no cap on length",
        ),
        pytest.param(
            repeated(x=3, z=2, y=2),
            "--min-count 1 --top 2",
            {"x": 3, "y": 2},
            id="a tie goes by item order",
        ),
    ],
)
def test_small_cases_have_their_worked_answers(mine, baskets, flags, expected):
    assert list(mine(baskets, flags).counts.items()) == list(expected.items())


def test_both_miners_run_when_both_have_a_clock(mine):
    events = mine(repeated(xy=5), "--window 4 --slide 2 --half-life 9 --every 4").events
    assert sorted((each["id"], each["final"]) for each in events) == [
        ("fading//4", True),
        ("fading//5/5", False),
        ("window//2", True),
        ("window//4", True),
        ("window//5/5", False),
    ]


def test_late_rows_are_counted_and_sorting_keeps_them(mine):
    records = [{"items": ["a"], "t": second} for second in (0, 500, 501, 1, 502)]
    flags = "--time-field t --window 1m --slide 1m"
    late, sorted_first = mine(records, flags), mine(records, f"{flags} --sort")
    assert (late.events[0]["total"], sorted_first.events[0]["total"]) == (1, 2)
    assert "1 transactions came too late" in late.errors
    assert "too late" not in sorted_first.errors


def test_the_table_has_twenty_combinations_and_counts_the_rest(mine):
    lines = mine(repeated(abcde=5), "--kind all", "table").text.splitlines()
    assert lines[:3] == ["5 transactions", "count  support  items", "    5  100.00%  a + b"]
    assert len(lines) == 23
    assert lines[-1].startswith("And 6 more")


def test_top_counts_the_tables_combinations(mine):
    table = mine(repeated(ab=5, a=9, b=9), "--top 1", "table").text
    assert table.splitlines()[2:] == ["    5   21.74%  a + b"]


def test_an_empty_table_names_the_threshold(mine):
    assert "a support of 1%, and a count of 5" in mine(repeated(ab=4), "", "table").text


@pytest.mark.parametrize("output", ["table", "jsonl", "csv"])
def test_control_characters_are_never_printed_raw(mine, output):
    outcome = mine([{"items": HOSTILE, "g": "\x1b[0m\x9b"}] * 5, "--group-by g", output)
    assert "007" in outcome.text
    assert outcome.text.replace("\n", "").isprintable()


def test_a_message_never_shows_control_characters_raw(mine):
    errors = mine([{"\x1b[2J": 1}] * 2).errors
    assert r"\x1b[2J" in errors
    assert "\x1b" not in errors


def test_csv_keeps_items_and_has_no_formula(mine):
    text = mine([{"items": HOSTILE, "g": "=2+2"}] * 5, "--group-by g", "csv").text
    (row,) = csv.DictReader(io.StringIO(text))
    assert json.loads(row["items"]) == sorted(HOSTILE)
    assert (row["group"], row["count"]) == ("'=2+2", "5")
    assert not any(cell.startswith(tuple("=+-@")) for cell in row.values())


@pytest.mark.parametrize(
    "flags", ["", "--window 4 --half-life 5", "--window 4 --half-life 5s --time-field t"]
)
def test_parquet_has_what_json_has(mine, flags):
    records = [{"items": HOSTILE[: n % 9], "t": n} for n in range(20)]
    flags += " --min-count 2"
    table = pyarrow.parquet.read_table(io.BytesIO(mine(records, flags, "parquet").output))
    expected = [
        (event["miner"], str(event["end"]), each["items"], each["count"], each["support"])
        for event in mine(records, flags).events
        for each in event["itemsets"]
    ]
    rows = table.select(["miner", "end", "items", "count", "support"]).to_pylist()
    assert expected
    assert [tuple((row | {"end": str(row["end"])}).values()) for row in rows] == expected


def test_no_transactions_still_give_a_header(mine):
    assert mine([], "", "csv").text.startswith("miner,group,")
    assert "items" in pyarrow.parquet.read_schema(io.BytesIO(mine([], "", "parquet").output)).names


def test_standard_input_is_read_and_a_closed_pipe_ends_quietly():
    flags = ["-", "--window", "10", "--format", "jsonl"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *flags, "--log-level", "warning"], **pipes) as process:
        process.stdin.write(b"a b\n" * 5000)
        process.stdin.close()
        assert json.loads(process.stdout.readline())["total"] == 1
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_failure_with_one_message(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [*COMMAND, "-", "--log-level", "warning"]
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(command, input=b"a b\n", stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


def test_an_interrupt_ends_quietly():
    with subprocess.Popen(
        [*COMMAND, "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdin.write(b"a b\n" * 50_000)  # More than a pipe holds, so it is being read.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 130)


@pytest.mark.parametrize(
    ("file", "flags", "total", "itemset", "count"),
    [
        ("groceries.csv.gz", "", 9835, "other vegetables whole milk", 736),
        ("mushrooms_table.csv.gz", "--fields * --min-support 20%", 8124, "veil_type=p", 8124),
        (
            "online_retail.csv.gz",
            "--id-field InvoiceNo --items-field Description",
            24_446,  # Of 25,900 invoices, 1,454 have one line, without a description.
            "JUMBO BAG PINK POLKADOT JUMBO BAG RED RETROSPOT",
            833,
        ),
    ],
)
def test_each_data_set_has_one_obvious_command(data, file, flags, total, itemset, count):
    outcome = ebbmine("mine", data / file, "--format", "jsonl", *flags.split())
    assert (outcome.events[0]["total"], outcome.counts[itemset]) == (total, count)
    if flags:
        advice = ebbmine("mine", data / file).errors.replace("'", "")
        assert f"give {flags.removesuffix(' --min-support 20%')}\n" in advice


@pytest.mark.parametrize(("size", "filtered"), [(1, False), (2, True)])
def test_a_size_that_every_itemset_has_is_no_filter(tmp_path, size, filtered):
    (path := tmp_path / "baskets.csv").write_text("a,b\na\n")
    (event,) = ebbmine("mine", path, "--min-size", size, "--format", "jsonl").events
    assert event["filtered"] is filtered


@pytest.mark.parametrize("output", ["jsonl", "csv", "parquet", "table"])
def test_reports_that_were_complete_are_written_when_the_disk_is_full(mine, output, monkeypatch):
    WatchedDisk(monkeypatch, room=0)
    baskets, flags = repeated(xy=20_000), "--window 20000 --slide 1000 --max-memory 100KiB"
    stopped = mine(baskets, flags, output)
    assert stopped.status == 1
    assert "No space left on device" in stopped.errors
    assert "TMPDIR" in stopped.errors
    slides = len(mine(baskets, flags).output.splitlines())
    assert 0 < slides < 16
    assert stopped.output == mine(baskets[: slides * 1000], flags, output).output


@pytest.mark.parametrize("clock", ["--window 1h", "--half-life 1h"])
def test_no_transactions_on_a_time_clock_have_no_times(mine, clock):
    flags = f"{clock} --time-field t"
    (event,) = mine([], flags).events
    assert (event["start"], event["end"], event["time"], event["total"]) == (None, None, None, 0)
    assert event["id"] == f"{event['miner']}///0"
    assert mine([], flags, "table").text.splitlines()[0] in (
        "0 transactions",
        "fading, a weight of 0.0",
    )
    assert pyarrow.parquet.read_table(io.BytesIO(mine([], flags, "parquet").output)).num_rows == 0
