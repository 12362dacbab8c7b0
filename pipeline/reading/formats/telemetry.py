"""OpenTelemetry's JSON (OTLP), read as a flat record for each span or log record."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any, NamedTuple

import msgspec

from ..settings import RecordSettings

# A file's reader may already have taken off the outer object.
_OUTER, _INNER = {"resourceSpans", "resourceLogs"}, {"scopeSpans", "scopeLogs"}
_KEYS = _OUTER | _INNER
TELEMETRY_START = re.compile(rb'\W*"resource(Spans|Logs)"')
_NANOSECONDS = 1_000_000  # In a millisecond.

_Time = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Message(msgspec.Struct, rename="camel", gc=False):
    """Protobuf leaves out a member that has its default."""


class _Values(_Message):
    values: list["_Value"] = []


class _Members(_Message):
    values: list["_Attribute"] = []


class _Value(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    bytes_value: str | None = None
    array_value: _Values | None = None
    kvlist_value: _Members | None = None

    def plain(self) -> Any:
        if self.array_value:
            return [each.plain() for each in self.array_value.values]
        if self.kvlist_value:
            return _by_key(self.kvlist_value.values)
        scalars = self.string_value, self.int_value, self.bool_value, self.double_value
        return next((each for each in scalars if each is not None), self.bytes_value)


class _Attribute(_Message):
    key: str = ""
    value: _Value | None = None


class _Described(_Message):
    name: str | None = None
    attributes: list[_Attribute] = []


class _Status(_Message):
    code: int | str = 0
    message: str | None = None


class _SpanOrLog(_Described):
    trace_id: str | None = None
    span_id: str | None = None


class _Span(_SpanOrLog):
    parent_span_id: str | None = None
    kind: int | str = 0
    status: _Status | None = None
    start_time_unix_nano: _Time = 0
    end_time_unix_nano: _Time = 0

    def read(self) -> tuple[int, dict[str, Any], dict[str, Any]]:
        """Its time, its fields, and those that are fields only if they are named."""
        start, end = self.start_time_unix_nano, self.end_time_unix_nano
        status = self.status or _Status()
        fields = {
            "name": self.name,
            "kind": self.kind,
            "status.code": status.code,
            "status.message": status.message,
            "duration_ms": (end - start) / _NANOSECONDS if end else None,
        }
        times = {"startTimeUnixNano": start, "endTimeUnixNano": end}
        return start, fields, {"parentSpanId": self.parent_span_id, **times}


class _Log(_SpanOrLog):
    severity_text: str | None = None
    severity_number: int | str | None = None
    event_name: str | None = None
    body: _Value | None = None
    time_unix_nano: _Time = 0
    observed_time_unix_nano: _Time = 0

    def read(self) -> tuple[int, dict[str, Any], dict[str, Any]]:
        time, observed = self.time_unix_nano, self.observed_time_unix_nano
        fields = {
            "severityText": self.severity_text,
            "severityNumber": self.severity_number,
            "eventName": self.event_name,
            "body": self.body and self.body.plain(),
        }
        return time or observed, fields, {"timeUnixNano": time, "observedTimeUnixNano": observed}


class _Scope(_Message):
    scope: _Described | None = None
    spans: list[_Span] = []
    log_records: list[_Log] = []


class _Resource(_Message):
    resource: _Described | None = None
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class _Export(_Resource):
    resource_spans: list[_Resource] = []
    resource_logs: list[_Resource] = []


class Flat(NamedTuple):
    origin: int
    """The place of the object that held it."""
    record: Any
    time: int | None = None
    fault: str | None = None


def flatten(objects: list[Any], settings: RecordSettings) -> list[Flat] | None:
    """The records of all the objects, or None if none of these is telemetry."""
    if _KEYS.isdisjoint(chain.from_iterable([each for each in objects if type(each) is dict])):
        return None
    flat: list[Flat] = []
    for origin, each in enumerate(objects):
        if type(each) is not dict or _KEYS.isdisjoint(each):
            flat.append(Flat(origin, each))
            continue
        try:
            export = msgspec.convert(each, _Export, strict=False)  # Large numbers come as text.
            flat += [Flat(origin, *found) for found in _records(export, settings)]
        except (msgspec.ValidationError, RecursionError) as error:
            flat.append(Flat(origin, {}, fault=f"not OpenTelemetry's JSON: {str(error)[:200]}"))
    return flat


def _records(export: _Export, settings: RecordSettings) -> Iterator[tuple[Any, int | None]]:
    """Of two fields with one name, an attribute wins, and of two attributes the record's own."""
    named = {name.casefold() for name in settings.fields_wanted}
    for resource in (export, *export.resource_spans, *export.resource_logs):
        for scope in (*resource.scope_spans, *resource.scope_logs):
            owners = filter(None, (resource.resource, scope.scope))
            shared = {"scope.name": scope.scope.name} if scope.scope and scope.scope.name else {}
            shared |= _by_key([each for owner in owners for each in owner.attributes])
            entries: list[_Span | _Log] = [*scope.spans, *scope.log_records]
            for entry in entries:
                time, fields, others = entry.read()
                others |= {"traceId": entry.trace_id, "spanId": entry.span_id}
                for name, value in others.items():
                    if name.casefold() in named:
                        fields[name] = _readable(name, value, settings)
                yield fields | shared | _by_key(entry.attributes), time // _NANOSECONDS or None


def _readable(name: str, value: Any, settings: RecordSettings) -> Any:
    """A time that `time-field` names needs no `time-format`."""
    is_time = name.casefold() == (settings.time_field or "").casefold()
    return (
        value // _NANOSECONDS
        if is_time and type(value) is int and not settings.time_format
        else value
    )


def _by_key(attributes: list[_Attribute]) -> dict[str, Any]:
    return {each.key: each.value and each.value.plain() for each in attributes}
