"""A table's numbers, where `1,400` and `1.400` may each be read in two ways."""

import math
from collections.abc import Sequence
from typing import Any

from ...models.data.conditions import Condition
from ...models.data.names import folded
from ...models.data.numbers import as_number, is_address, number_in, readings, with_point
from ...models.errors import InputError
from .records import Column, Records
from .settings import ReadingSettings


def settle_numbers(
    table: Records, settings: ReadingSettings, conditions: Sequence[Condition], is_first: bool
) -> None:
    """Respell them by `decimal-mark`, and refuse those that are needed and may be misread.

    A condition passes over a value that is no number, so it would else miss these unnoticed.
    """
    compared = {folded(each.field or "") for each in conditions if each.orders_numbers}
    amounts = filter(None, [settings.value_field, settings.weight_field])
    needed = compared.union(map(folded, [*amounts, *settings.bins]))
    names = set(map(folded, [*settings.key_fields, settings.items_path or ""])) - needed
    for path, column in table.columns.items():
        if (mark := settings.decimal_mark) and folded(path) not in names:
            _refuse_misread(path, mark, conditions)
            plain = [_respelled(it, mark, folded(path) in needed) for it in column.values]
            table.columns[path] = column = column._replace(values=plain)
        if folded(path) not in needed:
            continue
        texts = [it.strip() for it in column.values if type(it) is str]
        if not mark and (text := _in_doubt(texts, is_first and settings.separator == ";")):
            point, comma = with_point(text, "."), with_point(text, ",")
            advice = f"give --decimal-mark . if it is {point}, or --decimal-mark , if it is {comma}"
            raise InputError(f"{_place(table, column, text)}: {path} has {text!r}: {advice}")
        if folded(path) in compared and (text := _unread(texts, column, is_first)):
            advice = f"a condition compares {path}, so it must be a number such as -1234.5"
            raise InputError(f"{_place(table, column, text)}: {text[:60]!r}: {advice}")


def _respelled(value: Any, mark: str, is_needed: bool) -> Any:
    if type(value) is not str or not (plain := with_point(text := value.strip(), mark)):
        return value
    return plain if is_needed or not is_address(text) else value


def _refuse_misread(path: str, mark: str, conditions: Sequence[Condition]) -> None:
    """Conditions are not respelled, so the table's own `1.400` would mean another number there."""
    for condition in conditions:
        for text in condition.doubtful if folded(condition.field or "") == folded(path) else ():
            is_bound = condition.orders_numbers or text != condition.value
            if (plain := with_point(text, mark)) != text and (is_bound or "," in text):
                other = f", or {text}0 for the fraction" if "." in text else ""
                raise InputError(
                    f"{condition} is in doubt with --decimal-mark: write {plain}{other}"
                )


def _in_doubt(texts: list[str], semicolons: bool) -> str | None:
    """`1,400` always is. `1.400` is beside `12,5` or `1.400.000`, or beside `700` between
    semicolons, unless another value shows that the point is the decimal mark.
    """
    unusual = [text for text in texts if ("," in text or text.count(".") > 1) and readings(text)]
    if text := next((text for text in unusual if len(readings(text)) > 1), None):
        return text
    if not (unusual or semicolons):
        return None
    grouped = (text for text in texts if text[-4:-3] == "." and len(readings(text)) > 1)
    if not (text := next(grouped, None)):
        return None
    if any(number_in(it) and not with_point(it, ",") for it in texts):
        return None
    return text if unusual or any(it.isdigit() and number_in(it) for it in texts) else None


def _unread(texts: list[str], column: Column, is_first: bool) -> str | None:
    """One with digits and no letters, as `(12)` or `$12`. Or as `45 ms`, if none is a number."""
    others = [text for text in texts if math.isnan(as_number(text)) and any(map(str.isdigit, text))]
    if others and is_first and all(number_in(str(it).strip()) is None for it in column.values):
        return others[0]
    return next((text for text in others if not any(map(str.isalpha, text))), None)


def _place(table: Records, column: Column, text: str) -> str:
    code = [str(value).strip() for value in column.values].index(text)
    return table.place(column.rows[(column.codes == code).argmax()])
