"""Slides by a time zone's calendar, and the default slide."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ebbmine import WindowMiner
from ebbmine.models.question import Question

CHANGES = {
    "Europe/London": ["2026-03-27", "2026-10-23"],
    "Asia/Kolkata": ["2026-03-27"],
    "America/Santiago": ["2026-04-03", "2026-09-04"],  # It changes at midnight.
}


def local_windows(zone, window, slide, day, days):
    first = datetime.fromisoformat(day).replace(tzinfo=UTC)
    times = [first + timedelta(minutes=30 * step) for step in range(48 * days)]
    miner = WindowMiner(window=window, slide=slide, time_zone=zone, grace=0)
    for report in miner.update([["a"]] * len(times), times):
        start, end = map(datetime.fromisoformat, (report.start, report.end))
        assert report.total == (end - max(start, first)) // timedelta(minutes=30)
        yield start.astimezone(ZoneInfo(zone)), end.astimezone(ZoneInfo(zone))


def starts_a_day(moment):
    before = (moment.astimezone(UTC) - timedelta(seconds=1)).astimezone(moment.tzinfo)
    return before.date() != moment.date()


@pytest.mark.parametrize(
    ("zone", "day"), [(zone, day) for zone in CHANGES for day in CHANGES[zone]]
)
@pytest.mark.parametrize("slide", ["1d", "6h", "1h"])
def test_days_run_from_local_midnight_to_local_midnight(zone, day, slide):
    days = [
        (start, end) for start, end in local_windows(zone, "1d", slide, day, 5) if starts_a_day(end)
    ]
    assert len(days) >= 4
    assert all(starts_a_day(start) for start, _ in days)
    assert {(end.date() - start.date()).days for start, end in days} == {1}


def test_weeks_start_on_monday():
    weeks = list(local_windows("Europe/London", "2w", "1w", "2026-03-10", 40))
    assert {(each.weekday(), each.hour) for week in weeks for each in week} == {(0, 0)}


@pytest.mark.parametrize(
    "case", ["7d 12h", "1d 2h", "1h 6m", "30d 3d", "28d 2d", "15m 1m", "5s 500ms", "1000 100"]
)
def test_the_default_slide_is_a_round_tenth(case):
    window, slide = case.split()
    assert str(Question(window=window).step) == slide
