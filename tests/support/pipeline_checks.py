"""What the pipeline's tests send, and the measure of every crash test, with or without a broker."""

import json
import random
from collections import defaultdict
from itertools import chain, count

from streams import drifting

from ebbmine.agents.batches import decode_batch
from ebbmine.agents.mining.sources import Sources
from ebbmine.agents.mining.state import load_miners
from ebbmine.models.data.transactions import Transactions
from ebbmine.models.miner import Miner
from ebbmine.models.report import Report
from ebbmine.pipeline.apps.roles import view_plan
from ebbmine.pipeline.writing.events import encode_events

START = 1_700_000_040_000  # A whole minute, in milliseconds.
BY_COUNT = {"window": 400, "slide": 100, "half_life": 200, "min_support": "5%"}
BY_TIME = {"window": "1m", "slide": "10s", "half_life": "20s", "every": "10s", "grace": "2s"}
BY_TIME |= {"time_field": "at", "min_support": "10%"}
BY_SHOP = BY_TIME | {"group_by": "shop"}
BY_VISIT = BY_SHOP | {"id_field": "visitor", "session_gap": "5s", "min_support": "40%"}


def sales(seed, step=20):
    """An endless stream in time order, with a message every `step` milliseconds."""
    rng, baskets = random.Random(seed), drifting(seed, 5000, length=2)
    for position in count():
        yield {
            "items": baskets[position % len(baskets)],
            "at": START + position * step,
            "shop": f"shop {rng.randrange(6)}",
            "visitor": position // 40 + rng.randrange(4),
        }


def as_bytes(message):
    return message if isinstance(message, bytes | None) else json.dumps(message).encode()


def items_of(message):
    return frozenset(message["items"] if isinstance(message, dict) else message)


def rows_by_origin(batch_records):
    """Each source message in the batches topic, once: (topic, partition, offset) to its items."""
    found = {}
    for record in batch_records:
        batch = decode_batch(record.value)
        rows = batch.rows
        bounds, names = rows.offsets.tolist(), [rows.names[code] for code in rows.items.tolist()]
        for extent, span in batch.spans():
            for row in range(span.start, span.stop):
                origin = extent.topic, extent.partition, extent.start + int(batch.offsets[row])
                items = frozenset(names[bounds[row] : bounds[row + 1]])
                assert found.setdefault(origin, items) == items
    return found


def final_reports(values):
    """Final events by type and id, their parts joined. A repeat must have the same content."""
    parts = defaultdict(dict)
    for value in values:
        event = json.loads(value)
        if event["final"]:
            assert_same(parts[event["type"], event["id"]].setdefault(event["part"], event), event)
    joined = {}
    for key, events in parts.items():
        ordered = [events[number] for number in sorted(events)]
        if len(ordered) == ordered[0]["parts"]:
            joined[key] = _join(ordered)
    return joined


def _join(events):
    if events[0]["type"] in ("change", "ended"):
        return events
    entries = [entry for event in events for entry in event[event["type"]]]
    return events[0] | {"part": 1, "parts": 1, events[0]["type"]: entries}


def quiet_replay(miner, settings, batch_records):
    """The final reports of one miner that reads the batches topic with no checkpoint or mishap."""
    return final_reports(data for _, data in replayed_events(miner, settings, batch_records))


def replayed_events(miner, settings, batch_records):
    """Each event of that miner, after the partition and offset of the batch that gave it."""
    plan, events, origins = view_plan(miner, settings), [], set()
    miners = defaultdict(lambda: load_miners(plan, 0, None))
    for record in batch_records:
        batch, place = decode_batch(record.value), (record.partition, record.offset)
        for extent, span in batch.spans():
            origins |= {(*extent.source, extent.start + at) for at in batch.offsets[span].tolist()}
        for placed in miners[record.partition]:
            for output in placed.take(record.offset, batch):
                if isinstance(output, Report):
                    events += [(place, data) for _, data in encode_events(output, output.settings)]
    assert sum(first.rows for first, *_ in miners.values()) == len(origins)
    return events


def lone_replay(settings, batch_records):
    """The final window reports of all shards' rows, given to one miner in the order of time."""
    sources = defaultdict(Sources)
    parts = [
        sources[record.partition].admit(decode_batch(record.value), loss_accepted=False)[0].rows
        for record in batch_records
    ]
    rows = Transactions.concatenate([each for each in parts if len(each)])
    rows = rows.take(rows.times.argsort(kind="stable"))
    question = view_plan("window", settings).questions["window"].but(changes=False)
    miner, now = Miner({"window": question}), max(each.stream_time for each in sources.values())
    return as_final_reports(chain(miner.feed(rows, rows.times), miner.advance(now)))


def as_final_reports(reports):
    return final_reports(
        data for report in reports for _, data in encode_events(report, report.settings)
    )


def assert_same(found, expected, path=""):
    """Equal, except that densities need agree only to a billionth."""
    if found == expected:
        return
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), f"{path}: {sorted(found.keys() ^ expected.keys())}"
        for key in expected:
            assert_same(found[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), f"{path}: {len(found)} entries, not {len(expected)}"
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{path}/{index}")
    else:
        close = isinstance(expected, float) and abs(found - expected) <= 1e-9 * abs(expected)
        assert close, f"{path}: {found!r}, not {expected!r}"
