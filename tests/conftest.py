import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["kafka_plugin"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not (folder := os.environ.get("EBBMINE_DATA")):
        pytest.skip("set EBBMINE_DATA to the folder of public data sets")
    return Path(folder)
