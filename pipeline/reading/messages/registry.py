"""Avro, Protobuf and JSON Schema messages, in the framing of Confluent's Schema Registry."""

import base64
import binascii
import io
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from http import HTTPStatus
from importlib import import_module
from typing import Any

from ....models.errors import RegistryUnavailableError, SettingsError
from ..formats.nested import decode_json
from ..settings import RegistrySettings

try:
    import httpx
    from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.common.serde import SchemaId
    from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
except ImportError:
    raise SettingsError("--schema-registry needs an extra: install ebbmine[registry]") from None

MAGIC_BYTE, FRAME_SIZE = b"\0", 5
SCHEMA_NOT_FOUND = 40403
TIMEOUT_SECONDS = 5
LARGEST_ID = 2**31 - 1
UNKNOWN_FOR_SECONDS = 2

Decoder = Callable[[bytes], Any]


class RegistryDecoder:
    """Decodes each message with the schema that wrote it. One with no frame is plain JSON."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._url = settings.schema_registry
        options = {"url": self._url, "timeout": TIMEOUT_SECONDS, "max.retries": 0}
        if settings.schema_registry_auth:
            options["basic.auth.user.info"] = settings.schema_registry_auth.get_secret_value()
        if settings.schema_registry_ca:
            options["ssl.ca.location"] = str(settings.schema_registry_ca)
        try:
            # A client caches a schema by its id alone, so each format needs its own.
            self._client, self._protobuf_client = _client(options), _client(options)
        except (ValueError, OSError) as error:
            raise SettingsError(f"--schema-registry: {error}") from None
        self._decoder = lru_cache(maxsize=1000)(self._new_decoder)
        self._unknown: dict[int, str] = {}
        self._forgotten_at = time.monotonic()

    def end_fetch(self) -> None:
        """Unknown ids are forgotten only here, so each retry of a fetch gets further."""
        if (now := time.monotonic()) - self._forgotten_at >= UNKNOWN_FOR_SECONDS:
            self._unknown, self._forgotten_at = {}, now

    def decode(self, payload: bytes) -> Any:
        """Raises ValueError for a bad message, and RegistryUnavailableError for an outage."""
        if payload[:1] != MAGIC_BYTE or len(payload) < FRAME_SIZE:
            return decode_json(payload)
        schema_id = int.from_bytes(payload[1:FRAME_SIZE])
        try:
            with self._as_outage():
                return self._decoder(schema_id)(payload)
        except RegistryUnavailableError:
            raise
        except Exception as error:  # Each format's library has errors of its own for bad bytes.
            reason = str(error) or type(error).__name__
            raise ValueError(f"cannot be read with schema {schema_id}: {reason}") from error

    @contextmanager
    def _as_outage(self) -> Iterator[None]:
        """Any error of the registry is an outage, but its answer that there is no such schema."""
        try:
            yield
        except SchemaRegistryError as error:
            if error.error_code == SCHEMA_NOT_FOUND:
                raise
            refused = error.http_status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            advice = ": check --schema-registry-auth" if refused else ""
            raise self._unavailable(f"HTTP {error.http_status_code}{advice}") from None
        except httpx.HTTPError as error:
            raise self._unavailable(str(error) or type(error).__name__) from None

    def _unavailable(self, reason: str) -> RegistryUnavailableError:
        return RegistryUnavailableError(f"the Schema Registry at {self._url} fails: {reason}")

    def _new_decoder(self, schema_id: int) -> Decoder:
        if schema_id > LARGEST_ID:  # A registry would answer as it does for a wrong address.
            raise ValueError("no schema has so large an id")
        if reason := self._unknown.get(schema_id):
            raise ValueError(reason)
        try:
            schema = self._client.get_schema(schema_id)
            if schema.schema_type == "PROTOBUF":  # For the others, many releases answer 500.
                schema = self._protobuf_client.get_schema(schema_id, fmt="serialized")
        except SchemaRegistryError as error:
            if error.error_code == SCHEMA_NOT_FOUND:
                self._unknown[schema_id] = str(error)
            raise
        except (ValueError, TypeError, AttributeError):
            raise self._unavailable("its answer is not a schema") from None
        if schema.schema_type == "JSON":
            return lambda payload: decode_json(payload[FRAME_SIZE:])
        if schema.schema_type == "PROTOBUF":
            return self._protobuf_decoder(schema)
        avro: Decoder = AvroDeserializer(self._client)
        return avro

    def _protobuf_decoder(self, schema: Any) -> Decoder:
        """Confluent's own needs a generated class; this makes the class from the schema."""
        pool = descriptor_pool.DescriptorPool()
        file = self._add_protobuf(pool, "message.proto", schema)

        @lru_cache(maxsize=100)
        def message_class(*indexes: int) -> Any:
            descriptor = list(file.message_types_by_name.values())[indexes[0]]
            for index in indexes[1:]:
                descriptor = descriptor.nested_types[index]
            return message_factory.GetMessageClass(descriptor)

        def decode(payload: bytes) -> Any:
            frame = SchemaId("PROTOBUF")
            body = frame.from_bytes(io.BytesIO(payload)).read()
            return json_format.MessageToDict(
                message_class(*frame.message_indexes).FromString(body),
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
                descriptor_pool=pool,
            )

        return decode

    def _add_protobuf(self, pool: Any, name: str, schema: Any) -> Any:
        """Add a file after those that it imports. The registry does not hold the standard ones."""
        references = {each.name: each for each in schema.references or ()} if schema else {}
        source = _serialized(schema) if schema else _standard_file(name)
        file = descriptor_pb2.FileDescriptorProto.FromString(source)
        file.name = name
        for imported in file.dependency:
            found = None
            if each := references.get(imported):
                found = self._protobuf_client.get_version(
                    each.subject, each.version, True, "serialized"
                )
            self._add_protobuf(pool, imported, found and found.schema)
        return pool.AddSerializedFile(file.SerializeToString())


def _client(options: dict[str, Any]) -> Any:
    """As with Kafka, certificates are checked, but not for every extension that RFC 5280 asks."""
    client = SchemaRegistryClient(options)
    client._rest_client.verify.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return client


def _serialized(schema: Any) -> bytes:
    try:
        return base64.b64decode(schema.schema_str, validate=True)
    except binascii.Error:
        raise ValueError("the registry does not give Protobuf with format=serialized") from None


def _standard_file(name: str) -> bytes:
    module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
    if module.startswith("confluent."):
        module = f"confluent_kafka.schema_registry.{module.replace('.type.', '.types.')}"
    elif not module.startswith(("google.protobuf.", "google.type.")):
        raise ValueError(f"the schema imports {name}, which the registry does not have")
    return bytes(import_module(module).DESCRIPTOR.serialized_pb)
