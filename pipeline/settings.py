"""The one model behind flags, variables, the TOML file and Python's keyword arguments."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import AfterValidator, BaseModel, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from ..models.data.conditions import kept_item
from ..models.data.names import folded
from ..models.data.quantities import milliseconds
from ..models.errors import SettingsError
from ..models.question import Question, setting
from .apps.settings import RunSettings
from .dashboard.settings import ServingSettings
from .history.settings import HistorySettings, TrendSettings
from .kafka.settings import KafkaSettings
from .reading.settings import EVERY_FIELD, ReadingSettings, parts_of

Model = TypeVar("Model", bound=BaseModel)
VARIABLE_PREFIX = "EBBMINE_"


def _fit_for_topics(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} must be 1 to 64 letters, digits, - and _, to name topics")
    return name


def with_field_names(table: Mapping[str, Any]) -> dict[str, Any]:
    for name, count in Counter(map(field_name, table)).most_common(1):
        if count > 1:
            raise SettingsError(f"{dashed(name)} is given twice")
    return {field_name(key): value for key, value in table.items()}


ViewName = Annotated[str, AfterValidator(_fit_for_topics)]


class OutputSettings(BaseModel):
    format: Literal["table", "jsonl", "csv", "parquet"] = setting("table", "How to give results.")


class ViewSettings(BaseModel):
    view: dict[ViewName, Annotated[dict[str, Any], AfterValidator(with_field_names)]] = setting(
        {}, "Named questions, as `[view.NAME]` tables of the TOML file."
    )


class LogSettings(BaseModel):
    log_level: Literal["debug", "info", "warning", "error"] = setting("info", "Least to log.")
    log_format: Literal["text", "json"] = setting("text", "How to write logs to standard error.")


class MiningSettings(ReadingSettings, Question):
    """The settings that mean something without Kafka or a terminal, and so in Python."""

    def names_in_groups(self, names: Sequence[str]) -> Sequence[str]:
        """`--fields '*'` leaves out the groups' fields, which were mined for some other view.

        They are kept instead, so that a target can still read them.
        """
        if not self.group_by or EVERY_FIELD not in self.item_fields:
            return names
        fields = {*map(folded, parts_of(self.group_by))} - {*map(folded, self.item_fields)}
        if self.one_hot:  # A column's item is its name.
            return ["" if folded(name) in fields else name for name in names]
        starts = [name[: name.find("=") + 1] for name in names]
        kept = {it: kept_item(it[:-1], "") for it in set(starts) if folded(it[:-1]) in fields}
        return [kept.get(it, it) + name[len(it) :] for it, name in zip(starts, names, strict=True)]


class Settings(
    LogSettings,
    ViewSettings,
    OutputSettings,
    ServingSettings,
    HistorySettings,
    TrendSettings,
    RunSettings,
    KafkaSettings,
    MiningSettings,
):
    """Every setting. A command reads those that it needs."""


def load_settings(flags: Mapping[str, Any], config: str | None = None) -> Settings:
    """Take flags over `EBBMINE_*` variables over the TOML file."""
    config = config or os.environ.get(f"{VARIABLE_PREFIX}CONFIG")
    values = _read_toml(config) if config else {}
    labels = {name: f"{dashed(name)} in {config}" for name in values}
    for name in Settings.model_fields:
        variable = VARIABLE_PREFIX + name.rstrip("_").upper()
        if text := os.environ.get(variable):
            values[name], labels[name] = _read_variable(name, text), variable
    labels |= {name: f"--{dashed(name)}" for name in flags}
    return check(Settings, values | dict(flags), labels)


def check(model: type[Model], values: Mapping[str, Any], labels: Mapping[str, str]) -> Model:
    """Build a settings model, or name the first bad setting by its label."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # Pydantic's own message would repeat the value, which may be a password.
        raise SettingsError(_explain(error.errors()[0], model, labels)) from None


def as_written(value: object) -> object:
    """A setting's value as a user would give it, in JSON's types."""
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, timedelta):
        return f"{milliseconds(value)}ms"
    if type(value) in (tuple, list):
        return list(map(as_written, cast(Iterable[object], value)))
    return value if isinstance(value, int | float | dict | None) else str(value)


def dashed(name: str) -> str:
    return name.rstrip("_").replace("_", "-")


def field_name(key: str) -> str:
    """Python keeps the word `from` for itself."""
    return "from_" if key == "from" else key.replace("-", "_")


def _explain(error: ErrorDetails, model: type[BaseModel], labels: Mapping[str, str]) -> str:
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if not error["loc"]:
        return reason
    name = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        guesses = get_close_matches(name, model.model_fields, n=1)
        reason = "no such setting" + "".join(f"; did you mean {guess}?" for guess in guesses)
    return f"{labels.get(name, name)}: {reason}"


def _read_toml(path: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"--config: cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"--config: {path} is not TOML: {error}") from None
    return with_field_names(table)


def _read_variable(name: str, text: str) -> object:
    """A setting that takes several values may be given as an array: `["a", "b"]`."""
    takes_several = isinstance(Settings.model_fields[name].default, tuple | dict)
    if takes_several and text.lstrip("[ ")[:1] in "\"'" and text.startswith("["):
        try:
            return tomllib.loads(f"array = {text}")["array"]
        except ValueError as error:
            raise SettingsError(f"{VARIABLE_PREFIX}{name.upper()}: not an array: {error}") from None
    return text
