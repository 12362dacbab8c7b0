"""Views: the named questions that one pipeline, or one pass over a file, answers."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from ..models.data.conditions import Condition
from ..models.data.names import folded
from ..models.errors import SettingsError
from ..models.question import MinerName, Question
from .reading.formats.debezium import PATHS_TO_THE_ROW
from .reading.settings import EVERY_FIELD, parts_of
from .settings import MiningSettings, Settings, check, dashed

_OTHER_CLOCKS: dict[MinerName, tuple[str, ...]] = {
    "window": ("half_life", "decay", "every"),
    "fading": ("window", "slide"),
}
"""For each miner, the settings of the other's clock."""
_LIVE_CLOCKS: dict[MinerName, dict[str, Any]] = {
    "window": {"window": "1h", "slide": "1m"},
    "fading": {"half_life": "10m", "every": "1m"},
}

SettingsT = TypeVar("SettingsT", bound=MiningSettings)


class Views(NamedTuple, Generic[SettingsT]):
    reading: SettingsT
    """How to read the records so that they serve every view."""
    questions: dict[str, SettingsT]

    def of(self, miner: MinerName) -> dict[str, SettingsT]:
        return {view: each for view, each in self.questions.items() if each.miner == miner}

    @property
    def conditions(self) -> list[Condition]:
        """All that the questions ask of the records' fields."""
        asked = (_conditions_of(each, self.reading) for each in self.questions.values())
        return list(chain.from_iterable(asked))

    def kept_for(self, question: Question) -> set[str]:
        """The fields that a question needs, and that are neither mined nor the reader's groups.

        A target such as `status=500` needs none, since it may be an item as it is.
        """
        others = tuple(each for each in question.target if each.operator != "=")
        return _kept_for(question.model_copy(update={"target": others}), self.reading)


def views_of(
    settings: SettingsT, live: bool = False, reader_groups: bool = True
) -> Views[SettingsT]:
    """With no `[view]` tables, each miner that has a clock is a view. Live, both have one.

    The reader makes the groups if all views agree on them. Without `reader_groups`, as for rows
    that were stored with other groups, each miner makes its own.
    """
    tables: Mapping[str, Mapping[str, Any]] = vars(settings).get("view", {})
    if tables:
        miners = {view: _miner_of(view, table, settings) for view, table in tables.items()}
    else:
        wanted = {"window": settings.window or not settings.fades, "fading": settings.fades}
        miners = {miner: miner for miner in _LIVE_CLOCKS if live or wanted[miner]}
    questions = {
        view: _question(view, miner, tables.get(view, {}), settings, live)
        for view, miner in miners.items()
    }
    shared = all(each.group_by == settings.group_by for each in questions.values())
    zone, *other_zones = {each.time_zone for each in questions.values()}
    reading = settings.but(
        group_by=settings.group_by if shared and reader_groups else None,
        time_zone=settings.time_zone if other_zones else zone,
    )
    kept = set(map(folded, settings.keep_field))
    kept = kept.union(*(_kept_for(each, reading) for each in questions.values()))
    return Views(reading.but(keep_field=tuple(sorted(kept))), questions)


def _miner_of(view: str, table: Mapping[str, Any], settings: MiningSettings) -> MinerName:
    for values in table, vars(settings):
        window = values.get("window") is not None
        fading = values.get("half_life") is not None or values.get("decay") is not None
        if window and fading:
            raise SettingsError(f"view {view}: give it a window or a half-life, not both")
        if window or fading:
            return "fading" if fading else "window"
    return "window"


def _question(
    view: str, miner: MinerName, table: Mapping[str, Any], settings: SettingsT, live: bool
) -> SettingsT:
    labels = {name: f"{dashed(name)} in view {view}" for name in table}
    _check_table(table, miner, labels)
    values = _over_defaults(table, miner, settings)
    if live:
        values = _with_a_clock(values, miner)
    elif not values.get("window"):  # The same TOML file serves `run`, which always has a window.
        for name in ("slide", "changes"):
            if table.get(name):
                raise SettingsError(f"{labels[name]}: it needs a window")
            values.pop(name, None)
    values.setdefault("proportional", live and "max_itemsets" not in values)
    by_default = live and values.get("against") is None
    values["changes"] = miner == "window" and values.get("changes", by_default)
    try:
        question = check(type(settings), values, labels)
        question.check_baseline()
    except SettingsError as error:
        named = not table or f"view {view}" in str(error)
        raise error if named else SettingsError(f"view {view}: {error}") from None
    return question


def _check_table(table: Mapping[str, Any], miner: MinerName, labels: Mapping[str, str]) -> None:
    for name, value in table.items():
        if name == "value_field" or name in Settings.model_fields.keys() - Question.model_fields:
            raise SettingsError(f"{labels[name]}: it is the same for all views, so put it on top")
        needs_a_window = name in ("changes", "examples") and value
        if name in _OTHER_CLOCKS[miner] or (needs_a_window and miner == "fading"):
            raise SettingsError(f"{labels[name]}: it does not apply to the {miner} miner")


def _over_defaults(
    table: Mapping[str, Any], miner: MinerName, settings: MiningSettings
) -> dict[str, Any]:
    """A view's own settings, and those at the top that apply to its miner."""
    unfit = set(_OTHER_CLOCKS[miner])
    if table.keys() & {"half_life", "decay"}:
        unfit |= {"half_life", "decay"}
    if miner == "fading":
        unfit.add("examples")
        if not vars(settings).get("view") and (settings.window or not settings.fades):
            unfit.add("against")  # It is the window's, beside which this view runs.
    given = {name: getattr(settings, name) for name in settings.model_fields_set - unfit}
    values = {name: each for name, each in given.items() if each is not None} | dict(table)
    if values.get("group_by") in ("", False):
        del values["group_by"]
    return values


def _with_a_clock(values: dict[str, Any], miner: MinerName) -> dict[str, Any]:
    """A stream has no end, so there `last` is the window, and every view needs a clock."""
    if last := values.pop("last", None):
        if values.get("window") or (miner == "fading" and values.get("view")):
            raise SettingsError("on a topic, last is the window: give one of window and last")
        if miner == "window":
            values["window"] = last
    has_one = values.keys() & {"window", "half_life", "decay"}
    return values if has_one else _LIVE_CLOCKS[miner] | values


def _conditions_of(question: Question, reading: MiningSettings) -> list[Condition]:
    """With one that any value meets for each field that it needs for `per` or its own groups."""
    groups = parts_of(question.group_by) if question.group_by and not reading.group_by else []
    groups += [question.per] if question.per else []
    given = [*question.where, *question.target, *vars(question).get("item", ())]
    given += vars(question).get("holding", ())
    given += [question.against] if isinstance(question.against, Condition) else []
    return [*given, *(Condition(f"{field}~*", field, "~", "*") for field in groups)]


def _kept_for(question: Question, reading: MiningSettings) -> set[str]:
    fields = [each.field for each in _conditions_of(question, reading) if each.field]
    return {folded(field) for field in fields if not is_mined(field, reading)}


def is_mined(field: str, reading: MiningSettings) -> bool:
    """Whether each of its values is an item as it is."""
    if reading.one_hot or folded(field) in map(folded, reading.bins):
        return False
    if folded(field) in map(folded, reading.fields):
        return True
    every = EVERY_FIELD in reading.fields and not reading.is_key_field(field)
    return every and not (reading.is_items_path(field) or field.startswith(PATHS_TO_THE_ROW))
