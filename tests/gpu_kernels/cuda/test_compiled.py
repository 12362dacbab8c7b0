"""What the simulator cannot show: that each kernel types, links and assembles for real GPUs."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path

import pytest

from ebbmine import gpu_kernels

SOURCES = Path(gpu_kernels.__file__).parent.glob("cuda/*.py")
KERNELS = sorted(re.findall(r"@gpu_kernel\ndef (\w+)", "".join(map(Path.read_text, SOURCES))))


@pytest.fixture(scope="module")
def ptxas():
    try:
        return next(
            file.locate() for file in files("nvidia-cuda-nvcc-cu12") if file.stem == "ptxas"
        )
    except PackageNotFoundError:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip("needs the cuda extra")


def dry_run(folder):
    """With the PTX and numba's cache in the folder."""
    here = Path(__file__).parent
    path = os.pathsep.join([str(here.parents[1] / "support"), os.environ.get("PYTHONPATH", "")])
    variables = {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(folder), "NUMBA_ENABLE_CUDASIM": "0"}
    command = [sys.executable, here / "dry_run.py", folder]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


@pytest.fixture(scope="module")
def compiled(ptxas, tmp_path_factory):
    """A folder of PTX."""
    folder = tmp_path_factory.mktemp("ptx")
    (folder / "first.json").write_text(json.dumps(dry_run(folder)))
    return folder


@pytest.fixture
def first_run(compiled):
    return json.loads((compiled / "first.json").read_text())


def test_every_kernel_is_compiled_before_the_first_job(first_run):
    assert (first_run["at start"], first_run["later"]) == (len(KERNELS), 0)


def test_after_the_first_slide_a_job_allocates_nothing_and_makes_few_transfers(first_run):
    for slide in first_run["slides"][1:]:
        assert slide == {  # Allocations, uploads and downloads.
            "read": [0, 1, 1],
            "write": [0, 1, 0],
            "count": [0, 1, 1],
            "weighted count": [0, 2, 1],
            "search": [0, 2, 2],
        }


def test_cached_kernels_launch_as_fresh_ones_do(compiled):
    """A barrier of the whole grid needs a cooperative launch, which the dry run insists on."""
    assert dry_run(compiled)["at start"] == 0


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_assembles_with_all_its_variables_in_registers(
    ptxas, compiled, kernel, architecture
):
    variants = list(compiled.glob(f"{kernel}.*.{architecture}.ptx"))
    assert variants
    for ptx in variants:
        command = [ptxas, "-c", "-v", f"-arch={architecture}", ptx, "-o", ptx.with_suffix(".o")]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}


def test_the_search_uses_popcount_and_no_load_that_could_be_stale_after_a_barrier(compiled):
    ptx = next(compiled.glob("evolve.*.sm_90.ptx")).read_text()
    assert "popc.b64" in ptx
    assert "ld.global.nc" not in ptx


def test_no_signed_and_unsigned_integers_meet_and_become_floats(compiled):
    for ptx in compiled.glob("*.ptx"):
        assert not re.search(r"cvt\.rzi\.\w+\.f64|add\.f64|cvt\.rn\.f64\.u64", ptx.read_text())
