"""An install that its user cannot write, as in an image or a system-wide package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ebbmine

# Without its capabilities root is bound by permissions, and can still reach a Python in its home.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []

pytestmark = pytest.mark.skipif(
    UNPRIVILEGED and not shutil.which("setpriv"), reason="as root, this needs setpriv"
)


@pytest.fixture
def folder(tmp_path):
    source, install = Path(ebbmine.__file__).parent, tmp_path / "ebbmine"
    ignored = shutil.ignore_patterns("__pycache__")
    for package in ("agents", "gpu_kernels", "models", "pipeline"):
        shutil.copytree(source / package, install / package, ignore=ignored)
    for module in source.glob("*.py"):
        shutil.copy(module, install)
    for each in [install, *install.rglob("*")]:
        each.chmod(0o555)
    (tmp_path / "home").mkdir()
    return tmp_path


def run(folder, home_mode, arguments, given):
    (folder / "home").chmod(home_mode)
    command = [*UNPRIVILEGED, sys.executable, "-m", *arguments.split()]
    variables = {"HOME": str(folder / "home"), "PATH": os.environ["PATH"]}
    return subprocess.run(
        command, input=given, capture_output=True, text=True, cwd=folder, env=variables
    )


def test_a_second_mine_does_not_compile_again(folder):
    first, second = (run(folder, 0o755, "ebbmine mine -", "tea,milk\n" * 5) for _ in range(2))
    assert "compiling" in first.stderr
    assert (second.returncode, "compiling" in second.stderr) == (0, False)
    assert "milk + tea" in second.stdout
    assert not list((folder / "ebbmine").rglob("__pycache__"))


@pytest.mark.parametrize("arguments", ["ebbmine mine -", "ebbmine.pipeline.apps.child"])
def test_with_nowhere_to_keep_compiled_code_one_message_names_the_way_out(
    folder, arguments, refusing_address
):
    settings = {"role": "window", "topic": "orders", "broker": refusing_address}
    outcome = run(folder, 0o555, arguments, json.dumps(settings))
    assert (outcome.returncode, outcome.stderr.count("\n")) == (2, 1)
    assert "NUMBA_CACHE_DIR" in outcome.stderr
