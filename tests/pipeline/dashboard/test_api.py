import csv
import io
import json
import random
import subprocess
from itertools import combinations
from urllib.request import urlopen

import pytest
from kafka_plugin import create_topic
from published import (
    change_event,
    ebbmine,
    eventually,
    get,
    itemsets_event,
    new_pipeline,
    publish,
    rules_event,
    running,
)

from ebbmine.pipeline.kafka.topics import Topics
from ebbmine.pipeline.live import latest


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


def test_one_view_never_answers_for_another(dashboard):
    api = f"{dashboard.url}/api"
    day, change = itemsets_event({"tea": 5}, view="day"), change_event("tea", view="day")
    dashboard.show(day, change)
    assert get(f"{api}/itemsets") == (200, day)

    york, leeds = (itemsets_event({"ham": 5}, view="stores", group=g) for g in ("York", "Leeds"))
    recent = itemsets_event({"jam": 5}, view="recent", miner="fading")
    dashboard.show(york, leeds, recent)
    assert get(f"{api}/status")[1]["views"] == ["day", "recent", "stores"]
    assert get(f"{api}/itemsets") == (400, {"error": "view is needed: day, recent, stores"})
    assert get(f"{api}/itemsets?view=day") == (200, day)
    assert get(f"{api}/itemsets?miner=fading") == (200, recent)
    assert get(f"{api}/itemsets?view=stores&group=York") == (200, york)
    assert get(f"{api}/itemsets?view=stores")[0] == 400
    assert get(f"{api}/itemsets?view=day&group=York")[0] == 404
    assert get(f"{api}/changes") == (200, {"changes": [change]})
    assert get(f"{api}/changes?view=recent") == (200, {"changes": []})


def test_each_target_of_a_report_keeps_its_rules(dashboard):
    def explained(seq, *targets):
        events = [rules_event("os=ios", each, target=each, seq=seq) for each in targets]
        for number, event in enumerate(events[1:], 2):
            event["id"] += f"/{number}"
        dashboard.show(itemsets_event({"tea": 5}, seq=seq), *events)
        return events

    slow, failed = explained(1, "slow", "failed")
    assert get(f"{dashboard.url}/api/rules") == (200, slow)
    assert get(f"{dashboard.url}/api/rules?target=failed") == (200, failed)
    explained(2, "slow")
    assert get(f"{dashboard.url}/api/rules?target=failed")[0] == 404


def test_rules_go_once_reports_come_without_them(dashboard, monkeypatch):
    monkeypatch.setattr(latest, "RULES_SECONDS", 0)
    dashboard.show(itemsets_event({"tea": 5}), rules_event("tea", "milk"), age=60)
    assert get(f"{dashboard.url}/api/rules")[0] == 200
    dashboard.show(itemsets_event({"tea": 5}, seq=2))
    assert get(f"{dashboard.url}/api/rules")[0] == 404


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("search=milk+WHOLE", [["bread", "whole milk"]]),
        ("search=bread+butter", [["bread", "butter"]]),
        ("search=SET++OF", [["POSTAGE", "SET  OF 6"]]),
        ("item=POSTAGE", [["POSTAGE", "SET  OF 6"]]),
        ("item=bread&without=butter", [["bread", "whole milk"]]),
        ("item=" + "x" * 30_000, []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_search_needs_all_its_words_and_an_item_matches_exactly(dashboard, query, expected):
    names = ["bread+whole milk", "bread+butter", "POSTAGE+SET  OF 6", "DOTCOM POSTAGE+milk"]
    dashboard.show(itemsets_event(dict.fromkeys(names, 5)))
    rows = get(f"{dashboard.url}/api/page?{query}")[1]["itemsets"]["rows"]
    assert [row["items"] for row in rows] == expected


def test_a_saved_table_has_every_row_and_no_cell_that_a_spreadsheet_would_run(dashboard):
    names = ["=1*2", "-3", "@A1", "007", 'say "hi",\r\n=x', "é", *map(str, range(100, 150))]
    dashboard.show(itemsets_event({f"{name}+tea": 5 for name in names} | {"ham+egg": 4}))
    with urlopen(f"{dashboard.url}/api/csv?table=itemsets&item=tea") as answer:
        rows = list(csv.DictReader(io.StringIO(answer.read().decode("utf-8-sig"), newline="")))
    assert [json.loads(row["items"]) for row in rows] == [sorted([n, "tea"]) for n in names]
    assert {(row["count"], row["support"]) for row in rows} == {("5", "0.05")}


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
        ("itemsets?view=week", 404, "The views: window"),
        ("itemsets?view=window&miner=fading", 400, "not of the fading miner"),
        ("itemsets?veiw=window", 400, "no parameter veiw"),
        ("itemsets?item=tea", 400, "no parameter item"),
        ("status?n=1", 400, "no parameter n"),
        ("itemsets?n=1&n=2", 400, "n takes one value"),
        ("csv?table=all", 400, "table must be"),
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
        return get(f"{dashboard.url}/api/page")[1]["itemsets"]["rows"][0]["measures"][0]["trend"]

    assert trend_after(10) == [0.1]
    assert trend_after(50, seq=2, final=False) == [0.1, 0.5]
    assert trend_after(20, seq=2) == [0.1, 0.2]


def test_the_graph_leaves_out_pairs_that_chance_explains(dashboard):
    singles = {"milk": 500, "tea": 400, "jam": 100, "scone": 100}
    dashboard.show(itemsets_event(singles | {"milk+tea": 205, "jam+scone": 80}, total=1000))
    [pair] = get(f"{dashboard.url}/api/page")[1]["pairs"]["rows"]
    assert (pair["items"], pair["lift"]) == (["jam", "scone"], pytest.approx(8))


def closed_counts(baskets, least):
    found = {items for each in baskets for n in range(1, 6) for items in combinations(each, n)}
    holders = {items: [b for b in map(set, baskets) if b.issuperset(items)] for items in found}
    return {
        "+".join(items): len(held)
        for items, held in holders.items()
        if len(held) >= least and set.intersection(*held) == set(items)
    }


def test_items_that_are_not_closed_have_the_support_of_their_closure(dashboard):
    draw, meal = random.Random(0), ["burger", "fries", "toy"]
    baskets = [sorted(draw.sample("abcdefgh", 2) + meal * (n % 5 == 0)) for n in range(1000)]
    closed = closed_counts(baskets, least=10)
    dashboard.show(
        itemsets_event(closed, total=1000),
        itemsets_event({"burger+toy": 30}, miner="fading"),
    )
    pairs = get(f"{dashboard.url}/api/page")[1]["pairs"]["edges"]
    assert pairs == [
        {"items": list(each), "support": 0.2, "lift": pytest.approx(5)}
        for each in combinations(meal, 2)
    ]
    [row] = get(f"{dashboard.url}/api/page?view=fading")[1]["itemsets"]["rows"]
    assert [each["support"] for each in row["measures"]] == [0.3, 0.2]

    ranked = itemsets_event(closed, total=1000, seq=2)
    ranked["itemsets"] = [e | {"value": -e["count"]} for e in reversed(ranked["itemsets"])]
    dashboard.show(ranked)
    assert get(f"{dashboard.url}/api/page")[1]["pairs"]["edges"] == pairs

    longer = {items: count for items, count in closed.items() if "+" in items}
    dashboard.show(itemsets_event(longer, total=1000, seq=2, filtered=True))
    graph = get(f"{dashboard.url}/api/page")[1]["pairs"]
    assert (graph["edges"], graph["countable"]) == ([], False)


def test_a_start_finds_each_groups_last_whole_report_however_long_ago(kafka):
    name = new_pipeline(kafka, views=("stores",), partitions=3)

    def report(group, seq, **fields):
        return itemsets_event(
            {f"tea {fields.get('part')}": 5}, view="stores", group=group, seq=seq, **fields
        )

    quiet = [f"quiet {n}" for n in range(20)]
    events = [
        report(each, seq, part=n, parts=2) for seq in (1, 2) for each in quiet for n in (1, 2)
    ]
    events += [report("quiet 0", 3, part=1, parts=2)]
    events += [rules_event("a", t, target=t, view="stores", group="quiet 1", seq=2) for t in "xy"]
    for seq in range(1, 30):
        events += [report(f"busy {n}", seq) for n in range(9)]
        events += [
            rules_event("a", "b", view="stores", group=f"busy {n}", seq=seq) for n in range(9)
        ]
    publish(kafka, name, *events)
    flags = ["--broker", kafka, "--name", name, "--port", 0, "--backlog", 5]
    with running("dashboard", *flags) as served:
        api = f"{served.stdout.readline().strip()}/api"
        eventually(lambda: len(get(f"{api}/status")[1]["groups"]) == 29)
        for group in quiet:
            path = f"{api}/itemsets?group={group.replace(' ', '+')}"
            last = eventually(lambda path=path: get(path)[0] == 200 and get(path)[1])
            assert (last["seq"], len(last["itemsets"])) == (2, 2)
        for target in "xy":
            eventually(lambda t=target: get(f"{api}/rules?group=quiet+1&target={t}")[0] == 200)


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


def test_incidents_of_a_rate_and_then_the_newest_come_first_for_the_timeline(dashboard):
    start, rate = "2026-03-01T12:00:00Z", {"change": "rose", "measure": "rate", "target": "slow"}
    dashboard.show(
        itemsets_event({"tea": 9}),
        change_event("slow", incident="rate", start=start, **rate),
        change_event("tea", incident="older", start=start, seq=2),
        change_event("jam", incident="newer", start=start, seq=3),
    )
    marks = get(f"{dashboard.url}/api/page")[1]["incidents"]
    assert [each["id"] for each in marks] == ["rate", "newer", "older"]
