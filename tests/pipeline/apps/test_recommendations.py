"""The topic of suggestions on real Kafka, and the API that reads it."""

import json
from urllib.parse import urlencode
from urllib.request import urlopen

from live_pipeline import BRISK, LivePipeline, get
from naive_suggestions import as_lists, suggestions
from published import running
from streams import drifting

from ebbmine import mine
from ebbmine.pipeline.kafka.configs import topic_configs

STREAM = [[*basket, f"new {at // 40}"] for at, basket in enumerate(drifting(1, 600, items=90))]


def test_python_the_topic_and_the_api_agree_after_a_kill(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, window=200, slide=100, recommend=True, **BRISK) as pipeline:
        topic = pipeline.topics.output("window", "recommendations")

        def holds(baskets):
            latest = {record.key: record.value for record in pipeline.read(topic)}
            return as_lists(map(json.loads, filter(None, latest.values()))) == suggestions(baskets)

        pipeline.send(STREAM[:300])
        ingest, first = pipeline.start("ingest"), pipeline.start("window")
        pipeline.until(lambda: holds(STREAM[100:300]), ingest, first)
        first.crash()
        pipeline.send(STREAM[300:])
        pipeline.until(lambda: holds(STREAM[400:]), ingest, pipeline.start("window"))
        configs = pipeline.admin(lambda admin: topic_configs(admin, [topic]))
        assert configs[topic]["cleanup.policy"] == "compact"

        flags = "--broker", kafka, "--name", pipeline.topics.name, "--port", 0, "--backlog", 2
        with running("dashboard", *flags) as served:
            url, report = served.stdout.readline().strip(), mine(STREAM[400:])
            pipeline.until(lambda: get(url.rpartition(":")[2], "/api/recommend")[0] == 200)
            for basket in STREAM[::30]:
                query = urlencode({"item": basket, "n": 10}, doseq=True)
                with urlopen(f"{url}/api/recommend?{query}") as answer:
                    found = json.load(answer)["recommendations"]
                rules = [each["rule"] for each in found]
                wanted = report.recommend(basket, 10)
                assert [(it["item"], it["score"]) for it in found] == [
                    (it.item, it.score) for it in wanted
                ]
                assert [(*it["antecedent"], it["lift"], it["p_value"]) for it in rules] == [
                    (*rule.antecedent, rule.lift, rule.p_value) for _, rule in wanted
                ]
