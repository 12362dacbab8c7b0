import json
import runpy
from pathlib import Path

import pytest
from command_line import ebbmine

from ebbmine.pipeline.settings import Settings, dashed

DOCS = Path(__file__).parents[2] / "docs"


def test_the_generated_pages_are_in_step_with_the_models():
    for path, text in runpy.run_path(DOCS / "generate.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "run python docs/generate.py"


def test_every_setting_is_documented():
    page = (DOCS / "settings.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"| `--{dashed(name)}` |" not in page] == [
        "view"
    ]


def test_every_type_of_event_fits_its_json_schema(tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    (path := tmp_path / "baskets.txt").write_text("a b\nc\n" * 300 + "x y\n" * 200)
    flags = "--window 400 --slide 100 --half-life 300 --rules --changes --format jsonl"
    events = ebbmine("mine", path, *flags.split()).events
    assert {event["type"] for event in events} == {"itemsets", "rules", "change"}
    for event in events:
        schema = json.loads((DOCS / "schemas" / f"{event['type']}.json").read_text())
        jsonschema.validate(event, schema)
        fields = schema["$defs"][schema["$ref"].split("/")[-1]]["properties"]
        assert set(event) == set(fields) - {"sample"}  # Only shards give it.
