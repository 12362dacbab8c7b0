"""From records to transactions: the one logic that files, frames and messages share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...models.data.amounts import amount_item
from ...models.data.conditions import kept_item
from ...models.data.names import folded
from ...models.data.numbers import as_number
from ...models.data.ragged import offsets_of
from ...models.data.transactions import (
    NO_KEY,
    Transactions,
    encode,
    item_text,
    item_texts,
)
from . import times
from .amounts import LARGEST_AMOUNT, LineLayout
from .records import (
    DELETE,
    HEAVIEST,
    LONGEST_ITEM,
    TOMBSTONE,
    UPDATE,
    Column,
    Records,
    concatenated,
    is_within,
)
from .settings import EVERY_FIELD, RecordSettings, parts_of
from .values import NO_VALUE, binned_items, one_hot_items, split_cells
from .versions import hashes, with_keys


def extract(records: Records, settings: RecordSettings) -> tuple[Transactions, dict[int, str]]:
    """A transaction for every record, and by row, the field that a record lacks, such as its id.

    Those with a value that cannot be read are added to `records.faults`.
    """
    return _Extraction(records, settings).run()


class _Extraction:
    def __init__(self, records: Records, settings: RecordSettings) -> None:
        self.records, self.settings = records, settings
        self.lacking: dict[int, str] = {}

    def run(self) -> tuple[Transactions, dict[int, str]]:
        settings = self.settings
        paths = [settings.items_path] if settings.items_path else []
        by_path = [(path, self._basket_items(path)) for path in paths]
        by_path += [
            (path, self._field_items(path, it)) for path, it in self._item_columns().items()
        ]
        columns = [self._as_items(column) for _, column in by_path]
        kept = list(map(self._kept, settings.keep_field))
        names, codes, rows = concatenated([*columns, *kept])
        if not (self.records.tabular or EVERY_FIELD in settings.item_fields):
            self._require_any([*paths, *settings.item_fields])
        sizes = np.bincount(rows, minlength=self.records.count)
        transactions = Transactions(
            names,
            offsets_of(sizes),
            codes[np.argsort(rows, kind="stable")] if (rows[1:] < rows[:-1]).any() else codes,
            self._times(settings.time_field) if settings.time_field else self._own_times(),
            *self._key(settings.group_by),
            *self._key(settings.id_field),
        )
        if settings.id_field and not settings.item_fields:
            self._require_item(columns[0])
        if settings.value_field:
            transactions = self._in_lines(transactions, settings.value_field, by_path, kept)
        if settings.weight_field:
            transactions = replace(transactions, weights=self._weights(settings.weight_field))
        if settings.key_field or self.records.operations:
            transactions = self._keyed(transactions)
        return transactions, self.lacking

    def _in_lines(
        self, rows: Transactions, name: str, items: list[tuple[str, Column]], kept: list[Column]
    ) -> Transactions:
        """The rows with each line's items followed by its amount, from the field `name`."""
        layout, settings = LineLayout(self._amounts(name), self.records.count), self.settings
        for path, column in items:
            if settings.is_items_path(path) and settings.is_of_lines(path):
                reason = f"{name} must have one amount, or one for each of {path}"
                self.records.fault(np.flatnonzero(layout.misfits(column)), reason)
        spread = [
            self._as_items(layout.spread(it, settings.is_of_lines(path))) for path, it in items
        ]
        return layout.arrange(rows, spread, kept)

    def _amounts(self, name: str) -> Column:
        """At least one for each record. What is missing is zero."""
        column = self._column(name)
        bare = np.flatnonzero(np.bincount(column.rows, minlength=self.records.count) == 0)
        column = concatenated([column, Column([None], np.zeros(len(bare), np.int32), bare)])
        texts = item_texts(column.values)
        numbers = [0 if text.lower() in NO_VALUE else as_number(text) for text in texts]
        bad = [not abs(number) < LARGEST_AMOUNT for number in numbers]
        self._refuse(column, bad, f"{name} is an amount, so it must be a number such as 12.50")
        return column._replace(values=list(map(amount_item, np.where(bad, 0, numbers).tolist())))

    def _weights(self, name: str) -> Int64s:
        column = self._single(name)
        texts, codes = item_texts(column.values), column.codes
        numbers = np.array(list(map(as_number, texts)), np.float64)
        whole = (numbers >= 0) & (numbers <= HEAVIEST) & (np.floor(numbers) == numbers)
        missing = np.array([not text for text in texts], np.bool_)
        reason = f"{name} is a weight, so it must be a whole number from 0 to {HEAVIEST:,}"
        self._refuse(column, ~whole & ~missing, reason)
        self._lack(missing[codes], f"no {name}")
        weights: Int64s = np.where(whole, numbers, 0).astype(np.int64)[codes]
        return weights

    def _keyed(self, transactions: Transactions) -> Transactions:
        """The rows with their keys and versions. A delete needs no field but its key."""
        records, settings = self.records, self.settings
        deleted, keys = np.zeros(records.count, np.bool_), np.zeros(records.count, np.int64)
        tombstones = [row for row, each in records.operations.items() if each == TOMBSTONE]
        deleted[[row for row, each in records.operations.items() if each == DELETE]] = True
        deleted[tombstones] = True
        if settings.id_field:
            self._lack(deleted, "a delete, which cannot change a basket of id-field")
            return transactions
        codes, names = self._key(settings.key_field)
        keys = keys if codes is None else hashes(names)[codes]
        unkeyed = [row for row in records.operations if not keys[row]]
        if records.message_key:
            keys[unkeyed] = hashes(list(map(records.message_key, unkeyed)))
        for row in np.flatnonzero(deleted & (keys != NO_KEY)).tolist() + tombstones:
            self.lacking.pop(row, None)
            records.faults.pop(row, None)
        for row in unkeyed:
            if not keys[row] and records.operations[row] in (UPDATE, DELETE):
                records.faults[row] = "it changes an earlier row, but has no key: give --key-field"
        return with_keys(transactions, keys, deleted)

    def _column(self, name: str) -> Column:
        """A field by its exact name in the records that have that, else in any letter case."""
        columns = self.records.columns
        others = [columns[key] for key in columns if key != name and folded(key) == folded(name)]
        if name in columns:
            others = [_where(each, ~np.isin(each.rows, columns[name].rows)) for each in others]
            others.insert(0, columns[name])
        return concatenated(others)

    def _basket_items(self, name: str) -> Column:
        values, codes, rows = self._column(name)
        names = item_texts(values)
        if not (separator := self.settings.item_separator):
            return Column(names, codes, rows)
        cells = split_cells(names, separator).take(codes.astype(np.int64))
        return Column(cells.names, cells.items, np.repeat(rows, np.diff(cells.offsets)))

    def _item_columns(self) -> dict[str, Column]:
        """A named field keeps the spelling of the settings, and any other that of the record."""
        settings = self.settings
        named = {folded(n): n for n in reversed(settings.item_fields) if n != EVERY_FIELD}
        columns = {name: self._column(name) for name in named.values()}
        taken = [*settings.key_fields, *filter(None, [settings.items_path])]
        for path, column in self.records.columns.items():
            if (
                folded(path) not in named
                and any(is_within(path, name) for name in settings.item_fields)
                and not any(is_within(path, name) for name in taken)
            ):
                columns[path] = column
        return columns

    def _field_items(self, name: str, column: Column) -> Column:
        name, texts = item_text(name), item_texts(column.values)
        bins = [edges for key, edges in self.settings.bins.items() if folded(key) == folded(name)]
        if bins:
            items = binned_items(texts, name, bins[0])
            reason = f"{name} has bins, so it must be a number such as 1234.5"
        elif self.settings.one_hot:
            items = one_hot_items(texts, name)
            if self.settings.keeps(name):  # A column of labels may be there only for a condition.
                items = [item or "" for item in items]
            reason = (
                f"with one-hot, {name} must be true, false or a quantity. If it is no item, give "
                "it as --id-field, or list the items in --fields"
            )
        else:
            return column._replace(values=[text and f"{name}={text}" for text in texts])
        self._refuse(column, [item is None for item in items], reason)
        return column._replace(values=[item or "" for item in items])

    def _kept(self, name: str) -> Column:
        """No value is a fault, since the questions that do not read it still want the record."""
        column = (self._basket_items if self.settings.is_items_path(name) else self._column)(name)
        items = [
            text and kept_item(name, text[:LONGEST_ITEM]) for text in item_texts(column.values)
        ]
        return _filled(column._replace(values=items))

    def _as_items(self, column: Column) -> Column:
        return _filled(self._within_limit(column, "an item"))

    def _within_limit(self, column: Column, what: str) -> Column:
        if max(map(len, column.values), default=0) <= LONGEST_ITEM:
            return column
        long = [len(text) > LONGEST_ITEM for text in column.values]
        self._refuse(column, long, f"{what} may have at most {LONGEST_ITEM:,} characters")
        return column._replace(values=[text[:LONGEST_ITEM] for text in column.values])

    def _require_item(self, items: Column) -> None:
        """An order's line needs its item, but an array of items may be empty."""
        lacking = np.ones(self.records.count, np.bool_)
        for rows in (items.rows, *self.records.with_arrays):
            lacking[rows] = False
        self._lack(lacking, f"no {self.settings.items_path}")

    def _require_any(self, names: list[str]) -> None:
        """A field counts as there if an array on the way to it is empty, or a value is null."""
        found = np.zeros(self.records.count, np.bool_)
        for path, column in self.records.columns.items():
            if any(is_within(path, name) for name in names):
                found[column.rows] = True
            elif any(is_within(name, path) for name in names):
                nulls = np.array([not item_text(value) for value in column.values], np.bool_)
                found[column.rows[nulls[column.codes]]] = True
        self._lack(~found, f"no field {' or '.join(names)}")

    def _single(self, name: str) -> Column:
        """A field's values, and one code for each record. The last value is a null."""
        values, codes, rows = self._column(name)
        single = np.full(self.records.count, len(values), np.int32)
        single[rows] = codes
        self.records.fault(rows[single[rows] != codes], f"{name} has more than one value")
        return Column([*values, None], single, np.arange(len(single)))

    def _compound(self, key: str, joint: str) -> Column:
        """As `_single`, for fields such as `Date,Time`. The value is empty if any part is."""
        (values, codes, rows), *later = map(self._single, parts_of(key))
        for more, more_codes, _ in later:
            pairs, codes = encode(list(zip(codes.tolist(), more_codes.tolist(), strict=True)))
            left, right = item_texts(values), item_texts(more)
            values = [left[a] and right[b] and f"{left[a]}{joint}{right[b]}" for a, b in pairs]
            values.append(None)
        return Column(values, codes, rows)

    def _key(self, name: str | None) -> tuple[Int32s | None, Sequence[str]]:
        """A code for each record, and the names of the codes."""
        if not name:
            return None, ()
        values, codes, rows = self._compound(name, ", ")
        column = Column([*item_texts(values[:-1]), ""], codes, rows)
        names, places = encode(self._within_limit(column, name).values)
        codes = places[codes]
        self._lack(codes == places[-1], f"no {name}")
        return codes, names

    def _own_times(self) -> Int64s | None:
        """Those of telemetry. On a topic, a record without one will get its message's."""
        if self.records.times is not None and not self.records.message_key:
            self._lack(self.records.times == times.MISSING, "no time")
        return self.records.times

    def _times(self, name: str) -> Int64s:
        time_format = self.settings.time_format
        values, codes, _ = column = self._compound(name, " ")
        read = times.read_times(values[:-1], time_format, self.settings.time_zone)
        read = np.append(read, times.MISSING)
        if (unreadable := read == times.UNREADABLE).any():
            advice = times.advice(list(compress(values, unreadable)), time_format)
            self._refuse(column, unreadable, f"cannot read the time in {name}: {advice}")
        self._lack(read[codes] == times.MISSING, f"no {name}")
        return read[codes]

    def _refuse(self, column: Column, bad: Sequence[bool] | Bools, reason: str) -> None:
        """Note a fault in each record that has one of the bad values."""
        if any(bad):
            values, codes, rows = _where(column, np.asarray(bad)[column.codes])
            for code, row in zip(codes.tolist(), rows.tolist(), strict=True):
                self.records.faults.setdefault(row, f"{item_text(values[code])[:60]!r}: {reason}")

    def _lack(self, rows: Bools, reason: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.lacking.setdefault(row, reason)


def _filled(column: Column) -> Column:
    """Without the values that are no item."""
    if "" not in column.values:
        return column
    return _where(column, np.array(list(map(bool, column.values)))[column.codes])


def _where(column: Column, chosen: Bools) -> Column:
    return Column(column.values, column.codes[chosen], column.rows[chosen])
