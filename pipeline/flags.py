"""Each command's flags, made from the settings model."""

from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..models.question import Question
from .apps.settings import RunSettings
from .history.settings import HistorySettings, TrendSettings
from .kafka.settings import KafkaSettings
from .reading.settings import FileSettings, RecordSettings, RegistrySettings
from .settings import LogSettings, Settings, dashed


def _all_of(model: type[BaseModel], but: Iterable[str] = ()) -> list[str]:
    return [name for name in model.model_fields if name not in but]


_MINING = {"mining": _all_of(Question, but=RecordSettings.model_fields)}
_RECORDS = {"reading records": _all_of(RecordSettings)}
_FILES = {"reading files": _all_of(FileSettings)}
_WRITING = ["compression", "max_message_size"]
_KAFKA = {"Kafka": _all_of(KafkaSettings)}
_OUTPUT_TOPICS = {"Kafka": _all_of(KafkaSettings, but=["topic", *_WRITING])}

FLAGS: dict[str, dict[str, list[str]]] = {
    "demo": {"showing": ["dashboard", "host", "port", "duration", "engine", "seed", "device"]},
    "mine": {"output": ["format"], **_MINING, **_RECORDS, **_FILES},
    "run": {
        **_KAFKA,
        "running": _all_of(RunSettings, but=["yes"]),
        **_MINING,
        **_RECORDS,
        "Schema Registry": _all_of(RegistrySettings),
    },
    "ask": {
        **_OUTPUT_TOPICS,
        "output": ["format"],
        **_MINING,
        "records": ["group_by", "holding", "time_zone", "session_gap", "max_ahead"],
    },
    "trend": {
        "trend": [*_all_of(TrendSettings), "where", "target", "per", "from_", "to", "last"],
        "output": ["format"],
        **_OUTPUT_TOPICS,
        **_RECORDS,
        **_FILES,
    },
    "produce": {**_KAFKA, "choosing records": ["where"], **_RECORDS, **_FILES},
    "watch": {
        **_OUTPUT_TOPICS,
        "showing": ["format", "only_view", "group", "top", "backlog", "duration"],
    },
    "dashboard": {
        **_OUTPUT_TOPICS,
        "serving": ["host", "port", "server_name", "backlog"],
        "history": [*_all_of(HistorySettings), "state_dir", "max_memory"],
        "mining a file": _all_of(Question, but=[*RecordSettings.model_fields, "max_memory"]),
        **_RECORDS,
        **_FILES,
    },
    "broker": {"serving": ["port", "topic", "engine"]},
    "reset": {"Kafka": _all_of(KafkaSettings, but=_WRITING), "resetting": ["state_dir", "yes"]},
}


class Once(Action):
    """A flag that takes one value. Of two, one would be dropped in silence."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: object, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest, None) is not None:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


class _Switch(BooleanOptionalAction):
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None
    ) -> None:
        before = getattr(namespace, self.dest, None)
        super().__call__(parser, namespace, value, flag)
        if before not in (None, getattr(namespace, self.dest)):
            parser.error(f"{' and '.join(self.option_strings)} are both given")


def add_flags(parser: ArgumentParser, command: str) -> None:
    """Only the flags that are given reach the result, and as text: the model checks them."""
    for title, names in (FLAGS[command] | {"logging": _all_of(LogSettings)}).items():
        group = parser.add_argument_group(title)
        for name in names:
            field = Settings.model_fields[name]
            text = describe(field).replace("%", "%%")
            group.add_argument(
                f"--{dashed(name)}", dest=name, default=SUPPRESS, help=text, **_form(name)
            )


def describe(field: FieldInfo) -> str:
    unsaid = field.default in (None, (), {}) or field.default is False
    return f"{field.description}" + ("" if unsaid else f" Default: {field.default}.")


def _form(name: str) -> dict[str, Any]:
    field = Settings.model_fields[name]
    if field.annotation in (bool, bool | None):
        return {"action": _Switch}
    if get_origin(field.annotation) is Literal:
        return {"action": Once, "metavar": "|".join(get_args(field.annotation))}
    form: dict[str, Any] = {"action": Once, "metavar": "VALUE"}
    if name in ("fields", "keep_field"):
        return form | {"action": "extend", "type": lambda text: text.split(",")}
    return form | {"action": "append"} if isinstance(field.default, tuple | dict) else form
