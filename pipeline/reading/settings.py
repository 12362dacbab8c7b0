"""The settings that say where a record keeps its transaction."""

import io
from collections.abc import Iterable
from itertools import pairwise
from math import isfinite
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FilePath,
    PlainValidator,
    SecretStr,
    model_validator,
)

from ...models.data.names import folded
from ...models.errors import SettingsError
from ...models.question import Count, Duration, Item, Question, Zone, setting

EVERY_FIELD = "*"
DEFAULT_ITEMS_FIELD = "items"
NAMED_SEPARATORS = {"\\t": "\t", "tab": "\t", "space": " "}


def parts_of(key: str) -> list[str]:
    """The fields that an id, a time or a group is joined from."""
    return [name.strip() for name in key.split(",")]


def _with_commas(value: object) -> list[object]:
    """Names in a list are taken whole, so that one may hold a comma."""
    if isinstance(value, str | int):
        return list(str(value).split(","))
    if isinstance(value, dict) or not hasattr(value, "__iter__"):
        raise ValueError("must be a list of field names")
    return list(value)


def _bins(value: object) -> dict[str, tuple[float, ...]]:
    bins = {}
    if isinstance(value, dict):
        pairs = [(str(name), edges) for name, edges in value.items()]
    else:
        given = value if isinstance(value, list | tuple) else [value]
        pairs = [str(each).rpartition("=")[::2] for each in given]
    for name, written in pairs:
        try:
            edges = tuple(float(str(edge)) for edge in _with_commas(written))
        except ValueError:
            edges = ()
        rising = all(map(isfinite, edges)) and all(low < high for low, high in pairwise(edges))
        if not (name.strip() and edges and rising):
            raise ValueError("must be a field and its rising edges, such as latency_ms=100,500")
        bins[name.strip()] = edges
    return bins


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding such as utf-8, cp1252 or utf-16") from None
    return name


def _named_separator(text: str) -> str:
    return NAMED_SEPARATORS.get(text.lower(), text)


def _separator(text: str) -> str:
    if len(character := _named_separator(text)) != 1 or character in '"\r\n\0':
        raise ValueError("must be one character, or tab or space")
    return character


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    if "@" in url:
        raise ValueError("must hold no password: give that in schema-registry-auth")
    return url


Text = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Item, ...], BeforeValidator(_with_commas)]
Bins = Annotated[dict[str, tuple[float, ...]], PlainValidator(_bins)]


class RecordSettings(BaseModel):
    """What files, frames and messages have in common."""

    items_field: Item | None = setting(
        None, "The field that holds the items. Nested: order.lines.sku. Default in JSON: items."
    )
    item_separator: Annotated[Text, AfterValidator(_named_separator)] | None = setting(
        None, "What parts the items, where one text value in items-field holds several."
    )
    fields: Names = setting((), "Fields to mine as field=value, with commas, or '*' for all.")
    one_hot: bool = setting(
        False, "Each column is an item, and holds true or false, or a quantity."
    )
    bins: Bins = setting({}, "Cut a numeric field into ranges: latency_ms=100,500. Repeatable.")
    id_field: Item | None = setting(
        None, "Records with the same value here make one basket. Customer,Date joins two fields."
    )
    session_gap: Duration | None = setting(
        None, "A basket ends after this long without a record. Default: 30m in run, else never."
    )
    time_field: Item | None = setting(
        None, "The field that holds the event time. Date,Time joins two fields."
    )
    time_format: str | None = setting(
        None,
        "How times are written: '%d/%m/%Y %H:%M', say, or excel, epoch-us or epoch-ns. "
        "Default: ISO 8601, a date with its year first or its month named, or epoch "
        "seconds or milliseconds.",
    )
    time_zone: Zone | None = setting(None, str(Question.model_fields["time_zone"].description))
    group_by: Item | None = setting(None, "Mine each value of this field as a stream of its own.")
    weight_field: Item | None = setting(
        None, "The field that says how many transactions a record stands for."
    )
    value_field: Item | None = setting(None, str(Question.model_fields["value_field"].description))
    key_field: Item | None = setting(
        None,
        "A record replaces the earlier one with the same value here. "
        "Default on a Debezium topic: the message's key.",
    )
    keep_field: Names = setting(
        (), "Store this field without mining it, for the views to come. Repeatable."
    )
    max_basket: Count = setting(10_000, "Transactions with more items are set aside.")
    max_ahead: Duration = setting("1h", "Events further past the wall clock are set aside.")

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.one_hot and self.items_field:
            raise ValueError("give one-hot or items-field, not both")
        if self.item_separator and not self.items_path:
            raise ValueError("item-separator parts the items of items-field, so give that too")
        if self.id_field and (self.weight_field or self.key_field):
            raise ValueError("weight-field and key-field are for whole records, not with id-field")
        if self.session_gap is not None and not self.session_gap:
            raise ValueError("session-gap must be above zero")
        return self

    @property
    def shape(self) -> str:
        """What the records are, in words."""
        if self.item_fields:
            return "one-hot rows" if self.one_hot else "attributes"
        return "order lines" if self.id_field else "baskets"

    @property
    def names_items(self) -> bool:
        """Whether any setting says where the items are."""
        return bool(self.items_field or self.fields or self.one_hot or self.bins)

    @property
    def names_fields(self) -> bool:
        """Whether the input must have named fields, as a bare basket has not."""
        return self.names_items or bool(self.key_fields)

    @property
    def items_path(self) -> str | None:
        return self.items_field if self.names_items else DEFAULT_ITEMS_FIELD

    def is_items_path(self, path: str) -> bool:
        return bool(self.items_path) and folded(path) == folded(self.items_path or "")

    def is_of_lines(self, path: str) -> bool:
        """Whether it may have a value for each amount: both are in one member, or at the top."""
        member, nested, _ = folded(self.value_field or "").partition(".")
        return bool(member) and (not nested or folded(path).partition(".")[0] == member)

    @property
    def bare_is_items(self) -> bool:
        """Whether a record that is only an array stands for its items."""
        return self.is_items_path(DEFAULT_ITEMS_FIELD)

    @property
    def needs_array(self) -> bool:
        """Whether a lone value in place of the items is a mistake, rather than an order's line."""
        return not (self.items_field or self.id_field or self.item_separator)

    @property
    def key_fields(self) -> list[str]:
        """The fields that give no items, but a record's id, time, group, weight, amount or key."""
        numbers = self.weight_field, self.value_field
        keys = filter(
            None, (self.id_field, self.time_field, self.group_by, *numbers, self.key_field)
        )
        return [name for key in keys for name in parts_of(key)]

    def is_key_field(self, path: str) -> bool:
        return folded(path) in map(folded, self.key_fields)

    @property
    def item_fields(self) -> list[str]:
        """The fields whose values become `field=value`, or with one-hot are items themselves."""
        return [*(self.fields or [EVERY_FIELD] * self.one_hot), *self.bins]

    @property
    def fields_wanted(self) -> list[str]:
        """All that are read, if only to be kept."""
        return [*self.fields_read, *self.keep_field]

    def keeps(self, path: str) -> bool:
        return folded(path) in map(folded, self.keep_field)

    @property
    def fields_read(self) -> list[str]:
        """Those that the input must have, as it need not have a kept field."""
        return [*filter(None, [self.items_path]), *self.item_fields, *self.key_fields]


class FileSettings(BaseModel):
    encoding: Annotated[str, AfterValidator(_text_encoding)] = setting(
        "utf-8-sig", "The file's text encoding, such as cp1252 or utf-16."
    )
    separator: Annotated[str, AfterValidator(_separator)] | None = setting(
        None, "What parts the cells: a character, tab or space. Default: seen from the file."
    )
    decimal_mark: Literal[".", ","] | None = setting(
        None, "That of a table's numbers, where 1,400 or 1.400 could be read in two ways."
    )
    header: bool | None = setting(
        None,
        "Whether the file has a header. Without one, every line is a basket, or a table's columns "
        "are 1, 2, 3 and so on.",
    )
    skip_lines: Annotated[int, Field(ge=0)] = setting(
        0, "Leave out this many lines at the top, such as a title above baskets."
    )
    skip_columns: Annotated[int, Field(ge=0)] | None = setting(
        None, "Leave out this many cells at the start of each row, such as an id."
    )
    skip_repeated_header: bool = setting(False, "Leave out the rows that equal a table's header.")
    records_field: Item | None = setting(
        None, "The array of records in a JSON object that has other keys too. Nested: data.orders."
    )
    sheet: str | None = setting(None, "The sheet of a workbook that has several.")
    sort: bool | None = setting(
        None, "Read all of the file, and put it in time order. Default: if it is far from that."
    )


FILE_OPTIONS = frozenset(FileSettings.model_fields) - {"sort"}
NOT_FOR_COLUMNS = FILE_OPTIONS - {"header", "skip_columns", "decimal_mark"}
"""Those that cannot apply to Parquet or to a data frame."""


class RegistrySettings(BaseModel):
    schema_registry: Annotated[str, AfterValidator(_web_address)] | None = setting(
        None, "URL of the Schema Registry, for Avro, Protobuf and JSON Schema messages."
    )
    schema_registry_auth: SecretStr | None = setting(
        None, "Its USER:PASSWORD. Prefer EBBMINE_SCHEMA_REGISTRY_AUTH: other users can see flags."
    )
    schema_registry_ca: FilePath | None = setting(
        None, "PEM file of the authority that signed it. Default: the usual ones."
    )


class ReadingSettings(RegistrySettings, FileSettings, RecordSettings):
    """Everything that a reader needs."""

    def but(self, **changes: Any) -> Self:
        """A copy with these changes, which are not checked."""
        return self.model_copy(update=changes)

    def changed(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of these settings that differ from their defaults."""
        values, fields = vars(self), type(self).model_fields
        return {name: values[name] for name in names if values[name] != fields[name].default}

    def refuse(self, names: Iterable[str], what: str) -> None:
        """A setting that cannot apply is an error, since its user expects something of it."""
        if (given := self.model_fields_set.intersection(names)) and (unfit := self.changed(given)):
            raise SettingsError(f"{min(unfit).replace('_', '-')} does not apply to {what}")
