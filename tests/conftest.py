import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["kafka_plugin"]

MOST_WORKERS = 4  # Each has a broker of its own.

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """One more than the cores, since Kafka's tests often wait. Chosen tests run in this process."""
    chosen = config.getoption("file_or_dir") or config.getoption("keyword")
    return 0 if chosen else min((os.cpu_count() or 1) + 1, MOST_WORKERS)


def pytest_make_parametrize_id(val, argname):
    """Bytes such as a gzip's hold the time, and all workers must name their tests alike."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def _compiling_once(worker_id):
    if worker_id != "master":
        from ebbmine.pipeline.apps.compile_once import compile_in_turns

        compile_in_turns()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not (folder := os.environ.get("EBBMINE_DATA")):
        pytest.skip("set EBBMINE_DATA to the folder of public data sets")
    return Path(folder)
