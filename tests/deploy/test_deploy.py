"""The commands and variables in deploy/, given to the real command line."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from command_line import ebbmine

from ebbmine.pipeline import cli
from ebbmine.pipeline.apps.supervisor import workers_of
from ebbmine.pipeline.settings import Settings

DEPLOY = Path(__file__).parents[2] / "deploy"
COMMAND = re.compile(r"^ *(?:args|command): \[((?:run|dashboard)\b.*)\]", re.MULTILINE)
VARIABLE = re.compile(r'^[ -]*(EBBMINE_\w+)(?:=|: )"?([^"\s]+)', re.MULTILINE)


@pytest.mark.parametrize(
    ("files", "service", "shards"),
    [("compose.yaml", "dashboard", 1), ("kubernetes/*.yaml", "ebbmine-dashboard", 4)],
)
def test_each_container_starts_with_the_settings_that_its_probes_and_clients_need(
    files, service, shards, monkeypatch
):
    text = "".join(each.read_text() for each in [DEPLOY / "Dockerfile", *DEPLOY.glob(files)])
    for name, value in VARIABLE.findall(text):
        assert name.removeprefix("EBBMINE_").lower() in Settings.model_fields
        monkeypatch.setenv(name, value)
    started = []
    module = SimpleNamespace(main=lambda *given: started.append(given[-1]))
    monkeypatch.setattr(cli, "import_module", lambda *_: module)
    for command in COMMAND.findall(text):
        outcome = ebbmine(*command.split(", "))
        assert outcome.status == 0, outcome.errors

    by_role = {each.role: each for each in started}
    dashboard = by_role.pop("all")
    assert (dashboard.host, dashboard.server_name) == ("0.0.0.0", (service,))
    assert by_role.keys() == set(workers_of(dashboard))
    for each in by_role.values():
        assert (each.topic, each.metrics_port, each.shards) == (("transactions",), 9400, shards)
