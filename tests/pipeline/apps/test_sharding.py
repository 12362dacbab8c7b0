"""A sharded pipeline on real Kafka. What needs no broker is in tests/agents/test_shards.py."""

from itertools import islice

from command_line import ebbmine
from live_pipeline import STEADY, LivePipeline
from pipeline_checks import BY_SHOP, sales


def test_shards_give_one_workers_reports_and_keep_their_number_until_a_reset(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, **BY_SHOP, **STEADY, shards=2) as pipeline:
        pipeline.send(list(islice(sales(0, step=100), 600)))
        workers = [pipeline.start(role) for role in ("ingest", "window", "merge")]
        pipeline.assert_as_one_worker(*workers)
        for worker in workers:
            worker.stop()

        named = "--broker", kafka, "--name", pipeline.topics.name
        refused = ebbmine("run", *named, "--topic", pipeline.source, "--shards", "3")
        assert refused.status == 2
        assert "--shards is 3, but this pipeline was made with 2" in refused.errors
        deleted = ebbmine("reset", *named, "--state-dir", tmp_path / "state", "--yes").text
        assert {pipeline.topics.partials, pipeline.topics.state("merge")} <= {*deleted.split()}
