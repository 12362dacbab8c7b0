import logging
import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from matrices import columns_of, counts_of, listed, random_extensions, random_matrix, search_of
from miners import ListingMiner
from streams import drifting, transactions

from ebbmine.gpu_kernels.bitmap import Bitmap
from ebbmine.gpu_kernels.cpu.columns import HostColumns
from ebbmine.gpu_kernels.cuda import columns, runtime, search
from ebbmine.gpu_kernels.genetic.host import search_on_host
from ebbmine.models.errors import EbbmineError, SettingsError
from ebbmine.models.index import device as devices
from ebbmine.models.index.device import Device, DeviceLostError
from ebbmine.models.settings import MiningSettings
from ebbmine.models.windows import window

MATRIX, SEARCH = search_of(random_matrix(0, 200, 6), 30)
BITMAP = Bitmap(columns_of(MATRIX), 8)
EXTENSIONS = random_extensions(0, MATRIX.shape[1], 4, 2)


@pytest.fixture
def all_is_large(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(devices, "LARGE_WINDOW", 0)
    monkeypatch.setattr(devices, "LARGE_SEARCH", 0)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(runtime.cuda, "is_available", lambda: False)


@pytest.fixture
def failing_gpu(monkeypatch):
    """It takes a bitmap, and runs out of memory at any work."""
    failure = Mock(side_effect=MemoryError("out of memory"))
    monkeypatch.setattr(runtime, "try_gpu", lambda: "Test GPU")
    monkeypatch.setattr(search, "search_on_device", failure)
    monkeypatch.setattr(columns, "DeviceColumns", lambda _: Mock(count=failure, write=failure))
    return failure


def counted(columns):
    counts = np.zeros(len(EXTENSIONS.items), np.int64)
    columns.count(EXTENSIONS, counts)
    return counts.tolist()


def test_cuda_without_a_gpu_is_refused_at_the_start(no_gpu):
    with pytest.raises(SettingsError, match="device cuda: no working GPU"):
        Device("cuda")


def test_auto_without_a_gpu_says_once_that_it_uses_the_cpu(no_gpu, all_is_large, caplog):
    device = Device("auto")
    assert isinstance(device.columns(BITMAP), HostColumns)
    assert listed(device.search(*SEARCH)) == listed(search_on_host(*SEARCH))
    assert caplog.text.count("Counting on the CPU") == 1


@pytest.mark.parametrize("choice", ["auto", "cpu"])
def test_small_work_stays_on_the_cpu(failing_gpu, choice):
    assert isinstance(Device(choice).columns(BITMAP), HostColumns)
    Device(choice).search(*SEARCH)
    failing_gpu.assert_not_called()


def test_weighted_bitmaps_stay_on_the_cpu(failing_gpu):
    weighted = BITMAP._replace(weights=np.ones(512, np.int64))
    assert isinstance(Device("cuda").columns(weighted), HostColumns)


def test_auto_repeats_a_failed_search_on_the_cpu_and_stays_there(failing_gpu, all_is_large, caplog):
    device = Device("auto")
    for _ in range(2):
        assert listed(device.search(*SEARCH)) == listed(search_on_host(*SEARCH))
    assert failing_gpu.call_count == 1
    assert "Test GPU" in caplog.text
    assert "out of memory" in caplog.text


def test_auto_replaces_lost_columns_with_the_cpus(failing_gpu, all_is_large):
    device = Device("auto")
    with pytest.raises(DeviceLostError):
        counted(device.columns(BITMAP))
    assert counted(device.columns(BITMAP)) == counts_of(EXTENSIONS, MATRIX, MATRIX[:0]).tolist()


@pytest.mark.parametrize("mode", ["exact", "genetic"])
@pytest.mark.parametrize("calls", [0, 1, 4, 9])
def test_a_gpu_that_dies_in_a_slide_changes_no_report(
    failing_gpu, monkeypatch, caplog, mode, calls
):
    lives = iter(range(calls))

    class MortalColumns(HostColumns):
        def count(self, extensions, counts):
            super().count(extensions, counts)
            if next(lives, None) is None:
                raise MemoryError

    def reports(device):
        settings = MiningSettings(
            window=400, slide=100, min_support=0.1, search=mode, device=device
        )
        return [
            list(each.itemsets)
            for each in ListingMiner("window", settings).feed(
                transactions(drifting(0, 3000, drift=100))
            )
        ]

    monkeypatch.setattr(columns, "DeviceColumns", MortalColumns)
    monkeypatch.setattr(devices, "LARGE_WINDOW", 0)
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    assert reports("auto") == reports("cpu")
    assert caplog.text.count("The GPU failed") == 1


def test_a_failure_of_a_gpu_that_was_asked_for_is_one_clear_error(failing_gpu):
    with pytest.raises(EbbmineError, match=r"the GPU failed \(out of memory\)"):
        Device("cuda").search(*SEARCH)


def test_small_work_never_imports_the_gpu_code():
    script = (
        "import sys, matrices; from ebbmine.models.index.device import Device;"
        "Device('auto').search(*matrices.search_of(matrices.random_matrix(0, 99, 5), 9)[1]);"
        "print([name for name in sys.modules if name.endswith(('.cuda', 'numba_cuda'))])"
    )
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables).strip() == b"[]"
