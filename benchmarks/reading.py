"""Reading and writing: small jobs as whole processes, and the cost of each message and itemset.

    EBBMINE_DATA=folder python benchmarks/reading.py

Each figure is the best of several runs, except the first-ever run and pandas with mlxtend.
"""

import gc
import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from aiokafka import ConsumerRecord

from ebbmine import FadingMiner, Transactions, WindowMiner
from ebbmine.pipeline.reading.formats.scanning import scan_json, scan_lines
from ebbmine.pipeline.reading.lists import encode_baskets
from ebbmine.pipeline.reading.messages.reader import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings
from ebbmine.pipeline.writing.events import encode_events

DATA = Path(os.environ["EBBMINE_DATA"])
EBBMINE = [sys.executable, "-m", "ebbmine"]
FETCH = 5000
NOW = 1_800_000_000_000

# It reads only the two columns and keeps its table sparse, as a careful user would.
PEER = """
import json, sys
import pandas as pd
from mlxtend.frequent_patterns import fpgrowth
from mlxtend.preprocessing import TransactionEncoder

lines = pd.read_csv(sys.argv[1], usecols=["InvoiceNo", "Description"], dtype=str)
lines["Description"] = lines["Description"].str.strip()
baskets = lines.dropna().groupby("InvoiceNo")["Description"].agg(list).tolist()
orders = len(baskets)
encoder = TransactionEncoder().fit(baskets)
ticks = encoder.transform(baskets, sparse=True)
frame = pd.DataFrame.sparse.from_spmatrix(ticks, columns=encoder.columns_)
found = fpgrowth(frame, min_support=0.01, use_colnames=True)
rows = zip(found["itemsets"], found["support"])
print(json.dumps({"itemsets": [{"items": sorted(i), "count": round(s * orders)} for i, s in rows]}))
"""

MESSAGES = {
    "a bare array": ({}, lambda items, _: items),
    "an object of items": ({}, lambda items, _: {"items": items}),
    "with a time and a group": (
        {"time_field": "t", "group_by": "shop"},
        lambda items, n: {"items": items, "t": NOW - n, "shop": n % 7},
    ),
    "nested lines": (
        {"items_field": "order.lines.sku"},
        lambda items, _: {"order": {"lines": [{"sku": item, "n": 1} for item in items]}},
    ),
}


def run(command, repeats=5, **variables):
    """Wall seconds, CPU seconds and the output."""
    runs = []
    for _ in range(repeats):
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        runs.append((wall, sum(after[:2]) - sum(before[:2]), done.stdout))
    return min(runs)


def show(job, timing):
    print(f"| {job} | {timing[0]:.2f} | {timing[1]:.2f} |", flush=True)


def whole_processes():
    print("| Whole process | Wall, s | CPU, s |\n|---|---|---|")
    show("`ebbmine --help`", run([*EBBMINE, "--help"]))
    show("`ebbmine mine --help`", run([*EBBMINE, "mine", "--help"]))
    groceries = [*EBBMINE, "mine", DATA / "groceries.csv.gz"]
    with tempfile.TemporaryDirectory() as cache:
        show("groceries, first-ever run", run(groceries, 1, NUMBA_CACHE_DIR=cache))
    show("groceries, warm", run(groceries))

    retail = DATA / "online_retail.csv.gz"
    flags = "--id-field InvoiceNo --items-field Description --kind all --format jsonl"
    ours = run([*EBBMINE, "mine", retail, *flags.split()])
    theirs = run([sys.executable, "-c", PEER, retail], 1)
    show("Online Retail at 1%", ours)
    show("the same with pandas and mlxtend", theirs)
    assert counts(ours[2]) == counts(theirs[2]), "the answers differ"
    wall, cpu = theirs[0] / ours[0], theirs[1] / ours[1]
    print(f"\nThe same itemsets, {wall:.1f} times as fast, with {cpu:.1f} times less CPU.")


def counts(output):
    return {tuple(each["items"]): each["count"] for each in json.loads(output)["itemsets"]}


def cpu_microseconds(work, *arguments):
    times = []
    for _ in range(5):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times) * 1e6


def read_all(reader, records):
    for start in range(0, len(records), FETCH):
        assert not reader.read(records[start : start + FETCH], NOW).rejected


def hot_paths():
    with gzip.open(DATA / "retail.dat.gz", "rt") as lines:
        baskets = [line.split() for line in lines]
    gc.set_threshold(500_000)
    print("\n| For retail's baskets | CPU, µs each |\n|---|---|")
    for shape, (settings, make) in MESSAGES.items():
        values = (json.dumps(make(items, n)).encode() for n, items in enumerate(baskets))
        records = [ConsumerRecord("t", 0, 0, NOW, 0, None, each, None, 0, 0, ()) for each in values]
        cost = cpu_microseconds(read_all, MessageReader(ReadingSettings(**settings)), records)
        print(f"| Reading a message: {shape} | {cost / len(records):.2f} |")
    for miner in WindowMiner(min_support=0.001), FadingMiner(half_life=30_000, min_support=0.001):
        miner.update(baskets)
        report = miner.report()
        cost = cpu_microseconds(encode_events, report, miner.settings)
        print(f"| Writing an itemset: {report.miner} | {cost / len(report.itemsets):.2f} |")


def scanners():
    """Each compiled scanner against the libraries that would replace it."""
    text = gzip.decompress((DATA / "retail.dat.gz").read_bytes())
    baskets = [line.split() for line in text.decode().splitlines()]
    messages = [json.dumps(each).encode() for each in baskets]

    def with_arrow():
        lines = pc.split_pattern(pa.array([text.decode()]), "\n").flatten()
        pc.split_pattern(lines, " ").flatten().dictionary_encode().dictionary.to_pylist()

    def with_msgspec():
        encode_baskets(list(map(msgspec.json.decode, messages)))

    print("\n| Retail's baskets, CPU ms | Scanner | Without it |\n|---|---|---|")
    for form, scanner, other in (
        ("Lines", lambda: scan_lines(text, " "), with_arrow),
        ("Messages", lambda: scan_json(messages, None, bare=True), with_msgspec),
        ("Lists", lambda: encode_baskets(baskets), lambda: Transactions.from_baskets(baskets)),
    ):
        ours, theirs = cpu_microseconds(scanner) / 1000, cpu_microseconds(other) / 1000
        print(f"| {form} | {ours:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    whole_processes()
    hot_paths()
    scanners()
