"""The simulator must be chosen before numba is imported, so it runs in a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import ebbmine


def test_the_gpu_command_passes_its_tests_and_prints_its_tables(request, tmp_path):
    """Its checkout is made of the installed package's files, so that it shares their kernels."""
    root = request.config.rootpath
    parts = {each.name: each for each in Path(ebbmine.__path__[0]).iterdir()}
    for name, part in (
        parts | {"benchmarks": root / "benchmarks", "tests": root / "tests"}
    ).items():
        (tmp_path / name).symlink_to(part)
    variables = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHON": sys.executable}
    command = ["sh", tmp_path / "benchmarks" / "gpu.sh"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= 20
    assert result.stdout.count("speed-up") == 4
