"""OpenTelemetry's JSON gives what the same records would, written flat."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from command_line import ebbmine

from ebbmine import InputError, mine
from ebbmine.agents.batches import Batch, Extent, SourceTopic, decode_batch
from ebbmine.agents.ingest.packing import encode_in_pieces
from ebbmine.agents.mining.sources import Sources
from ebbmine.pipeline.reading.messages.reader import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings

START, NOW = 1_700_000_000, 1_800_000_000_000
FLAT = [
    {
        "service.name": f"s{row // 10 % 2}",
        "name": f"op{row % 3}",
        "kind": 2,
        "status.code": 2 * (row % 7 == 0),
        "duration_ms": 1.5 * (row % 4),
        "http.status": 200 + row % 2,
        "cached": row % 5 == 0,
        "at": START + row,
    }
    for row in range(60)
]


def attribute(key, **value):
    return {"key": key, "value": value}


def span(flat):
    start = flat["at"] * 10**9
    return {
        "traceId": f"{flat['at'] // 2:032x}",
        "name": flat["name"],
        "kind": 2,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": start + int(flat["duration_ms"] * 10**6),
        "status": {"code": 2} if flat["status.code"] else {},
        "attributes": [
            attribute("http.status", intValue=str(flat["http.status"])),
            attribute("cached", boolValue=flat["cached"]),
        ],
    }


RESOURCES = [
    {
        "resource": {
            "attributes": [attribute("service.name", stringValue=part[0]["service.name"])]
        },
        "scopeSpans": [{"scope": {}, "spans": list(map(span, part))}],
    }
    for part in (FLAT[at : at + 10] for at in range(0, 60, 10))
]
LINES = [json.dumps({"resourceSpans": [each]}) for each in RESOURCES]


def from_messages(values, **settings):
    messages = [SimpleNamespace(value=each.encode(), timestamp=NOW, headers=()) for each in values]
    return MessageReader(ReadingSettings(**settings)).read(messages, NOW)


@pytest.mark.parametrize(
    "text",
    ["\n".join(LINES), json.dumps({"resourceSpans": RESOURCES}, indent=1)],
    ids=["lines", "document"],
)
def test_each_span_is_a_record_whose_start_is_its_time(tmp_path, text):
    (spans := tmp_path / "spans.json").write_text(text)
    (flat := tmp_path / "flat.json").write_text(json.dumps(FLAT))
    flags = ["--fields=*", "--window=20s", "--grace=1s", "--where=duration_ms>1", "--format=jsonl"]
    flags += ["--min-count=1", "--group-by=service.name"]
    expected = ebbmine("mine", flat, *flags, "--time-field=at").events
    assert len(expected) > 20
    assert ebbmine("mine", spans, *flags).events == expected
    assert ebbmine("mine", spans, *flags, "--time-field=startTimeUnixNano").events == expected
    assert mine(spans, id_field="traceId", items_field="name").total == 30


def test_a_log_record_has_its_body_and_the_nearest_attribute():
    members = {"values": [attribute("k", doubleValue=0.5)]}
    record = {
        "observedTimeUnixNano": f"{START}000000000",
        "severityText": "WARN",
        "body": {"kvlistValue": members},
        "attributes": [
            attribute("env", arrayValue={"values": [{"stringValue": "a"}, {"intValue": 0}]})
        ],
    }
    resource = {
        "attributes": [attribute("env", stringValue="b"), attribute("host", stringValue="h")]
    }
    scope = {"scope": {"name": "lib"}, "logRecords": [record]}
    report = mine(
        [{"resourceLogs": [{"resource": resource, "scopeLogs": [scope]}]}], fields="*", min_count=1
    )
    assert report.time == "2023-11-14T22:13:20Z"
    assert (
        " ".join(report.itemsets[0].items)
        == "body.k=0.5 env=0 env=a host=h scope.name=lib severityText=WARN"
    )


def test_bad_telemetry_is_named_by_its_line(read):
    with pytest.raises(InputError, match=r"line 3: not OpenTelemetry's JSON.*startTimeUnixNano"):
        read("\n".join([*LINES[:2], LINES[2].replace('"17', '"x')]), "a.jsonl", fields="name")


def test_a_message_gives_a_row_for_each_span_and_at_most_one_dead_letter():
    late = LINES[1].replace('"170000001', '"190000001', 2)
    values = [LINES[0], "{", '{"resourceSpans": []}', '{"name": "plain"}', late]
    rows, kept, rejected = from_messages(values, fields="name")
    assert kept.tolist() == [0] * 10 + [3] + [4] * 8
    assert rows.times[9:12].tolist() == [1000 * (START + 9), NOW, 1000 * (START + 12)]
    assert [place for place, _ in rejected] == [1, 4]
    assert rejected[1][1].startswith("2 of its 10 records: further in the future")


@pytest.mark.parametrize("room", [100, 500, 700])
def test_a_resent_batch_repeats_no_span_wherever_it_was_cut(room):
    rows, kept, _ = from_messages(LINES[:5], fields="*")
    extents, topics = [Extent("t", 0, 0, 5, 50, 0, False)], {"t": SourceTopic("id", 1)}
    batch, oversize = Batch({}, topics, NOW, extents, rows, kept, rows.times), set()
    pieces = encode_in_pieces(batch, room, oversize)
    assert len(pieces) > 1
    for crash in range(len(pieces)):
        sources = Sources()
        parts = [sources.admit(decode_batch(each), False)[0] for each in pieces[:crash] + pieces]
        times = np.concatenate([each.rows.times for each in parts])
        assert times.tolist() == [
            time
            for time, at in zip(rows.times, kept, strict=True)
            if (("t", 0), at) not in oversize
        ]
