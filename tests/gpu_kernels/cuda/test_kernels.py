"""The CUDA kernels against the CPU and an oracle: on a GPU, or under numba's simulator.

These run from a bare checkout, so they need only numpy, numba and pytest.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from matrices import (
    columns_of,
    count_in,
    counts_of,
    frequent_in,
    listed,
    random_extensions,
    random_matrix,
    search_of,
)

import ebbmine
from ebbmine.gpu_kernels.bitmap import LINE, NO_ITEM, WORD, Bitmap, words_for
from ebbmine.gpu_kernels.cpu.columns import HostColumns
from ebbmine.gpu_kernels.cuda import search
from ebbmine.gpu_kernels.cuda.columns import DeviceColumns
from ebbmine.gpu_kernels.cuda.counting import SEGMENT
from ebbmine.gpu_kernels.cuda.runtime import SIMULATED, cuda
from ebbmine.gpu_kernels.cuda.search import search_on_device
from ebbmine.gpu_kernels.genetic.host import search_on_host
from ebbmine.models.index import device as devices
from ebbmine.models.index.device import Device

pytestmark = [
    pytest.mark.skipif(not cuda.is_available(), reason="no GPU: see test_simulated.py"),
    pytest.mark.filterwarnings("ignore:overflow encountered"),
]
too_slow_to_simulate = pytest.mark.skipif(SIMULATED, reason="needs a real GPU")
SEGMENT_ROWS = SEGMENT * WORD


def counted(columns, extensions):
    counts = np.full(len(extensions.items), 7)
    columns.count(extensions, counts)
    return counts - 7


def same_on_both(arguments):
    itemsets = listed(search_on_device(*arguments))
    assert itemsets == listed(search_on_host(*arguments))
    return itemsets


@pytest.mark.parametrize("rows", [0, 1, 63, 65, SEGMENT_ROWS, 2 * SEGMENT_ROWS + 1])
def test_counts_are_exact_at_awkward_lengths(rows):
    matrix, extensions = random_matrix(rows, rows, 5), random_extensions(rows, 5, 4, 3)
    columns = columns_of(matrix)
    counts = counted(DeviceColumns(Bitmap(columns, columns.shape[1])), extensions)
    assert counts.tolist() == counts_of(extensions, matrix, matrix[:0]).tolist()


@pytest.mark.parametrize(("groups", "width"), [(0, 2), (3, 0), (25, 4)])
def test_leaving_rows_count_negatively_for_any_number_of_itemsets(groups, width):
    matrix, extensions = random_matrix(1, 900, 7), random_extensions(2, 7, groups, width)
    counts = counted(DeviceColumns(Bitmap(columns_of(matrix), LINE)), extensions)
    assert counts.tolist() == counts_of(extensions, *np.split(matrix, [LINE * WORD])).tolist()


def weighed(extensions, matrix, weights):
    prefixes, starts, items = extensions
    itemsets = np.column_stack((np.repeat(prefixes, np.diff(starts), axis=0), items))
    return [weights[: len(matrix)][matrix[:, x[x != NO_ITEM]].all(axis=1)].sum() for x in itemsets]


@pytest.mark.parametrize("rows", [0, 65, SEGMENT_ROWS + 1])
def test_weighted_counts_are_exact_and_follow_the_weights_of_written_words(rows):
    matrix, extensions = random_matrix(rows, rows, 5), random_extensions(rows, 5, 3, 3)
    bits, rng = columns_of(matrix), np.random.default_rng(rows)
    weights = rng.integers(-(2**44), 2**45, bits.shape[1] * WORD)
    columns = DeviceColumns(Bitmap(bits, 0, weights))  # The signs take the place of `added`.
    assert counted(columns, extensions).tolist() == weighed(extensions, matrix, weights)
    words = np.arange(words_for(rows))[:0:-3]
    columns.write(0, words, bits[:, words])
    weights.reshape(-1, WORD)[words] *= -3
    assert counted(columns, extensions).tolist() == weighed(extensions, matrix, weights)


@pytest.mark.parametrize("kind", [HostColumns, DeviceColumns])
@pytest.mark.parametrize("words", [[], [15, 0, 7]])
def test_words_are_read_back_as_they_are(kind, words):
    columns, bits = columns_of(random_matrix(3, 1000, 6)), np.zeros((4, 8), np.uint64)
    kind(Bitmap(columns, 16)).read(np.array(words, np.int64), bits, 2)
    assert bits.tolist() == np.pad(columns[:4, words], ((0, 0), (2, 6 - len(words)))).tolist()


def test_written_words_replace_the_old_as_on_the_cpu():
    matrix, extensions = random_matrix(3, 1000, 6), random_extensions(4, 6, 5, 2)
    twins = [kind(Bitmap(columns_of(matrix), 16)) for kind in (HostColumns, DeviceColumns)]
    before = counted(twins[0], extensions)
    for columns in twins:
        columns.write(2, np.array([15, 0, 7]), columns_of(random_matrix(5, 190, 4)))
        columns.write(0, np.array([3]), np.zeros((6, 1), np.uint64))
        columns.write(6, np.array([3]), np.zeros((0, 8), np.uint64))
    on_host, on_device = (counted(columns, extensions).tolist() for columns in twins)
    assert on_device == on_host != before.tolist()


@pytest.mark.parametrize(
    ("rows", "min_count"), [(0, 1), (1, 1), (65, 20), (SEGMENT_ROWS + 1, SEGMENT_ROWS // 8)]
)
def test_the_search_finds_every_itemset_as_the_cpu_does(rows, min_count):
    matrix, arguments = search_of(random_matrix(7, rows, 5), min_count, population=15)
    assert sorted(same_on_both(arguments)) == sorted(frequent_in(matrix, min_count).items())


def test_short_searches_match_the_cpu():
    matrix, arguments = search_of(random_matrix(8, 300, 9), 30, "surprises", population=11)
    itemsets = same_on_both(arguments)
    assert len(itemsets) > matrix.shape[1]
    assert all(count == count_in(matrix, itemset) for itemset, count in itemsets)


@pytest.mark.parametrize("budget", [3, 8, 13])
def test_a_full_archive_ends_both_searches_at_the_same_child(budget):
    _, arguments = search_of(np.ones((70, 8), bool), 70, budget=budget, population=21)
    assert len(same_on_both(arguments)) == budget


def test_more_room_and_more_launches_change_no_itemset(monkeypatch):
    monkeypatch.setattr(search, "GROWTH", 1)
    monkeypatch.setattr(search, "CHILDREN_PER_LAUNCH", 18)
    monkeypatch.setattr(search, "_most_seen", 0)
    _, arguments = search_of(np.ones((3, 6), bool), 2, population=9, generations=5)
    assert len(same_on_both(arguments)) > 15


def through_a_device(seed):
    device = Device("cuda")
    matrix, arguments = search_of(random_matrix(seed, 99, 5), 20, population=8, generations=2)
    extensions = random_extensions(seed, matrix.shape[1], 2, 1)
    counts = counted(device.columns(Bitmap(arguments[0], LINE)), extensions)
    assert counts.tolist() == counts_of(extensions, matrix, matrix[:0]).tolist()
    return listed(device.search(*arguments)) == listed(search_on_host(*arguments))


def test_kernels_run_from_worker_threads():
    with ThreadPoolExecutor(1 if SIMULATED else 4) as pool:  # The simulator runs one at a time.
        assert all(pool.map(through_a_device, range(2 if SIMULATED else 16)))


def test_kernels_run_in_a_child_process():
    script = f"import runpy; assert runpy.run_path({__file__!r})['through_a_device'](1)"
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=variables, check=True)


def mined(device, miner, matrix, **settings):
    """The itemsets or causes of each report."""
    pytest.importorskip("ebbmine.pipeline.api", reason="needs the whole package")
    miner = getattr(ebbmine, miner)(device=device, min_support=0.1, kind="all", **settings)
    reports = miner.update([row.nonzero()[0].tolist() for row in matrix])
    return [list(each.rules() if "target" in settings else each.itemsets) for each in reports]


@pytest.mark.parametrize("mode", ["exact", "genetic"])
def test_the_window_miner_reports_the_same_on_both_devices(mode, monkeypatch):
    window = pytest.importorskip("ebbmine.models.windows.window", reason="needs the whole package")
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    settings = {"window": 140, "slide": 70, "search": mode, "population": 8, "generations": 3}
    reports = partial(mined, miner="WindowMiner", matrix=random_matrix(12, 210, 5), **settings)
    assert reports("cuda") == reports("cpu") != [[]] * 3


@too_slow_to_simulate
@pytest.mark.parametrize(
    ("miner", "settings"),
    [
        ("WindowMiner", {"window": 40_000, "slide": 5000}),
        ("WindowMiner", {"window": 40_000, "slide": 5000, "target": "3"}),
        ("FadingMiner", {"half_life": 10_000, "every": 5000}),
    ],
)
def test_miners_follow_a_drifting_stream_alike_on_every_device(miner, settings, monkeypatch):
    for name in ("START", "LARGE_SEARCH", "LARGE_COUNT", "LEAST_WIDTH", "SENT_WORD"):
        monkeypatch.setattr(devices, name, 1)
    counts = Mock(side_effect=DeviceColumns.count)
    monkeypatch.setattr(DeviceColumns, "count", lambda *arguments: counts(*arguments))
    matrix = np.vstack([random_matrix(seed, 30_000, 18) for seed in range(4)])
    expected = mined("cpu", miner, matrix, **settings)
    assert any(expected)
    for device in ("cuda", "auto"):
        counts.reset_mock()
        assert mined(device, miner, matrix, **settings) == expected
        assert counts.called


@too_slow_to_simulate
@pytest.mark.parametrize("purpose", ["surprises", "everything"])
@pytest.mark.parametrize(("rows", "items", "density"), [(300_001, 24, 0.5), (20_000, 1500, 0.01)])
def test_large_searches_match_the_cpu_however_threads_race(purpose, rows, items, density):
    _, (*bitmap, plan) = search_of(
        random_matrix(9, rows, items, density), rows // 300, purpose, 20_000
    )
    for population in (100, 4097, 70_000):
        assert same_on_both((*bitmap, plan._replace(population=population)))


@too_slow_to_simulate
@pytest.mark.parametrize("weighted", [False, True])
def test_many_itemsets_over_many_segments_match_the_cpu(weighted):
    columns = columns_of(random_matrix(10, 3_000_000, 20))
    weights = np.random.default_rng(0).integers(-(2**36), 2**37, columns.shape[1] * WORD)
    bitmap = Bitmap(columns, 1001 * LINE, weights if weighted else None)
    extensions = random_extensions(11, 20, 2000, 5, most_in_group=100)
    assert np.array_equal(*(counted(x(bitmap), extensions) for x in (HostColumns, DeviceColumns)))
