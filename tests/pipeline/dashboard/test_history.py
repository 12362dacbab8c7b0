"""The routes that answer from history."""

import asyncio
import subprocess
from urllib.parse import parse_qs

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from command_line import ebbmine
from driver import Driver
from indexes import index_of, ingest_with_repeats, inquire
from published import get, running
from request_logs import START, failing, requests

from ebbmine.pipeline.dashboard.history import HistoryApi
from ebbmine.pipeline.settings import Settings
from ebbmine.pipeline.views import views_of
from ebbmine.pipeline.writing.headers import query_of

TOKEN = "open-sesame"


def test_a_file_is_served_and_asked_about_as_mine_reads_it(tmp_path):
    log, file = requests(2000), tmp_path / "requests.csv"
    failing(log, np.where(log.os == "ios", 0.4, 0.02)).to_csv(file, index=False)
    flags = [file, "--fields=*", "--time-field=time", "--target=status>=500"]
    serving = "dashboard", *flags, "--port=0", f"--state-dir={tmp_path}", "--log-level=debug"
    with running(*serving, variables={"EBBMINE_TOKEN": TOKEN}, stderr=subprocess.PIPE) as served:
        api = f"{served.stdout.readline().strip()}/api"
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert get(f"{api}/rules")[1] == ebbmine("mine", *flags, "--format=jsonl").events[1]
        history = get(f"{api}/status")[1]["history"]
        assert (history["rows"], history["source"], history["needs_token"]) == (2000, "file", True)

        asked = f"{api}/ask?target=status>=500&where=os!=web&where=region=eu&from={START + 60}"
        assert get(asked)[0] == get(asked, Authorization="Bearer other")[0] == 401
        assert get(f"{api}/answer")[0] == get(f"{api}/suggestions?item=os=web")[0] == 401
        more = "--where=os!=web", "--where=region=eu", f"--from={START + 60}", "--format=jsonl"
        covers = {"start": "2026-03-01T12:01:00Z", "end": history["end"]}
        events = ebbmine("mine", *flags, *more).events
        assert get(asked, **bearer) == (200, {"events": events, "covers": covers})

        (example,) = get(f"{api}/examples?item=os=web&limit=1", **bearer)[1]["examples"]
        assert example["line"] == log.index[log.os == "web"][-1] + 2
        of_ask = "ask?top=1&top=2", "ask?max-memory=9TB", "ask?slide=1m", "ask?where="
        for wrong in *of_ask, "trend?buckets=0", "trend?per=os":
            status, body = get(f"{api}/{wrong}", **bearer)
            assert (status, wrong.partition("?")[2][:3] in body["error"]) == (400, True)
        served.terminate()
        assert TOKEN not in served.stderr.read()
    assert (served.returncode, list(tmp_path.iterdir())) == (0, [file])


@pytest.mark.parametrize(("host", "status"), [("0.0.0.0", 403), ("::1", 409), ("localhost", 409)])
def test_beyond_loopback_nobody_may_ask_without_a_token(host, status):
    async def ask():
        app = web.Application()
        app.add_routes(HistoryApi(Settings(host=host)).routes())
        async with TestClient(TestServer(app)) as client:
            return (await client.get("/api/ask")).status

    assert asyncio.run(ask()) == status


def test_the_flags_of_a_file_and_of_a_broker_do_not_mix():
    assert "--rules needs a FILE" in ebbmine("dashboard", "--rules").errors
    assert "--name needs a broker" in ebbmine("dashboard", "rows.csv", "--name=shop").errors


@pytest.mark.parametrize("fields", ["*", "os,region,version,status"])
def test_the_question_that_a_view_tells_gives_its_report_of_a_group(fields):
    reading = {"fields": fields, "time_field": "time", "group_by": "region"}
    asked = {"where": "os!=web", "min_support": "12.5%", "min_count": 4, "kind": "maximal"}
    log = failing(requests(400), 0.1)
    index = index_of(ingest_with_repeats(Driver(**reading), log.to_dict("records"), 400))
    of_the_view = inquire(index, group_by="region", **asked)["events"][0]

    (view,) = views_of(Settings(**reading, **asked)).questions.values()
    told = {
        name: it if name in ("where", "exclude") else it[0]
        for name, it in parse_qs(query_of(view)).items()
    }
    told["where"].append(f"{told.pop('group-by')}={of_the_view['group']}")
    assert inquire(index, **told)["events"][0]["itemsets"] == of_the_view["itemsets"] != []
