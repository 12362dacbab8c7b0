"""A real Apache Kafka on loopback, for tests, the demo and development."""

import hashlib
import logging
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from platformdirs import user_cache_path

from ..models.errors import EbbmineError
from .ports import LOOPBACK, spare_port, usable_port

logger = logging.getLogger(__name__)

Engine = Literal["auto", "testcontainers", "jvm"]

START_SECONDS = 90
POM = Path(__file__).with_name("pom.xml")
JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
ONE_NODE = {
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.session.timeout.ms": "4000",  # A restart after a kill waits this long.
    "broker.heartbeat.interval.ms": "500",
    "auto.create.topics.enable": "false",
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(2**24),
}
# Standard input is a pipe that only the parent holds open, so it closes however the parent ends.
TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@"'


class NoKafkaError(EbbmineError):
    """This machine lacks what it takes to run a broker."""


@contextmanager
def local_kafka(
    engine: Engine = "auto", port: int = 0, properties: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Run a broker and give its HOST:PORT. Its data ends with it."""
    if engine == "testcontainers" or (engine == "auto" and _docker_answers()):
        with _container(usable_port(port), ONE_NODE | dict(properties or {})) as address:
            yield address
    else:
        with (
            tempfile.TemporaryDirectory(prefix="ebbmine-kafka-") as folder,
            JvmKafka(Path(folder), port, properties) as broker,
        ):
            yield broker.address


class JvmKafka:
    """A broker on the local JVM, which can be killed and started again on the same data.

    `properties` override its server.properties, and `format_options` go to Kafka's storage tool.
    In a cluster, `controllers` has each node's controller port, and `node` counts from 1.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        properties: Mapping[str, str] | None = None,
        format_options: Sequence[str] = (),
        controllers: Sequence[int] = (),
        node: int = 1,
    ) -> None:
        self.address = f"{LOOPBACK}:{usable_port(port)}"
        self.log = folder / "kafka.log"
        self._java = ["java", *JAVA_OPTIONS, "-cp", f"{kafka_jars()}/*"]
        self._config = folder / "server.properties"
        self._process: subprocess.Popen[bytes] | None = None

        quorum = [f"{LOOPBACK}:{each}" for each in controllers or [spare_port()]]
        voters = ",".join(f"{number}@{each}" for number, each in enumerate(quorum, 1))
        config = {
            "process.roles": "broker,controller",
            "node.id": str(node),
            "controller.quorum.voters": voters,
            "controller.listener.names": "CONTROLLER",
            "log.dirs": str(folder / "data"),
            **ONE_NODE,
            **(properties or {}),
        }
        ours = f"PLAINTEXT://{self.address},CONTROLLER://{quorum[node - 1]}"
        config["listeners"] = ",".join(filter(None, [ours, config.get("listeners")]))
        folder.mkdir(parents=True, exist_ok=True)
        lines = "".join(f"{key}={value}\n" for key, value in config.items())
        self._config.write_text(lines, encoding="latin-1", errors="backslashreplace")
        cluster = hashlib.sha256(voters.encode()).hexdigest()[:22]
        storage = ["format", "-t", cluster, "-c", str(self._config), *format_options]
        _run([*self._java, "kafka.tools.StorageTool", *storage], "Kafka needs Java 17 or newer")

    def start(self) -> None:
        """Return once the broker serves clients."""
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                ["sh", "-c", TETHER, "sh", *self._java, "kafka.Kafka", self._config],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C must leave clients a broker to say goodbye to.
            )
        deadline = time.monotonic() + START_SECONDS
        while "Kafka Server started" not in (said := self.log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise EbbmineError(f"Kafka did not start. Its log begins:\n{said[:2000]}")
            time.sleep(0.05)

    def kill(self) -> None:
        """End the broker as a crash would."""
        if self._process:
            self._process.send_signal(signal.SIGKILL)
            self._process.communicate()
            self._process = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def kafka_jars() -> Path:
    """The folder of Kafka's jars, which Maven fills on first use."""
    cache = user_cache_path("ebbmine")
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not shutil.which("java") or not (folder.exists() or shutil.which("mvn")):
        raise NoKafkaError(
            "A local Kafka needs a Docker engine that answers this user (try `docker info`), "
            "or Java 17 and Maven "
            "(apt install default-jre-headless maven, or brew install maven)"
        )
    if not folder.exists():
        logger.info("Fetching Apache Kafka with Maven, once (44 MB)")
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            pom, fetched = shutil.copy(POM, scratch), Path(scratch, "jars")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetched}"]
            _run(["mvn", "-B", "-q", "-f", pom, *goal], "Maven could not fetch Apache Kafka")
            if not folder.exists():  # Another process may have been quicker.
                fetched.rename(folder)
    return folder


def _run(command: list[str], failure: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise NoKafkaError(f"{failure}: {(done.stdout + done.stderr).strip()[:500]}")


def _docker_answers() -> bool:
    from testcontainers.core.docker_client import DockerClient

    try:
        return bool(DockerClient(timeout=2).client.ping())
    except Exception:  # No socket, no permission or no answer.
        return False


@contextmanager
def _container(port: int, properties: Mapping[str, str]) -> Iterator[str]:
    if not _docker_answers():
        raise NoKafkaError("No Docker engine answers this user: try `docker info`")
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer().with_kraft()
    container.ports[str(container.port)] = (LOOPBACK, port)  # type: ignore[assignment]
    for key, value in properties.items():
        container.with_env(f"KAFKA_{key.upper().replace('.', '_')}", value)
    with container:
        yield container.get_bootstrap_server()
