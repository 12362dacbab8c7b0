"""TLS, SASL and access lists, against a broker that insists on them."""

import asyncio
import json
import os
import ssl
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import pytest
import token_providers
import trustme
from certificates import be_strict_by_default, plain_authority
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization as pem
from kafka_plugin import create_topic, unique_name
from published import ebbmine, eventually, get, itemsets_event, new_pipeline, publish, running

from ebbmine.deploy.ports import spare_port
from ebbmine.models.errors import EbbmineError, SettingsError
from ebbmine.pipeline.kafka.connection import client_options, connect
from ebbmine.pipeline.kafka.settings import KafkaSettings
from ebbmine.pipeline.kafka.topics import partition_counts

PASSWORD = "correct-horse"
MODULES = "org.apache.kafka.common.security"
MECHANISMS = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"
PROTOCOLS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}


def key_in_pkcs8(certificate, encryption):
    key = pem.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), plain_authority()
    broker = authority.issue_cert("127.0.0.1")
    client = authority.issue_cert("miner.test", common_name="miner")
    contents = {
        "ca": authority.cert_pem.bytes(),
        "broker": key_in_pkcs8(broker, pem.NoEncryption()) + broker.cert_chain_pems[0].bytes(),
        "cert": client.cert_chain_pems[0].bytes(),
        "key": key_in_pkcs8(client, pem.BestAvailableEncryption(PASSWORD.encode())),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return SimpleNamespace(**{name: str(folder / name) for name in contents})


@pytest.fixture(scope="module")
def cluster(jvm_kafka, files):
    """Each listener's address. Only `open` has every right: miner has what `allow` gives it."""
    addresses = {name: f"127.0.0.1:{spare_port()}" for name in PROTOCOLS}
    protocols = PROTOCOLS | {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}
    plain = f'{MODULES}.plain.PlainLoginModule required user_miner="{PASSWORD}";'
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    oauth = f"{MODULES}.oauthbearer.OAuthBearerLoginModule required"
    oauth += ' unsecuredLoginStringClaim_sub="broker";'
    properties = {
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files.broker,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files.ca,
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": MECHANISMS,
        "listener.name.sasl.oauthbearer.sasl.jaas.config": oauth,
        "listener.name.sasl.oauthbearer.connections.max.reauth.ms": "60000",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.clear.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.clear.plain.sasl.jaas.config": plain,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=miner,password={PASSWORD}]" for n in (256, 512)]
    broker = jvm_kafka(properties=properties, format_options=users)
    return SimpleNamespace(open=broker.address, **{k.lower(): v for k, v in addresses.items()})


@pytest.fixture(scope="module")
def ways(cluster, files):
    account = {"sasl_username": "miner", "sasl_password": PASSWORD}
    sasl = {"broker": cluster.sasl, "tls_ca": files.ca, **account}
    mutual = {"tls_cert": files.cert, "tls_key": files.key, "tls_key_password": PASSWORD}
    return {
        "tls": {"broker": cluster.tls, "tls_ca": files.ca},
        "mutual": {"broker": cluster.mutual, "tls_ca": files.ca, **mutual},
        "plain": sasl,
        "scram-256": sasl | {"sasl_mechanism": "SCRAM-SHA-256"},
        "scram-512": sasl | {"sasl_mechanism": "SCRAM-SHA-512"},
        "token": {"broker": cluster.sasl, "tls_ca": files.ca, **tokens("short_lived")},
        "clear": {"broker": cluster.clear, "tls": "false", **account},
    }


def tokens(function):
    return {"sasl_token_provider": f"token_providers:{function}", "sasl_extension": "cluster=a"}


def allow(cluster, prefix, topics, groups=("READ",)):
    client = admin.AdminClient({"bootstrap.servers": cluster.open})
    rights = [
        admin.AclBinding(kind, prefix, "PREFIXED", "User:miner", "*", operation, "ALLOW")
        for kind, operations in {"TOPIC": topics, "GROUP": groups}.items()
        for operation in operations
    ]
    for granted in client.create_acls(rights).values():
        granted.result()


def visible_topics(settings):
    async def ask():
        async with connect(KafkaSettings(**settings)) as client:
            return await partition_counts(client)

    return asyncio.run(ask())


def as_variables(settings):
    variables = {f"EBBMINE_{name.upper()}": str(value) for name, value in settings.items()}
    paths = [str(Path(token_providers.__file__).parent), os.environ.get("PYTHONPATH")]
    return variables | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


@pytest.mark.parametrize(
    "way", ["tls", "mutual", "plain", "scram-256", "scram-512", "token", "clear"]
)
def test_each_way_of_signing_in_reaches_the_broker(cluster, ways, way, monkeypatch):
    be_strict_by_default(monkeypatch)
    topic = unique_name()
    allow(cluster, topic, ["READ"])
    create_topic(cluster.open, topic, partitions=2)
    assert visible_topics(ways[way])[topic] == 2


NO_ACCOUNT = {"sasl_username": None, "sasl_password": None}


@pytest.mark.parametrize(
    ("way", "mistake", "message"),
    [
        ("plain", {"sasl_password": "wrong-horse"}, "refused the password of 'miner'"),
        ("scram-512", {"sasl_password": "wrong-horse"}, "refused the password of 'miner'"),
        ("token", tokens("expired"), "refused the token"),
        ("token", tokens("broken"), "token_providers:broken raised RuntimeError"),
        ("token", tokens("absent"), "cannot import token_providers:absent"),
        ("plain", NO_ACCOUNT, "--sasl-username"),
        ("clear", {"sasl_mechanism": "SCRAM-SHA-256"}, "does not offer --sasl-mechanism"),
        ("clear", {"tls": None}, "--no-tls"),
        ("tls", {"sasl_username": "miner", "sasl_password": PASSWORD}, "takes no sign-in"),
        ("tls", {"tls_ca": None, "tls": True}, "not trusted.*--tls-ca"),
        ("tls", {"tls_ca": None}, "--tls"),
        ("mutual", {"tls_cert": None, "tls_key": None, "tls_key_password": None}, "--tls-cert"),
        ("mutual", {"tls_key_password": None}, "--tls-key-password"),
    ],
)
def test_a_mistake_names_the_setting_and_never_the_password(ways, way, mistake, message):
    with pytest.raises(EbbmineError, match=message) as failure:
        visible_topics(ways[way] | mistake)
    assert "horse" not in str(failure.value)


def test_a_certificate_for_another_host_is_refused():
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("other.test").configure_cert(context)

    async def greet_the_impostor(ca):
        async with await asyncio.start_server(print, "127.0.0.1", 0, ssl=context) as server:
            broker = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with connect(KafkaSettings(broker=broker, tls_ca=ca)):
                pass

    with authority.cert_pem.tempfile() as ca, pytest.raises(EbbmineError, match="not valid for"):
        asyncio.run(greet_the_impostor(ca))


def test_a_file_that_is_no_certificate_is_named():
    with pytest.raises(SettingsError, match="--tls-ca"):
        client_options(KafkaSettings(tls_ca=__file__))


@pytest.mark.parametrize("command", ["run", "reset", "watch", "dashboard", "produce -"])
def test_a_wrong_password_is_one_message_from_every_command(ways, command, tmp_path):
    wrong = {"sasl_password": "wrong-horse", "topic": "baskets", "state_dir": tmp_path}
    variables = as_variables(ways["scram-256"] | wrong)
    done = ebbmine(*command.split(), variables=variables, input="tea,milk\n")
    assert done.returncode == 1
    assert ["refused the password" in line for line in done.stderr.splitlines()] == [True]
    assert "horse" not in done.stderr


def test_the_dashboard_serves_an_account_that_may_only_read_a_views_topics(cluster, ways, tmp_path):
    name, report = new_pipeline(cluster.open, views=("day",)), itemsets_event({}, view="day")
    allow(cluster, f"{name}.day.", ["READ"], groups=[])
    allow(cluster, create_topic(cluster.open, f"{name}.batches"), ["DESCRIBE"], groups=[])
    publish(cluster.open, name, report)
    eventually(
        lambda: {f"{name}.day.itemsets", f"{name}.batches"} <= {*visible_topics(ways["plain"])}
    )
    variables = as_variables(ways["plain"] | {"name": name, "state_dir": tmp_path})
    with running("dashboard", "--port", 0, variables=variables, stderr=subprocess.PIPE) as served:
        url = served.stdout.readline().strip()

        def has_report_but_cannot_tell_a_stall():
            with urlopen(f"{url}/api/page") as answer:
                page = json.load(answer)
            return page["cards"][0]["report"] and page["stalled"] is None

        eventually(has_report_but_cannot_tell_a_stall)
        assert any(f"may not read {name}.batches" in line for line in served.stderr)
        assert (get(f"{url}/api/status")[1]["history"], get(f"{url}/api/ask")[0]) == (None, 409)


@pytest.mark.parametrize("way", ["mutual", "scram-512", "token"])
def test_every_command_works_on_topics_made_in_advance(cluster, ways, way, tmp_path):
    name = unique_name()
    allow(cluster, name, ["READ", "WRITE"])
    settings = {"name": name, "topic": create_topic(cluster.open, f"{name}.in")}
    variables = as_variables(ways[way] | settings | {"state_dir": tmp_path, "log_level": "debug"})
    run = ["run", "--window", 5, "--slide", 5, "--half-life", 5]

    refused = ebbmine(*run, variables=variables)
    assert refused.returncode == 1
    for line in refused.stderr.splitlines():
        if line.startswith("  --topic"):
            _, topic, _, partitions, *config = line.split()
            config = dict(pair.split("=") for pair in config[1::2])
            create_topic(cluster.open, topic, int(partitions), config)

    assert ebbmine("produce", "-", variables=variables, input="tea,milk\n" * 5).returncode == 0
    log = tmp_path / "log"
    with (
        log.open("w") as errors,
        running(*run, variables=variables, stderr=errors),
        running("watch", "--format", "jsonl", variables=variables, stderr=errors) as watch,
        running("dashboard", "--port", 0, variables=variables, stderr=subprocess.DEVNULL) as served,
    ):
        finals = (event for event in map(json.loads, watch.stdout) if event["final"])
        report = next(event for event in finals if event["miner"] == "window")
        assert report["itemsets"] == [{"items": ["milk", "tea"], "count": 5, "support": 1}]
        with urlopen(f"{served.stdout.readline().strip()}/api/status") as answer:
            assert json.load(answer)["has_topics"]
        if way == "token":  # The broker ends each connection when its token expires.
            time.sleep(5)
            sent = ebbmine("produce", "-", variables=variables, input="tea,jam\n" * 5)
            assert sent.returncode == 0
            report = next(event for event in finals if event["miner"] == "window")
            assert report["itemsets"][0]["items"] == ["jam", "tea"]
    assert PASSWORD not in log.read_text()
    allow(cluster, name, ["DELETE"], groups=["DELETE"])
    assert f"{name}.batches" in visible_topics(ways[way])
    assert ebbmine("reset", "--yes", variables=variables).returncode == 0
    assert eventually(lambda: f"{name}.batches" not in visible_topics(ways[way]))
