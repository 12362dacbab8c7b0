import pandas as pd
import pytest
from command_line import ebbmine
from request_logs import START, failing, requests

from ebbmine import SettingsError, ask, trend


def test_a_frame_and_its_file_have_the_trend_that_pandas_counts(tmp_path):
    log, file = failing(requests(1000), 0.3), tmp_path / "requests.csv"
    log.to_csv(file, index=False)
    asked = {"where": "region!=eu", "item": "os=ios", "target": "status>=500", "buckets": 4}
    asked |= {"fields": "os", "time_field": "time", "from": START, "to": START + 4000}
    own = log[log.region != "eu"].assign(total=1, count=lambda it: it.os == "ios")
    own = own.assign(target=own["count"] & (own.status >= 500)).groupby((own.time - START) // 1000)
    expected = own[["total", "count", "target"]].sum().to_numpy().tolist()

    assert [list(each[1:]) for each in trend(log, **asked).buckets] == expected
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in asked.items()]
    lines = ebbmine("trend", file, *flags, "--format=jsonl").events
    assert [list(each.values())[1:] for each in lines] == expected
    assert f"{expected[0][2] / expected[0][1]:.2%}" in ebbmine("trend", file, *flags).text


@pytest.mark.parametrize(
    ("bucket", "totals"), [("1d", [24, 23, 24, 1]), ("7d", [47, 25]), ("1h", [1] * 72)]
)
def test_buckets_follow_the_calendar_of_the_time_zone(bucket, totals):
    times = pd.date_range("2026-03-28", periods=72, freq="h", tz="Europe/Paris")
    found = trend([["tea"]] * 72, times, bucket=bucket, time_zone="Europe/Paris")
    assert [each.total for each in found.buckets] == totals
    with pytest.raises(SettingsError, match="the rows have none"):
        trend([["tea"]], bucket=bucket)


def test_a_keyword_that_nothing_uses_is_refused():
    for call in lambda: ask(fields="os"), lambda: trend([["a"]], rules=True):
        with pytest.raises(SettingsError, match="is not a setting of"):
            call()


def test_a_trend_drops_neither_records_nor_times_in_silence(caplog, tmp_path):
    records = [{"items": ["tea"], "at": START}, {"items": ["tea"]}]
    assert sum(each.total for each in trend(records, time_field="at").buckets) == 1
    assert "1 set aside: no at" in caplog.text
    with pytest.raises(SettingsError, match="give time_field"):
        trend(tmp_path / "rows.csv", [START])
