"""Records that replace one another: the hashes of their keys and of their contents."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.data.amounts import is_amount
from ...models.data.quantities import NO_TIME
from ...models.data.ragged import offsets_of
from ...models.data.transactions import DELETED, NO_KEY, Transactions, item_text
from .settings import RecordSettings, parts_of

_MULTIPLIERS = 0x2545F4914F6CDD1D, 0x1B03738712FAD5C9  # For times and for weights.


def hashes(texts: Sequence[str]) -> Int64s:
    """The empty text gives `NO_KEY`."""
    digests = [text and xxh3_64_intdigest(text.encode(errors="surrogatepass")) for text in texts]
    return np.array([each or NO_KEY for each in digests], np.uint64).view(np.int64)


def with_keys(rows: Transactions, keys: Int64s, deleted: Bools) -> Transactions:
    """The rows with these keys, and a hash of each one's content as its version.

    The order of the items changes no hash. A delete has no time.
    """
    terms = hashes(rows.names)[rows.items]
    if any(ends := list(map(is_amount, rows.names))):  # It matters which line has which amount.
        lines = offsets_of(np.array(ends)[rows.items])
        terms *= 2 * (lines[:-1] - lines[rows.offsets[:-1]].repeat(np.diff(rows.offsets))) + 1
    sums = np.append(0, np.cumsum(terms))
    versions = np.diff(sums[rows.offsets])
    if rows.groups is not None:
        versions += 3 * hashes(rows.group_names)[rows.groups]
    for column, factor in zip((rows.times, rows.weights), _MULTIPLIERS, strict=True):
        versions += 0 if column is None else column * factor
    times = None if rows.times is None else np.where(deleted, NO_TIME, rows.times)
    versions = np.where(deleted, DELETED, versions * 2 + 1)
    return replace(rows, times=times, keys=keys, versions=versions)


def deletes(keys: Int64s, settings: RecordSettings) -> Transactions:
    """Rows that only remove these keys."""
    size, none = len(keys), np.zeros(len(keys), np.int32)
    rows = Transactions([], np.zeros(size + 1, np.int64), none[:0], np.full(size, NO_TIME))
    rows = replace(rows, groups=none, group_names=[""]) if settings.group_by else rows
    return with_keys(rows, keys, np.ones(size, np.bool_))


def key_of_message(
    key: bytes | None, settings: RecordSettings, decode: Callable[[bytes], Any]
) -> str:
    """A message's key as the text that `key-field` gives, or nothing if it lacks those fields."""
    value: Any = key
    with suppress(ValueError, RecursionError):
        value = key and decode(key)
    if type(value) is dict and "payload" in value:
        value = value["payload"]
    if type(value) is not dict:
        return repr(value) if type(value) is list else item_text(value)
    names = [name.rpartition(".")[2] for name in parts_of(settings.key_field or "")]
    parts = [value.get(name) for name in names] if settings.key_field else list(value.values())
    texts = [repr(each) if type(each) in (dict, list) else item_text(each) for each in parts]
    return ", ".join(texts) if all(texts) else ""


def are_latest(keys: Int64s, versions: Int64s) -> Bools:
    """The rows that no later one replaces, without the deletes. A repeat replaces nothing."""
    order = np.argsort(keys, kind="stable")
    repeats = (np.diff(keys[order]) == 0) & (np.diff(versions[order]) == 0)
    newest_first = np.delete(order, np.flatnonzero(repeats) + 1)[::-1]
    last: Bools = keys == NO_KEY
    last[newest_first[np.unique(keys[newest_first], return_index=True)[1]]] = True
    last &= versions != DELETED
    return last


def creation_times(rows: Transactions) -> Int64s:
    """The times of the rows that replace no earlier one, in their order."""
    assert rows.times is not None
    if rows.keys is None:
        return rows.times
    first = rows.keys == NO_KEY
    first[np.unique(rows.keys, return_index=True)[1]] = True
    times: Int64s = rows.times[first & (rows.versions != DELETED)]
    return times
