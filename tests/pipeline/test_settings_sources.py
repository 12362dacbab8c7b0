"""Flags, variables and the TOML file."""

import json
import subprocess
import sys

import pytest
from command_line import ebbmine

from ebbmine import __version__
from ebbmine.pipeline.cli import COMMANDS
from ebbmine.pipeline.flags import FLAGS
from ebbmine.pipeline.settings import Settings, load_settings


def test_flags_win_over_variables_and_variables_over_the_file(tmp_path, monkeypatch):
    (config := tmp_path / "a.toml").write_text("top = 1\nseed = 1\nmin-count = 1\nbins.ms = [1, 2]")
    monkeypatch.setenv("EBBMINE_TOP", "2")
    monkeypatch.setenv("EBBMINE_SEED", "2")
    monkeypatch.setenv("EBBMINE_INCLUDE", '["a,b", "c"]')
    monkeypatch.setenv("EBBMINE_EXCLUDE", "[xy]*")
    settings = load_settings({"top": "3"}, str(config))
    assert (settings.top, settings.seed, settings.min_count) == (3, 2, 1)
    assert (settings.include, settings.exclude) == (("a,b", "c"), ("[xy]*",))
    assert settings.bins == {"ms": (1, 2)}
    assert "window" not in settings.model_fields_set


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--min-support 0", "--min-support: must be above 0"),
        ("--min-support 5", "--min-support: must be above 0"),
        ("--kind some", "--kind: must be 'closed', 'all' or 'maximal'"),
        ("--window 10 --slide 3", "slide 3 must divide window 10"),
        ("--window 1h", "--time-field is needed"),
        ("--every 5", "--every needs --half-life"),
        ("--bins ms=5,1", "--bins: must be"),
        ("--encoding rot13", "--encoding: 'rot13' is not an encoding"),
        ("--session-gap 5m", "session-gap needs id-field and time-field"),
        ("--min-suport 1%", "did you mean --min-support?"),
        ("--broker a:1", "no such flag: --broker"),
        ("--fields a.csv b.csv", "quote a value"),
        ("--config nowhere.toml", "--config: cannot read nowhere.toml"),
        ("", "nowhere.csv: No such file"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(flags, message):
    status, output, errors = ebbmine("mine", "nowhere.csv", *flags.split())
    assert (status, output, errors.count("\n")) == (2, b"", 1)
    assert message in errors


def test_a_bad_setting_is_named_where_it_was_given(tmp_path, monkeypatch):
    (config := tmp_path / "a.toml").write_text("windw = 5")
    errors = ebbmine("mine", "-", "--config", config).errors
    assert "windw in" in errors
    assert "did you mean window?" in errors
    monkeypatch.setenv("EBBMINE_TOP", "many")
    assert "EBBMINE_TOP: must be a valid integer" in ebbmine("mine", "-").errors


@pytest.mark.parametrize(
    "flags",
    [
        "--sasl-password hunter2",
        "--sasl-pasword hunter2",
        "--sasl-pasword=hunter2",
        "--schema-registry http://ann:hunter2@127.0.0.1",
    ],
)
def test_a_refusal_never_shows_a_password(flags):
    status, _, errors = ebbmine("run", *flags.split())
    assert status == 2
    assert "hunter2" not in errors


def test_every_setting_is_a_flag_of_some_command():
    flags = {name for groups in FLAGS.values() for names in groups.values() for name in names}
    assert flags | {"log_level", "log_format", "view"} == set(Settings.model_fields)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_help(command):
    assert command in ebbmine("--help").text
    outcome = ebbmine(command, "--help")
    assert outcome.status == 0
    assert ("--broker" in outcome.text) == (command not in ("mine", "demo", "broker"))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ebbmine", "run", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pydantic" in imports
    assert not any(f" {name}\n" in imports for name in ("numpy", "aiokafka", "faust", "rich"))


def test_the_version_is_shown():
    assert ebbmine("--version").text == f"ebbmine {__version__}\n"


def test_logs_can_be_json():
    entry = json.loads(ebbmine("mine", "nowhere.csv", "--log-format", "json").errors)
    assert entry["level"] == "error"
    assert entry["message"].startswith("nowhere.csv: ")
