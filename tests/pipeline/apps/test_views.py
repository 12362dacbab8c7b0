"""Views and corrections on real Kafka."""

import json

from live_pipeline import BRISK, LivePipeline
from orders import envelope, history
from pipeline_checks import as_final_reports, assert_same, final_reports

from ebbmine import WindowMiner

READING = {"items_field": "lines.sku", "time_field": "at", "min_count": 2, "grace": 0}
VIEWS = {
    "chain": {"window": "2m", "slide": "30s"},
    "stores": {"window": "1m", "slide": "30s", "group_by": "store"},
    "open": {"window": "2m", "slide": "1m", "where": "store!=x"},
    "live": {"where": "status!=cancelled"},
}
SERVED = "chain", "stores", "open"


def config(folder, *views):
    lines = (
        f"[view.{view}]\n" + "".join(f"{key} = {each!r}\n" for key, each in VIEWS[view].items())
        for view in views
    )
    (path := folder / f"{views[-1]}.toml").write_text("".join(lines))
    return path


def test_views_of_a_debezium_topic_equal_pythons_through_a_kill_and_an_added_view(kafka, tmp_path):
    changes = [envelope(*event) for event in history(5, 600)]
    settings = READING | {"key_field": "id", "changes": False}
    with LivePipeline(kafka, tmp_path, **READING, key_field="id", **BRISK) as pipeline:

        def finals(view):
            records = pipeline.read(pipeline.topics.output(view, "itemsets"))
            found = final_reports(record.value for record in records)
            text = json.dumps([*found.values()]).replace(f'"{view}/', '"window/')
            return {each["id"]: each | {"view": "window"} for each in json.loads(text)}

        pipeline.send(changes[:300], good=False)
        first = pipeline.start(config=config(tmp_path, "chain", "stores"))
        pipeline.until(lambda: pipeline.committed("window") and finals("stores"), first)
        first.crash()
        pipeline.send(changes[300:], good=False)

        status, log = pipeline.start(config=config(tmp_path, "chain", "stores", "live")).outcome()
        assert status == 2
        assert "--keep-field status" in log

        second = pipeline.start(config=config(tmp_path, *SERVED))
        for view in SERVED:
            own = VIEWS[view]
            reports = as_final_reports(WindowMiner(**settings, **own).update(changes))
            expected = {name: each for (_, name), each in reports.items()}
            pipeline.until(lambda v=view, e=expected: finals(v).keys() >= e.keys(), second)
            assert len(expected) > 4
            found = finals(view)
            assert_same({name: found[name] for name in expected}, expected)
