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
from ebbmine.gpu_kernels.cuda import columns, runtime, search, warm_up
from ebbmine.gpu_kernels.genetic.host import search_on_host
from ebbmine.models.errors import EbbmineError, SettingsError
from ebbmine.models.index import device as devices
from ebbmine.models.index.device import Device
from ebbmine.models.question import Question
from ebbmine.models.windows import window

MATRIX, SEARCH = search_of(random_matrix(0, 200, 6), 30)
BITMAP = Bitmap(columns_of(MATRIX), 8)
EXTENSIONS = random_extensions(0, MATRIX.shape[1], 4, 2)
COUNTS = counts_of(EXTENSIONS, MATRIX, MATRIX[:0]).tolist()


@pytest.fixture
def all_is_large(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    for name in ("START", "LARGE_SEARCH", "LARGE_COUNT", "LEAST_WIDTH"):
        monkeypatch.setattr(devices, name, 0)
    monkeypatch.setattr(devices, "SENT_WORD", 0.01)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(runtime.cuda, "is_available", lambda: False)
    warm_up.start_gpu.cache_clear()


@pytest.fixture
def failing_gpu(monkeypatch):
    """It takes a bitmap, and runs out of memory at any work."""
    failure = Mock(side_effect=MemoryError("out of memory"))
    monkeypatch.setattr(warm_up, "start_gpu", lambda: "Test GPU")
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
    assert counted(device.columns(BITMAP)) == COUNTS
    assert listed(device.search(*SEARCH)) == listed(search_on_host(*SEARCH))
    assert caplog.text.count("Counting on the CPU") == 1


@pytest.mark.parametrize("choice", ["auto", "cpu"])
def test_small_work_stays_on_the_cpu(failing_gpu, choice):
    assert counted(Device(choice).columns(BITMAP)) == COUNTS
    Device(choice).search(*SEARCH)
    failing_gpu.assert_not_called()


@pytest.fixture
def copies(failing_gpu, monkeypatch):
    """The bitmaps that are sent to a GPU, which works."""
    sent = []

    def send(bitmap):
        sent.append(Mock(wraps=HostColumns(bitmap._replace(columns=bitmap.columns.copy()))))
        return sent[-1]

    monkeypatch.setattr(columns, "DeviceColumns", send)
    return sent


@pytest.mark.parametrize("choice", ["auto", "cuda"])
def test_weighted_bitmaps_go_to_the_gpu(copies, all_is_large, choice):
    weighted = BITMAP._replace(weights=np.full(512, 3))
    assert counted(Device(choice).columns(weighted)) == [3 * count for count in COUNTS]
    assert [copy.count.call_count for copy in copies] == [1]


def test_auto_loads_cuda_only_once_the_cpu_has_worked_as_long(copies, all_is_large, monkeypatch):
    monkeypatch.setattr(devices, "START", 3 * len(COUNTS) * 8)
    window = Device("auto").columns(BITMAP)
    assert [(counted(window), len(copies)) for _ in range(4)] == [(COUNTS, n) for n in (0, 0, 1, 1)]


def test_auto_keeps_a_copy_up_to_date_only_while_counts_repay_it(copies, all_is_large):
    window, matrix = Device("auto").columns(Bitmap(columns_of(MATRIX), 8)), MATRIX.copy()
    counted(window)
    for seed, writes in enumerate([1, 2, 1, 50, 1]):
        matrix[64:128] = random_matrix(seed, 64, matrix.shape[1])
        for _ in range(writes):
            window.write(0, np.array([1]), columns_of(matrix[64:128]))
        assert counted(window) == counts_of(EXTENSIONS, matrix, matrix[:0]).tolist()
    assert [copy.count.call_count for copy in copies] == [4, 2]
    assert copies[0].write.call_count <= 4 + 8  # Eight writes cost as much as a new copy.


def test_auto_repeats_a_failed_search_on_the_cpu_and_stays_there(failing_gpu, all_is_large, caplog):
    device = Device("auto")
    for _ in range(2):
        assert listed(device.search(*SEARCH)) == listed(search_on_host(*SEARCH))
    assert failing_gpu.call_count == 1
    assert "Test GPU" in caplog.text
    assert "out of memory" in caplog.text


def test_auto_repeats_a_failed_count_on_the_cpu_and_stays_there(failing_gpu, all_is_large):
    device = Device("auto")
    window = device.columns(BITMAP)
    assert counted(window) == counted(window) == counted(device.columns(BITMAP)) == COUNTS
    assert failing_gpu.call_count == 1


@pytest.mark.parametrize("mode", ["exact", "genetic"])
@pytest.mark.parametrize("calls", [0, 1, 4, 9])
def test_a_gpu_that_dies_in_a_slide_changes_no_report(
    failing_gpu, all_is_large, monkeypatch, caplog, mode, calls
):
    lives = iter(range(calls))

    class MortalColumns(HostColumns):
        def count(self, extensions, counts):
            if next(lives, None) is None:
                raise MemoryError
            super().count(extensions, counts)

    def reports(device):
        settings = Question(window=400, slide=100, min_support=0.1, search=mode, device=device)
        return [
            list(each.itemsets)
            for each in ListingMiner("window", settings).feed(
                transactions(drifting(0, 3000, drift=100))
            )
        ]

    monkeypatch.setattr(columns, "DeviceColumns", MortalColumns)
    monkeypatch.setattr(devices, "LARGE_SEARCH", 2**62)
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
