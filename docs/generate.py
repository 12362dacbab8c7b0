"""Write the pages that come from the code: `python docs/generate.py`."""

import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from ebbmine.pipeline.flags import FLAGS
from ebbmine.pipeline.settings import LogSettings, Settings, dashed
from ebbmine.pipeline.writing.schema import AnyEvent, RecommendationsEvent

DOCS = Path(__file__).parent
TABLES_START = "<!-- The rest is written by docs/generate.py. -->\n"
SECTIONS = {
    "Question": "Mining",
    "RecordSettings": "Reading records",
    "FileSettings": "Reading files",
    "RegistrySettings": "Schema Registry",
    "KafkaSettings": "Kafka",
    "RunSettings": "Running a pipeline",
    "ServingSettings": "Serving and showing",
    "HistorySettings": "The dashboard's history",
    "TrendSettings": "Trends",
    "OutputSettings": "Output",
    "LogSettings": "Logs",
}


def pages() -> dict[Path, str]:
    """The content that each generated file should have."""
    found = {DOCS / "settings.md": settings_page()}
    for event in (*get_args(AnyEvent), RecommendationsEvent):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        text = msgspec.json.format(msgspec.json.encode(schema | msgspec.json.schema(event)))
        found[DOCS / "schemas" / f"{event.__struct_config__.tag}.json"] = f"{text.decode()}\n"
    return found


def settings_page() -> str:
    introduction, _, _ = (DOCS / "settings.md").read_text("utf-8").partition(TABLES_START)
    models: dict[str, Any] = {model.__name__: model for model in Settings.__mro__}
    lines = []
    for model, title in SECTIONS.items():
        lines += ["", f"## {title}", "", "| Setting | Meaning | Default | Commands |"]
        lines += ["|---|---|---|---|", *map(setting_row, models[model].model_fields)]
    return introduction + TABLES_START + "\n".join([*lines, ""])


def setting_row(name: str) -> str:
    field = Settings.model_fields[name]
    meaning, _, default = str(field.description).partition(" Default: ")
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(f'`{each}`' for each in get_args(field.annotation))}."
    if isinstance(field.default, bool):
        default = "on" if field.default else "off"
    elif field.default not in (None, (), {}):
        default = f"`{field.default}`"
    commands = [
        command
        for command, groups in FLAGS.items()
        if any(name in names for names in groups.values())
    ]
    where = "all" if name in LogSettings.model_fields else ", ".join(commands)
    cells = [f"`--{dashed(name)}`", re.sub(r"(?<= )'(.+?)'", r"`\1`", meaning)]
    return f"| {' | '.join([*cells, default.removesuffix('.'), where])} |"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
