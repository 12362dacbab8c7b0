"""Refusing a flag or a keyword that nothing uses, since its user expects something of it.

Variables and the TOML file serve every command, so each takes from them only what it needs.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from ..models.errors import SettingsError
from ..models.question import Question
from .kafka.settings import KafkaSettings
from .reading.settings import FileSettings, RecordSettings, RegistrySettings
from .settings import MiningSettings, Settings, dashed
from .views import views_of

Needs = dict[tuple[str, ...], tuple[str, Callable[[Any], object]]]
"""For some settings: what they need, in words, and whether a view or a command has it."""

_OF_A_VIEW: Needs = {
    ("slide",): ("--window", lambda view: view.window),
    ("changes",): ("--window", lambda view: view.window or view.gives_differences),
    ("per",): (
        "a --target with a percentile, such as latency>p99",
        lambda view: any(each.percentile is not None for each in view.target),
    ),
    ("every",): ("--half-life or --decay", lambda view: view.fades),
    ("search", "population", "generations", "crossover", "mutation", "examples"): (
        "the window miner",
        lambda view: not view.fades,
    ),
}
_OF_AN_OUTPUT: Needs = {  # In Python, `report.rules()` takes them as its defaults.
    ("min_confidence", "min_lift"): ("--rules or --target", lambda view: view.gives_rules),
    ("rank",): (
        "--rules or --target to be lift or confidence",
        lambda view: view.gives_rules or view.rank in ("count", "value"),
    ),
}
_OF_TIMES = ("time_zone", "grace", "max_ahead")
_OF_A_COMMAND: dict[str, Needs] = {
    "run": {
        ("time_format",): ("--time-field", lambda settings: settings.time_field),
        ("session_gap",): ("--id-field", lambda settings: settings.id_field),
        ("schema_registry_auth", "schema_registry_ca"): (
            "--schema-registry",
            lambda settings: settings.schema_registry,
        ),
        ("metrics_host",): ("--metrics-port", lambda settings: settings.metrics_port),
    },
    "demo": {("host", "port"): ("--dashboard", lambda settings: settings.dashboard)},
}
_OF_A_BROKER = {*KafkaSettings.model_fields, "backlog", "history_size", "history_age"}
_OF_READING = {*RecordSettings.model_fields, *FileSettings.model_fields} - {"time_zone"}
_OF_A_FILE = {
    "dashboard": _OF_READING | Question.model_fields.keys() - {"time_zone", "max_memory"},
    "trend": _OF_READING - {"session_gap", "max_ahead"},
}
"""For the commands that take a file or else a broker."""


def refuse_unused_flags(
    flags: Collection[str], settings: Settings, command: str, files: Sequence[str] = ()
) -> None:
    given = [name for name in flags if getattr(settings, name) is not False]
    unmet = list(_unmet(given, _OF_A_COMMAND.get(command, {}), [settings]))
    if command in _OF_A_FILE and files:
        unmet += [(name, "a broker, and no FILE") for name in given if name in _OF_A_BROKER]
    elif command in _OF_A_FILE:
        unmet += [(name, "a FILE") for name in given if name in _OF_A_FILE[command]]
    if files and (timed := [name for name in given if name in _OF_TIMES]):
        from .reading.files.reader import may_have_times

        if not may_have_times(files, settings):
            unmet.append((timed[0], "--time-field"))
    if command in ("mine", "ask", "run", "trend") or (command == "dashboard" and files):
        unmet += _unmet_by_views(given, settings, live=command == "run")
    for name, need in unmet:
        raise SettingsError(f"--{dashed(name)} needs {need}")


def refuse_unused_keywords(settings: MiningSettings) -> None:
    settings.refuse(RegistrySettings.model_fields, "Python")
    given = settings.changed(name for names in _OF_A_VIEW for name in names)
    for name, need in _unmet(given, _OF_A_VIEW, [settings]):
        raise SettingsError(f"{name} needs {need.replace('--', '').replace('-', '_')}")


def _unmet_by_views(given: list[str], settings: Settings, live: bool) -> Iterator[tuple[str, str]]:
    """A flag serves the views that have no setting of that name of their own."""
    views = views_of(settings, live).questions
    for name in filter(Question.model_fields.__contains__, given):
        served = [each for view, each in views.items() if name not in settings.view.get(view, ())]
        yield from _unmet([name], _OF_A_VIEW | _OF_AN_OUTPUT, served or list(views.values()))
        if name != "time_zone" and not any(_takes(each, name) for each in served):
            yield name, "a view that takes it, but each has a setting of its own"


def _unmet(given: Iterable[str], needs: Needs, users: Collection[Any]) -> Iterator[tuple[str, str]]:
    """Each given setting whose need none of these views or commands meets, with that need."""
    for name in given:
        for names, (need, is_met) in needs.items():
            if name in names and not any(map(is_met, users)):
                yield name, need


def _takes(view: Question, name: str) -> bool:
    """A view drops the settings of any other clock than its own."""
    return name not in ("window", "half_life", "decay") or bool(getattr(view, name))
