"""What 0.1.0 stored is taken up whole.

Each file in `format_1` holds the batches and the changelogs of a pipeline that 0.1.0 ran on the
start of `sales(7, step=100)`. Its miners had checkpointed, and had not read the last batch.
"""

import gzip
from itertools import islice
from pathlib import Path

import msgspec
import pytest
from driver import Driver
from pipeline_checks import assert_same, sales

from ebbmine.agents.exchange import Partition

STORED = sorted(Path(__file__).with_name("format_1").iterdir())
STREAM = list(islice(sales(7, step=100), 1900))


def fed(stored, **settings):
    partitions, batch_partitions = stored["partitions"]
    driver = Driver(partitions, batch_partitions, **stored["settings"] | settings)
    for position, message in enumerate(STREAM):
        driver.send([message], position % partitions)
    return driver


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name.partition(".")[0])
@pytest.mark.parametrize("with_state", [True, False], ids=["state", "batches alone"])
def test_an_upgraded_pipeline_goes_on_as_if_it_had_read_everything(path, with_state):
    stored = msgspec.msgpack.decode(gzip.decompress(path.read_bytes()))
    upgraded = fed(stored)
    for topic, partition, records in stored["logs"]:
        for key, value in records if with_state or topic.endswith("batches") else ():
            upgraded.append(topic, value, key, partition)
    for role, topic, partition, offset in stored["committed"]:
        if with_state or role == "ingest":
            upgraded.committed[role, Partition(topic, partition)] = offset
    reader, *miners = upgraded.start_all()
    upgraded.run(miners)
    for miner in miners:  # What is stored again, in the present format, must be whole too.
        miner.save()
    upgraded.run([reader, *upgraded.start_all()[1:]])

    unsaid = with_state and "slide" not in stored["settings"]
    fresh = fed(stored, **({"slide": "7500ms"} if unsaid else {}))
    fresh.run(fresh.start_all())
    reported = stored["reported"] if with_state else ()
    for miner in ("window", "fading"):
        found, expected = (
            # Format 1 has no trends, so changes are judged on less history after it.
            {key: each for key, each in finals.items() if key[0] in ("itemsets", "rules")}
            if with_state
            else finals
            for finals in (upgraded.finals(miner), fresh.finals(miner))
        )
        expected = {key: each for key, each in expected.items() if key[1] not in reported}
        assert len(expected) > 3
        assert_same(found, expected)
