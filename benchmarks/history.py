"""The dashboard's index: what it costs to make, and how long questions to it take.

    uv run --group bench python benchmarks/history.py [ROWS] [--no-duckdb]

The records are those of `causes.py cube`: ten skewed fields and a status, over a day for every ten
million. A question is timed from its parameters to its JSON, with nothing kept from the last but
the system's cache of the files. Times are CPU times.
"""

import sys
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow
import pyarrow.parquet
from causes import fastest, skewed, transactions_of

from ebbmine.agents.batches import Batch, Extent, SourceTopic, decode_batch, encode_batch
from ebbmine.pipeline.history.answering import respond
from ebbmine.pipeline.history.manifest import Folder, Manifest
from ebbmine.pipeline.history.pool import Inquiry
from ebbmine.pipeline.history.writer import IndexWriter
from ebbmine.pipeline.writing.json_text import json_bytes

START, A_DAY, BATCH = 1_772_323_200_000, 10_000_000, 5000
FIELDS = {f"f{values}": values for values in (2, 3, 4, 6, 8, 10, 12, 20, 40, 100)}
CAUSES = {"target": ["failed=v1"], "max_size": 4}


def records(size):
    rng = np.random.default_rng(0)
    columns = {name: skewed(rng, values, size).astype(np.uint8) for name, values in FIELDS.items()}
    rates = 0.001 + 0.03 * ((columns["f6"] == 2) & (columns["f8"] == 1))
    times = START + rng.exponential(86_400_000 / A_DAY, size).cumsum().astype(np.int64)
    return columns | {"failed": (rng.random(size) < rates).astype(np.uint8)}, times


def batches(columns, times):
    """As ingest writes them."""
    for start in range(0, len(times), BATCH):
        own = times[start : start + BATCH]
        rows = transactions_of({name: it[start : start + BATCH] for name, it in columns.items()})
        rows = replace(rows, names=[name.replace("=", "=v") for name in rows.names], times=own)
        extent = Extent("requests", 0, start, start + len(own), len(own), int(own[-1]), False)
        topics, read_at = {"requests": SourceTopic("", 1)}, int(own[-1])
        yield encode_batch(
            Batch({"--fields": "*"}, topics, read_at, [extent], rows, np.arange(len(own)), own)
        )


def make_index(path, columns, times):
    folder, encoded = Folder(path), list(batches(columns, times))
    writer, began = IndexWriter(Manifest("kafka"), folder), time.process_time()
    for offset, data in enumerate(encoded):
        writer.add_batch(0, offset, decode_batch(data))
    writer.flush()
    folder.save(writer.manifest)
    print(f"Indexing: {(time.process_time() - began) / len(times) * 1e6:.2f} µs a transaction")


def table_of(columns, times):
    texts = pyarrow.array([f"v{n}" for n in range(100)])
    fields = {name: pyarrow.DictionaryArray.from_arrays(it, texts) for name, it in columns.items()}
    return pyarrow.table(fields | {"time": pyarrow.array(times, pyarrow.timestamp("ms"))})


def compare_sizes(path, table):
    ours = sum(file.stat().st_size for file in path.iterdir())
    for codec in "snappy", "zstd":
        pyarrow.parquet.write_table(table, out := pyarrow.BufferOutputStream(), compression=codec)
        share = f"{ours / out.tell():.2f} of Parquet's with {codec}"
        print(f"Disk: {ours / len(table):.1f} bytes a row, {share}")


def ask(path, kind, **values):
    def answer():
        status, body = respond(Inquiry(kind, str(path), values, {"device": "cpu"}, 10))
        assert status == 200, body
        return json_bytes(body)

    took, body = fastest(answer, 4)
    assert "target" not in values or kind != "ask" or b'"antecedent":["f6=v2","f8=v1"]' in body
    return took


def time_questions(path, times):
    """Gives the time of the causes in all rows."""
    middle = int(times[len(times) // 2])
    stretches = {
        "All": {},
        "An hour": {"from_": middle, "to": middle + 3_600_000},
        "Ten minutes": {"from_": middle, "to": middle + 600_000},
        "The last ten": {"last": "10m"},
    }
    questions = {
        "Itemsets at 1%": ("ask", {}),
        "Causes, and itemsets": ("ask", CAUSES),
        "The same with `top=20`": ("ask", CAUSES | {"top": 20}),
        "And `where=f3=v1`": ("ask", CAUSES | {"top": 20, "where": ["f3=v1"]}),
        "A trend": ("trend", {"item": ["f6=v2", "f8=v1"], "target": ["failed=v1"]}),
        "Examples": ("examples", {"item": ["f6=v2", "failed=v1"]}),
    }
    print(f"| Question | {' | '.join(stretches)} |\n|{'---|' * (len(stretches) + 1)}")
    for name, (kind, values) in questions.items():
        cells = (f"{1000 * ask(path, kind, **values, **it):,.0f} ms" for it in stretches.values())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return ask(path, "ask", **CAUSES, top=20)


def compare_with_duckdb(table, ours):
    """It counts rows and failures for all sets of up to three fields, on enums, its faster type."""
    database = duckdb.connect(config={"threads": 1})
    database.register("given", table)
    fields = ", ".join(FIELDS)
    values = ", ".join(f"'v{n}'" for n in range(100))
    enums = ", ".join(f"{name}::ENUM({values}) AS {name}" for name in FIELDS)
    database.execute(
        f"CREATE TABLE requests AS SELECT {enums}, (failed = 'v1')::INT AS failed FROM given"
    )
    sets = ", ".join(f"({', '.join(each)})" for n in (1, 2, 3) for each in combinations(FIELDS, n))
    query = (
        f"SELECT {fields} FROM requests GROUP BY GROUPING SETS ({sets}) "
        "ORDER BY sum(failed) - count(*) * (SELECT avg(failed) FROM requests) DESC LIMIT 20"
    )
    theirs, _ = fastest(lambda: database.execute(query).fetchall(), 1)
    print(f"DuckDB: {theirs:.1f} s against {ours:.2f} s, {theirs / ours:.0f} times as long")


def main(size):
    columns, times = records(size)
    with TemporaryDirectory() as name:
        make_index(path := Path(name), columns, times)
        compare_sizes(path, table := table_of(columns, times))
        ours = time_questions(path, times)
    if "--no-duckdb" not in sys.argv:
        compare_with_duckdb(table, ours)


if __name__ == "__main__":
    main(next((int(each) for each in sys.argv[1:] if each.isdecimal()), A_DAY))
