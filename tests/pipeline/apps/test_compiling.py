"""A worker compiles before it is ready, and nothing that another has compiled."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BY_TIME = {"window": "5m", "idle_after": "1s"}
BY_COUNT = {"window": 8000, "slide": 2000, "half_life": 3000}
SESSIONS = {"id_field": "id", "items_field": "items", "session_gap": "5s"}
SETTINGS = {
    "plain": BY_TIME,
    "rules": BY_TIME | {"rules": True, "group_by": "shop", "kind": "maximal", "top": 50},
    "target": BY_TIME | SESSIONS | {"target": "x", "kind": "all"},
    "genetic": BY_COUNT
    | {"search": "genetic", "include": "i1", "max_size": 3, "max_memory": "4MiB"},
}
WORKER = """
import sys
from ebbmine.gpu_kernels.jit import kernel
from ebbmine.pipeline.apps.compile_once import compile_in_turns

@kernel
def answer():
    return 42

compile_in_turns()
print(flush=True)
sys.stdin.read()
print(answer(), len(answer.stats.cache_misses))
"""


@pytest.mark.parametrize("role", ["window", "fading"])
@pytest.mark.parametrize("name", SETTINGS)
def test_after_the_warm_up_a_stream_needs_no_other_kernel(role, name):
    """A kernel that is named here needs a workload in warm_up.py."""
    script = Path(__file__).with_name("cold_kernels.py")
    command = [sys.executable, script, role, json.dumps(SETTINGS[name])]
    assert subprocess.check_output(command, text=True) == ""


def test_of_workers_that_need_a_kernel_at_once_only_one_compiles_it(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options["env"] = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "worker.py"]
    with subprocess.Popen(command, **options) as one, subprocess.Popen(command, **options) as other:
        for worker in one, other:
            worker.stdout.readline()
        for worker in one, other:
            worker.stdin.close()
        assert sorted([one.stdout.read(), other.stdout.read()]) == ["42 0\n", "42 1\n"]
