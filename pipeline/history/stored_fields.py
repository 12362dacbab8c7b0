"""What a question may ask of rows that were read with other settings than its own."""

from collections.abc import Sequence
from typing import Any

from ...models.data.conditions import Condition
from ...models.data.names import folded
from ...models.data.numbers import number_in
from ...models.data.quantities import iso_time
from ...models.errors import SettingsError
from ..reading.advice import no_such_field
from ..reading.settings import RecordSettings
from ..settings import Settings, check
from ..views import Views, views_of
from .manifest import Manifest
from .parts import Part

_OF_THE_ASKER = {"time_zone", "session_gap"}


def views_over(reading: dict[str, Any], settings: Settings) -> Views[Settings]:
    """The asker's questions, with the reading settings that the rows were stored with."""
    given = settings.model_fields_set - (RecordSettings.model_fields.keys() - _OF_THE_ASKER)
    own = {name: value for name in given if (value := getattr(settings, name)) is not None}
    values = reading | own | {"group_by": settings.group_by}
    if not reading.get("id_field"):
        values.pop("session_gap", None)
    checked = check(Settings, values, {})
    return views_of(checked, reader_groups=checked.group_by == reading.get("group_by"))


def check_fields(
    manifest: Manifest, reading: Settings, conditions: Sequence[Condition], parts: Sequence[Part]
) -> None:
    """A field that was not stored must not pass for one that no record has."""
    mined, binned = set(map(folded, manifest.fields)), set(map(folded, reading.bins))
    mined |= set() if reading.one_hot else set(map(folded, reading.fields))
    for condition in conditions:
        field = folded(condition.field or "")
        is_bin = condition.operator in ("=", "!=") and number_in(condition.value) is None
        if field in ("", folded(manifest.grouped_by)) or (
            is_bin if field in binned else field in mined
        ):
            continue
        lacking = [each.zone for each in parts if field not in each.zone.kept]
        if not lacking or any(condition.text in each.group.others.names() for each in parts):
            continue
        if field not in reading.keep_field:
            raise no_such_field({condition.field or ""}, manifest.askable)
        if manifest.source == "file":
            raise SettingsError(f"{field} was not read from the file. Give --keep-field {field}")
        raise SettingsError(
            f"The batches of {iso_time(lacking[-1].read_to)} lack the field {field}. "
            f"Give run --keep-field {field}, and ask about later times"
        )
