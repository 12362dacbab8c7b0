"""Confluent's own client and serializers, against a stand-in for the registry's REST API."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlparse

import pytest
from certificates import be_strict_by_default, plain_authority
from kafka_plugin import create_topic, unique_name
from live_pipeline import LivePipeline

from ebbmine.models.errors import RegistryUnavailableError
from ebbmine.pipeline.reading.messages.reader import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings

pytest.importorskip("confluent_kafka")
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.timestamp_pb2 import DESCRIPTOR as TIMESTAMP_FILE

from ebbmine.pipeline.reading.messages import registry as decoding

AUTH = "ann:secret"
NOON = 1709294400000
LINES = [{"sku": "tea"}, {"sku": "jam"}]
CONTEXT = SerializationContext("orders", "value")


class Registry(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(urlparse(self.path).path.split("/")[2])
        self.server.schemas.append({**schema, "subject": subject, "version": 1})
        self.server.schemas[-1]["id"] = len(self.server.schemas)
        self.answer(200, self.server.schemas[-1])

    def do_GET(self):
        _, _, subject, *rest = map(unquote, urlparse(self.path).path.split("/"))
        key, wanted = ("id", int(rest[0])) if subject == "ids" else ("subject", subject)
        found = [each for each in self.server.schemas if each[key] == wanted]
        serialized = "format=serialized" in urlparse(self.path).query
        protobuf = found and found[0].get("schemaType") == "PROTOBUF"
        self.server.requests += 1
        if self.headers["Authorization"] != f"Basic {base64.b64encode(AUTH.encode()).decode()}":
            self.answer(401, {"error_code": 401, "message": "Unauthorized"})
        elif self.server.failure:
            self.answer(*self.server.failure)
        elif self.server.requests > self.server.allowed:
            self.answer(429, {"error_code": 42901, "message": "Too many requests"})
        elif key == "id" and wanted >= 2**31:
            self.answer(404, {"error_code": 404, "message": "HTTP 404 Not Found"})
        elif found and serialized and not protobuf:  # As Confluent's ParsedSchema does.
            self.answer(500, {"error_code": 500, "message": "Format not supported: serialized"})
        elif protobuf and not (serialized and self.server.serializes):
            self.answer(200, found[0] | {"schema": 'syntax = "proto3";'})
        elif found:
            self.answer(200, found[0])
        else:
            self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def answer(self, status, body):
        if status:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.schemas, server.failure = [], None
        server.requests, server.allowed, server.serializes = 0, float("inf"), True
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.client = SchemaRegistryClient({"url": server.url, "basic.auth.user.info": AUTH})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def avro(client):
    line = {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "string"}]}
    fields = [
        {"name": "order_lines", "type": {"type": "array", "items": line}},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ]
    schema = json.dumps({"type": "record", "name": "Order", "fields": fields})
    return AvroSerializer(client, schema)({"order_lines": LINES, "at": NOON}, CONTEXT)


def json_schema(client):
    schema = json.dumps({"title": "Order", "type": "object"})
    return JSONSerializer(schema, client)({"order_lines": LINES, "at": NOON}, CONTEXT)


def protobuf(client):
    """The message is not its file's first, and uses a referenced file and a standard one."""
    sku = {"name": "sku", "number": 1, "type": "TYPE_STRING"}
    fields = [
        {"name": "order_lines", "number": 1, "type_name": ".Line", "label": "LABEL_REPEATED"},
        {"name": "at", "number": 2, "type_name": ".google.protobuf.Timestamp"},
    ]
    files = [
        {"name": "line.proto", "message_type": [{"name": "Line", "field": [sku]}]},
        {
            "name": "order.proto",
            "dependency": ["line.proto", TIMESTAMP_FILE.name],
            "message_type": [{"name": "Other"}, {"name": "Order", "field": fields}],
        },
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(TIMESTAMP_FILE.serialized_pb)
    for file in files:
        pool.Add(json_format.ParseDict(file, descriptor_pb2.FileDescriptorProto(syntax="proto3")))
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("Order"))
    message = order(order_lines=LINES, at={"seconds": NOON // 1000})
    return ProtobufSerializer(order, client)(message, CONTEXT)


def reader_of(registry, auth=AUTH, **more):
    settings = ReadingSettings(
        schema_registry=registry.url,
        schema_registry_auth=auth,
        items_field="order_lines.sku",
        time_field="at",
        **more,
    )
    reader = MessageReader(settings)
    return lambda *payloads: reader.read(
        [SimpleNamespace(value=each, timestamp=0, headers=()) for each in payloads], NOON
    )


@pytest.mark.parametrize("serialize", [avro, protobuf, json_schema])
def test_each_format_is_read_and_only_bad_messages_are_rejected(registry, serialize):
    good = serialize(registry.client)
    unknown_schema = b"\0\0\0\1\0" + good[5:]
    plain = json.dumps({"order_lines": LINES, "at": NOON}).encode()
    transactions, kept, rejected = reader_of(registry)(good, good[:-3], unknown_schema, plain)
    assert kept.tolist() == [0, 3]
    assert transactions.basket(0) == transactions.basket(1) == {"tea", "jam"}
    assert transactions.times.tolist() == [NOON, NOON]
    assert "schema 256: Schema not found" in dict(rejected)[2]


@pytest.mark.parametrize(
    "failure", [(None, b""), (503, b"busy"), (404, b"no such page"), (200, b"<html>")]
)
def test_a_registry_that_is_down_rejects_nothing(registry, failure):
    read, payload = reader_of(registry), avro(registry.client)
    registry.failure = failure
    with pytest.raises(RegistryUnavailableError):
        read(payload)
    registry.failure = None
    assert read(payload).kept.tolist() == [0]


def test_unknown_ids_cost_a_request_each_and_get_past_a_rate_limit(registry, monkeypatch):
    monkeypatch.setattr(decoding, "UNKNOWN_FOR_SECONDS", 0)
    read, good = reader_of(registry), avro(registry.client)
    ids = [*range(2, 11), 2**31] * 50
    fetch = [*(b"\0" + each.to_bytes(4) + good[5:] for each in ids), good]
    for registry.allowed in (4, 9):
        with pytest.raises(RegistryUnavailableError, match="429"):
            read(*fetch)
    registry.allowed = 12
    assert read(*fetch).kept.tolist() == [500]

    registry.allowed = 13
    registry.schemas.append(registry.schemas[0] | {"id": 2})
    assert read(fetch[0]).kept.tolist() == [0]


def test_a_registry_that_gives_protobuf_only_as_text_is_named(registry):
    registry.serializes = False
    ((_, reason),) = reader_of(registry)(protobuf(registry.client)).rejected
    assert "format=serialized" in reason


@pytest.mark.parametrize("host", ["127.0.0.1", "other.test"])
def test_an_authority_without_key_usage_is_trusted_for_the_right_host(registry, monkeypatch, host):
    be_strict_by_default(monkeypatch)
    payload, authority = avro(registry.client), plain_authority()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    registry.socket = context.wrap_socket(registry.socket, server_side=True)
    registry.url = registry.url.replace("http", "https")
    with authority.cert_pem.tempfile() as ca:
        read = reader_of(registry, schema_registry_ca=ca)
    if host == "other.test":
        with pytest.raises(RegistryUnavailableError, match="not valid for"):
            read(payload)
    else:
        assert read(payload).kept.tolist() == [0]


def test_a_wrong_password_is_named_but_not_shown(registry):
    with pytest.raises(RegistryUnavailableError, match="schema-registry-auth") as error:
        reader_of(registry, "ann:hunter2")(avro(registry.client))
    assert "hunter2" not in str(error.value)


def test_a_pipeline_reads_every_format_and_codec_and_waits_for_the_registry(
    kafka, registry, tmp_path, monkeypatch
):
    payloads = [serialize(registry.client) for serialize in (avro, protobuf, json_schema)]
    payloads.append(json.dumps({"order_lines": LINES}).encode())
    topics = [create_topic(kafka, unique_name()) for _ in range(2)]
    for number, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        producer = Producer(
            {"bootstrap.servers": kafka, "compression.type": codec, "linger.ms": 99}
        )
        for payload in payloads * 10:
            producer.produce(topics[number % 2], payload)
        assert producer.flush(30) == 0
        del producer  # Or it outlives the broker, and complains.

    registry.failure = (503, b"busy")
    reading = {"items_field": "order_lines.sku", "schema_registry": registry.url}
    with LivePipeline(
        kafka, tmp_path, topic=",".join(topics), window=200, slide=200, **reading
    ) as pipeline:
        monkeypatch.setenv("EBBMINE_SCHEMA_REGISTRY_AUTH", AUTH)
        workers = [pipeline.start(role) for role in ("ingest", "window")]
        pipeline.until(lambda: "HTTP 503" in workers[0].log, *workers)
        registry.failure = None
        (report,) = pipeline.until(
            lambda: [event for event in pipeline.events("window") if event["final"]], *workers
        )
        assert report["itemsets"] == [{"items": ["jam", "tea"], "count": 200, "support": 1}]
        assert not pipeline.read(pipeline.topics.dead_letter)
