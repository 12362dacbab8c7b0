import tomllib
from pathlib import Path

import pytest
from kafka_plugin import skipping_without_kafka
from published import ebbmine, eventually, running

from ebbmine.deploy.local_kafka import NoKafkaError, local_kafka
from ebbmine.deploy.ports import is_free, spare_port


@pytest.mark.usefixtures("java")
def test_the_broker_takes_a_new_topic_and_does_not_outlive_a_killed_command(tmp_path):
    port = spare_port()
    flags = ["broker", "--engine", "jvm", "--port", port]
    with running(*flags, variables={"TMPDIR": str(tmp_path)}) as broker:
        address = broker.stdout.readline().strip()
        assert address == f"127.0.0.1:{port}"
        sent = ebbmine("produce", "-", "--broker", address, "--topic", "new", input="tea,milk\n")
        assert (sent.returncode, "created the topic new" in sent.stderr) == (0, True)
        second = ebbmine(*flags)
        assert (second.returncode, f"Port {port} is taken" in second.stderr) == (1, True)
        broker.kill()
        assert eventually(lambda: is_free(port))


def test_without_java_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NoKafkaError, match="Java 17 and Maven"), local_kafka("jvm"):
        pass


def test_a_plain_install_can_use_docker():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert any(each.startswith("testcontainers") for each in project["dependencies"])


@pytest.mark.parametrize(("ci", "outcome"), [("true", NoKafkaError), ("", pytest.skip.Exception)])
def test_a_missing_broker_skips_tests_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome), skipping_without_kafka():
        raise NoKafkaError("install Java")
