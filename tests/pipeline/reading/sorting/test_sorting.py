"""Order lines and sorting give the same baskets on disk as in memory."""

import gc
import random
import re
import weakref
from collections import defaultdict

import pytest
from command_line import ebbmine
from disks import WatchedDisk
from streams import cuts, transactions

from ebbmine.pipeline.reading import assembly
from ebbmine.pipeline.reading.assembly import Assembly
from ebbmine.pipeline.reading.sorting import merge_sort
from ebbmine.pipeline.reading.sorting.merge_sort import placed, sorted_by

START = 1_700_000_000
TOLD = re.compile(".*(?:read|set aside).*")


@pytest.fixture
def disk(monkeypatch):
    """Files come in small batches, and runs are merged in several rounds."""
    whole = Assembly.rows

    def in_small_batches(self, *arguments):
        for rows in whole(self, *arguments):
            yield from (rows[cut] for cut in cuts(0, len(rows), 150))

    monkeypatch.setattr(Assembly, "rows", in_small_batches)
    monkeypatch.setattr(merge_sort, "_RUNS", 3)
    return WatchedDisk(monkeypatch)


@pytest.mark.parametrize("times", [1, 7, 10**6])
def test_the_external_sort_is_stable(disk, times):
    rng = random.Random(times)
    rows = [(rng.randrange(times), {f"row {at}"}) for at in range(1500)]
    whole = transactions([basket for _, basket in rows], [time for time, _ in rows])
    batches = (whole[cut] for cut in cuts(1, len(whole), 60))
    parts = [each.rows for each in sorted_by(lambda it: it.rows.times, placed(batches), 30_000)]
    found = [(part.times[at], part.basket(at)) for part in parts for at in range(len(part))]
    assert disk.read > disk.written / 2 > 0
    assert found == sorted(rows, key=lambda row: row[0])


@pytest.mark.parametrize(
    "flags",
    [
        "--id-field order",
        "--id-field order --time-field t --window 600s --slide 300s --where shop=a",
        "--id-field order --group-by shop --value-field price --window 100 --slide 50",
        "--id-field order --time-field t --session-gap 200s --window 600s --slide 300s",
        "--id-field order --max-basket 6",
        "--time-field t --window 600s --slide 300s --sort",
        "--time-field t --window 600s --slide 300s --key-field order",
        "--time-field t --last 900s --key-field order",
        "--key-field order --group-by shop",
        "--last 1000 --against 700 --target sku=p --fields shop,sku --weight-field price",
    ],
)
def test_a_file_past_the_budget_gives_the_same_reports(disk, tmp_path, flags):
    rng = random.Random(0)
    lines = [
        f"{rng.randrange(400) * (at % 9 > 0)},{rng.choice('pqrstuvw')},{rng.choice('ab')},"
        f"{START + rng.randrange(1500)},{rng.randint(1, 9)}\n"
        for at in range(2000)
    ]
    (path := tmp_path / "lines.csv").write_text("".join(["order,sku,shop,t,price\n", *lines]))
    command = ["mine", path, "--items-field", "sku", "--format", "jsonl", *flags.split()]
    roomy = ebbmine(*command)
    assert not disk.written
    tight = ebbmine(*command, "--max-memory", "128KiB")
    assert disk.read
    assert tight.events == roomy.events
    assert TOLD.findall(tight.errors) == TOLD.findall(roomy.errors) != []
    assert any(each["total"] for each in roomy.events)
    if flags == "--id-field order":
        orders = defaultdict(set)
        for order, sku, *_ in (line.split(",") for line in lines):
            orders[order].add(sku)
        counts = {tuple(each["items"]): each["count"] for each in tight.events[0]["itemsets"]}
        assert counts["p", "q"] == sum({"p", "q"} <= each for each in orders.values())


@pytest.mark.parametrize("text", ["tea,milk\ntea\n", '{"items": ["tea"]}\n'])
def test_a_batch_that_was_read_waits_for_no_garbage_collection(read, text, monkeypatch):
    """The command line collects seldom, so a cycle would hold hundreds of batches."""
    seen, extract = [], assembly.extract

    def watched(records, settings):
        seen.append(weakref.ref(records.columns["items"].codes))
        return extract(records, settings)

    monkeypatch.setattr(assembly, "extract", watched)
    gc.disable()
    try:
        assert read(text)
        assert [each() is None for each in seen] == [True]
    finally:
        gc.enable()
