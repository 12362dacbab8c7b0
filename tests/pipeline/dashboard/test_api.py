import json
import subprocess
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from kafka_plugin import create_topic
from published import (
    change_event,
    ebbmine,
    eventually,
    itemsets_event,
    publish,
    rules_event,
    running,
)

from ebbmine.pipeline.kafka.topics import Topics
from ebbmine.pipeline.live import latest


def get(url, **headers):
    try:
        answer = urlopen(Request(url, headers=headers), timeout=30)
    except HTTPError as error:
        answer = error
    with answer:
        is_json = answer.headers.get_content_type() == "application/json"
        return answer.status, json.load(answer) if is_json else None


def test_the_api_gives_the_latest_events_as_they_were_published(dashboard):
    window = itemsets_event({"tea": 9, "tea+milk": 8}, seq=2)
    fading, rules = itemsets_event({"jam": 3}, miner="fading"), rules_event("tea", "milk")
    older, newer = change_event("tea"), change_event("jam", seq=2)
    dashboard.show(itemsets_event({"tea": 1}), window, fading, rules, older, newer)
    api = f"{dashboard.url}/api"
    assert get(f"{api}/itemsets") == (200, window)
    assert get(f"{api}/itemsets?n=1")[1]["itemsets"] == window["itemsets"][:1]
    assert get(f"{api}/itemsets?miner=fading") == (200, fading)
    assert get(f"{api}/rules") == (200, rules)
    assert get(f"{api}/changes") == (200, {"changes": [newer, older]})


def test_recommendations_come_from_the_latest_report(dashboard):
    def offered_with_tea():
        entries = get(f"{dashboard.url}/api/recommend?item=tea&item=unknown&n=2")[1]
        return [(each["item"], each["rule"]["confidence"]) for each in entries["recommendations"]]

    singles = {"tea": 40, "milk": 45, "jam": 25, "lemon": 12}
    dashboard.show(itemsets_event(singles | {"tea+milk": 30, "tea+jam": 20, "tea+lemon": 10}))
    assert offered_with_tea() == [("milk", 30 / 40), ("jam", 20 / 40)]
    dashboard.show(itemsets_event(singles | {"tea+lemon": 10}, seq=2))
    assert offered_with_tea() == [("lemon", 10 / 40)]

    dashboard.show(itemsets_event({"tea+milk": 30}, seq=3, kind="maximal"))
    assert get(f"{dashboard.url}/api/recommend?item=tea")[0] == 404
    dashboard.show(rules_event("tea", "honey", seq=3))
    assert offered_with_tea() == [("honey", 0.75)]


def test_one_group_never_answers_for_another(dashboard):
    york, leeds = itemsets_event({"ham": 5}, group="York"), itemsets_event({"tea": 5}, group="L/S")
    dashboard.show(york)
    assert get(f"{dashboard.url}/api/itemsets") == (200, york)
    dashboard.show(leeds)
    assert get(f"{dashboard.url}/api/itemsets?group=L%2FS") == (200, leeds)
    assert get(f"{dashboard.url}/api/itemsets")[0] == 400
    assert get(f"{dashboard.url}/api/itemsets?group=Hull")[0] == 404
    assert get(f"{dashboard.url}/api/status")[1]["groups"] == ["L/S", "York"]


def test_the_longest_silent_groups_make_room_for_a_long_report(dashboard, monkeypatch, caplog):
    def groups_after(group, itemsets):
        dashboard.show(itemsets_event(dict.fromkeys(map(str, range(itemsets)), 5), group=group))
        return get(f"{dashboard.url}/api/status")[1]["groups"]

    monkeypatch.setattr(latest, "MOST_BYTES", 10_000 * latest.ITEMSET_BYTES)
    for group in "abc" * 5 + "a":
        groups = groups_after(group, 2000)
    assert (groups, caplog.text) == (["a", "b", "c"], "")
    assert groups_after("d", 2000) == ["a", "c", "d"]
    assert groups_after("e", 20_000) == ["e"]
    assert caplog.text.count("--top") == 1


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("itemsets?miner=fading", 404, "no report yet"),
        ("rules", 404, "--rules"),
        ("itemsets?miner=both", 400, "miner must be"),
        ("itemsets?n=0", 400, "n must be"),
        ("changes?n=-1", 400, "n must be"),
        ("changes?n=" + "9" * 5000, 400, "n must be"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_answered_gets_a_reason(dashboard, path, status, reason):
    dashboard.show(itemsets_event({"tea": 5}))
    answer = get(f"{dashboard.url}/api/{path}")
    assert answer[0] == status
    assert reason in answer[1]["error"]


def test_only_addresses_and_known_names_are_answered(dashboard):
    assert dashboard.url.startswith("http://127.0.0.1:")
    hosts = dict.fromkeys(
        ["localhost:80", "[::1]", "[::1]:80", "192.0.2.7", "reports.example"], 200
    )
    hosts |= dict.fromkeys(["shop.example:80", "localhost.shop.example", "127.0.0.1.example"], 403)
    assert {host: get(f"{dashboard.url}/api/status", Host=host)[0] for host in hosts} == hosts


def test_a_provisional_report_is_the_last_point_of_a_trend_until_the_final_one(dashboard):
    def trend_after(count, **fields):
        dashboard.show(itemsets_event({"tea+milk": count}, **fields))
        return get(f"{dashboard.url}/api/page")[1]["itemsets"][0]["window"]["trend"]

    assert trend_after(10) == [0.1]
    assert trend_after(50, seq=2, final=False) == [0.1, 0.5]
    assert trend_after(20, seq=2) == [0.1, 0.2]


def test_the_graph_leaves_out_pairs_that_chance_explains(dashboard):
    singles = {"milk": 500, "tea": 400, "jam": 100, "scone": 100}
    dashboard.show(itemsets_event(singles | {"milk+tea": 205, "jam+scone": 80}, total=1000))
    [pair] = get(f"{dashboard.url}/api/page")[1]["pairs"]
    assert (pair["items"], pair["lift"]) == (["jam", "scone"], pytest.approx(8))


def test_the_command_waits_for_its_pipeline_and_outlasts_an_outage(jvm_kafka):
    broker = jvm_kafka()
    flags = ["dashboard", "--broker", broker.address, "--port"]
    with running(*flags, 0, stderr=subprocess.PIPE) as served:
        url = served.stdout.readline().strip()
        assert "no pipeline called ebbmine" in served.stderr.readline()
        second = ebbmine(*flags, url.rpartition(":")[2])
        assert (second.returncode, "--port" in second.stderr) == (1, True)

        create_topic(broker.address, Topics("ebbmine").output("window", "itemsets"))
        first, later = itemsets_event({"tea": 5}), itemsets_event({"tea": 6}, seq=2)
        publish(broker.address, "ebbmine", first)
        eventually(lambda: get(f"{url}/api/itemsets") == (200, first))

        broker.kill()
        eventually(lambda: not get(f"{url}/api/status")[1]["connected"])
        assert get(f"{url}/api/itemsets") == (200, first)
        broker.start()
        publish(broker.address, "ebbmine", later)
        eventually(lambda: get(f"{url}/api/itemsets") == (200, later))
        eventually(lambda: get(f"{url}/api/status")[1]["connected"])
        served.terminate()
        assert len(served.stderr.readlines()) == 2  # Lost, and back.
    assert served.returncode == 0
