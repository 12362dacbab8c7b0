"""A time without a zone is local, and any other stays what it is."""

import json
import random
from datetime import datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ebbmine import WindowMiner, mine
from ebbmine.pipeline.reading.messages.reader import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings
from ebbmine.pipeline.reading.times import read_time, read_times

ZONE = "Europe/Paris"
NOON, IN_UTC, SECONDS = datetime(2024, 7, 1, 12), "2024-07-01T10:00:00Z", 1_719_828_000
LOCAL = pd.Series([NOON])
ZONED = LOCAL.dt.tz_localize(ZONE).dt.tz_convert("Asia/Tokyo")


@pytest.mark.parametrize(
    "times",
    [
        *([each] for each in (NOON, "2024-07-01 12:00", "1 Jul 2024 12:00", IN_UTC, SECONDS)),
        np.array([NOON], "datetime64[s]"),
        *(kind(each) for each in (LOCAL, ZONED) for kind in (pd.Series, pl.Series, pa.array)),
    ],
)
def test_in_times_and_in_frames(times):
    miner = WindowMiner(time_zone=ZONE)
    miner.update([["a"]], times=times)
    assert miner.report().time == IN_UTC
    frame = pa.table({"items": [["a"]], "at": times})
    assert mine(frame, time_field="at", time_zone=ZONE).time == IN_UTC


@pytest.mark.parametrize(
    ("written", "time_format", "hours_ahead"),
    [
        ("2024-07-01T12:00", None, 0),
        ("2024-07-01T12:00Z", None, 2),
        ("01/07/2024 12", "%d/%m/%Y %H", 0),
        ("45474.5", "excel", 0),
        ("2024-01-01T12:00", None, 1 - 182 * 24),  # In winter Paris is only an hour ahead.
    ],
)
def test_in_files_and_in_messages(read_batches, written, time_format, hours_ahead):
    settings = {"fields": "a", "time_field": "at", "time_format": time_format, "time_zone": ZONE}
    (batch,) = read_batches(f"a,at\nx,{written}\n", **settings)
    value = json.dumps({"a": "x", "at": written}).encode()
    message = SimpleNamespace(value=value, timestamp=0, headers=())
    decoded = MessageReader(ReadingSettings(**settings)).read([message], 2000 * SECONDS)
    expected = [1000 * (SECONDS + 3600 * hours_ahead)]
    assert batch.times.tolist() == decoded.transactions.times.tolist() == expected


@pytest.mark.parametrize("suffixes", [[""], ["Z", "+05:30"], ["", "-08:00"]])
def test_many_iso_times_are_read_as_each_is_alone(suffixes):
    rng, zone = random.Random(0), ZoneInfo("Europe/Berlin")
    starts = datetime(1969, 12, 31, 22), datetime(2024, 3, 31), datetime(2024, 10, 27)
    moments = [each + timedelta(hours=rng.uniform(0, 4)) for each in starts * 50]
    texts = [each.isoformat() + rng.choice(suffixes) for each in moments]
    assert read_times(texts, None, zone).tolist() == [read_time(it, None, zone) for it in texts]
