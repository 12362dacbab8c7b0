"""A disk that fills up under `mine`, and under `run` on Kafka: each says so, and loses nothing.

    mount -t tmpfs -o size=200m tmpfs FOLDER
    python benchmarks/full_disk.py FOLDER

FOLDER must be a small file system of its own, since it is filled to the last byte.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from live_pipeline import BRISK, LivePipeline
from streams import drifting

from ebbmine.deploy.local_kafka import local_kafka
from ebbmine.pipeline.kafka.connection import silence_client_logs

BASKETS = [each for each in drifting(0, 70_000, items=300, length=10, drift=9000) if each]
WINDOW = {"window": 40_000, "slide": 4000, "min_support": "5%"}
LARGEST_DISK = 2**30


@contextmanager
def filled(disk, but=0):
    with tempfile.TemporaryFile(buffering=0, dir=disk) as ballast:
        with suppress(OSError):
            while ballast.write(bytes(2**20)):
                pass
        ballast.truncate(ballast.tell() - but)
        yield


def show(when, status, log):
    (message,) = [line for line in log.splitlines() if "Nothing is lost" in line]
    assert status == 1
    assert "Traceback" not in log
    assert "No space left on device" in message
    print(f"{when}: {message}", flush=True)


def under_mine(disk):
    def mine(budget):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in WINDOW.items()]
        command = ["ebbmine", "mine", "-", "--format=jsonl", f"--max-memory={budget}", *flags]
        text, variables = "\n".join(map(",".join, BASKETS)), os.environ | {"TMPDIR": str(disk)}
        return subprocess.run(command, input=text, capture_output=True, text=True, env=variables)

    expected = mine("1GiB").stdout
    with filled(disk, but=2**19):
        stopped = mine("1MiB")
    show("mine", stopped.returncode, stopped.stderr)
    assert stopped.stdout
    assert expected.startswith(stopped.stdout)
    assert mine("1MiB").stdout == expected
    assert not any(disk.iterdir())


def under_run(disk, broker, logs):
    with LivePipeline(broker, logs, **WINDOW, **BRISK, state_dir=disk / "state") as pipeline:
        ingest = pipeline.start("ingest")
        for part in BASKETS[:30_000], BASKETS[30_000:50_000]:
            pipeline.send(part)
            miner = pipeline.start("window", max_memory="1MiB")
            pipeline.catch_up(ingest, miner, miners=["window"])
            if len(pipeline.sent) < 50_000:
                miner.crash()
        with filled(disk):
            pipeline.send(BASKETS[50_000:])
            show("run, at work", *miner.outcome())
        for when, room in ("run, starting", 0), ("run, restoring", 2**20):
            shutil.rmtree(disk / "state")
            with filled(disk, but=room):
                show(when, *pipeline.start("window").outcome())
        pipeline.assert_exact(
            ingest, pipeline.start("window", max_memory="1MiB"), miners=["window"]
        )
    shutil.rmtree(disk / "state")
    print("With room again, every final report is that of a quiet replay in memory")


if __name__ == "__main__":
    disk = Path(sys.argv[1])
    assert shutil.disk_usage(disk).total <= LARGEST_DISK, __doc__
    silence_client_logs()
    under_mine(disk)
    with local_kafka("jvm") as broker, tempfile.TemporaryDirectory() as logs:
        under_run(disk, broker, logs)
