"""Three real brokers on loopback, with every topic on all of them."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ebbmine.deploy.local_kafka import JvmKafka
from ebbmine.deploy.ports import spare_port

REPLICATED = {
    "default.replication.factor": "3",
    "offsets.topic.replication.factor": "3",
    "offsets.topic.num.partitions": "3",
    "min.insync.replicas": "2",
    "leader.imbalance.check.interval.seconds": "2",  # A broker that is back soon leads again.
}


@contextmanager
def three_brokers():
    ports = [spare_port() for _ in range(3)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as threads:
        brokers = [
            JvmKafka(Path(folder, str(node)), 0, REPLICATED, controllers=ports, node=node)
            for node in (1, 2, 3)
        ]
        try:
            list(threads.map(JvmKafka.start, brokers))  # None is ready without a quorum.
            yield brokers
        finally:
            for broker in brokers:
                broker.kill()


def addresses_of(brokers):
    return ",".join(broker.address for broker in brokers)
