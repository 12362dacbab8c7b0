"""The genetic search on the CPU, from bitmap to itemsets."""

from itertools import combinations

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

from ebbmine.gpu_kernels.bitmap import NO_ITEM, Bitmap
from ebbmine.gpu_kernels.cpu import columns, threads
from ebbmine.gpu_kernels.genetic import host
from ebbmine.gpu_kernels.genetic.breeding import roulette
from ebbmine.gpu_kernels.genetic.chromosomes import cross, flip
from ebbmine.gpu_kernels.genetic.host import search_on_host

# The generator's arithmetic wraps around, which only uncompiled numpy remarks on.
uncompiled = pytest.mark.filterwarnings("ignore:overflow encountered")


def chromosome(*genes):
    return np.array([*genes, *[NO_ITEM] * (4 - len(genes))], np.int32)


def found_in(matrix, min_count, purpose="everything", **changes):
    return listed(search_on_host(*search_of(matrix, min_count, purpose, **changes)[1]))


@pytest.fixture
def three_eager_threads(monkeypatch):
    def enable():
        monkeypatch.setattr(threads, "CORES", 3)
        monkeypatch.setattr(threads, "WORK_OF_A_THREAD", 1)

    return enable


def test_the_wheel_gives_each_itemset_its_share():
    wheel = np.cumsum([0, 5, 1, 3, 2, 9, 77])
    assert np.bincount([roulette(wheel, 5, np.uint64(ball)) for ball in range(20)]).tolist() == [
        5,
        1,
        3,
        2,
        9,
    ]


@uncompiled
@pytest.mark.parametrize(
    ("cut", "genes"), [(0, (0, 5, 7)), (3, (1, 5, 7)), (5, (1, 4, 5, 7)), (7, (1, 4, 6, 7))]
)
def test_crossover_takes_the_mother_before_the_cut_and_the_father_after(cut, genes):
    child = chromosome(9, 9, 9, 9)
    size, _ = cross(chromosome(1, 4, 6), chromosome(0, 5, 7), cut, child)
    assert (size, child.tolist()) == (len(genes), chromosome(*genes).tolist())


@pytest.mark.parametrize("gene", range(7))
def test_mutation_flips_one_gene(gene):
    genes, expected = chromosome(1, 3, 5), sorted({1, 3, 5} ^ {gene})
    assert flip(genes, 3, gene) == len(expected)
    assert genes.tolist() == chromosome(*expected).tolist()


@pytest.mark.parametrize("rows", [0, 1, 2, 63, 64, 65, 513, 70_000])
def test_a_small_lattice_is_found_whole_with_exact_counts(rows):
    matrix, arguments = search_of(random_matrix(rows, rows, 9), rows // 8 + 1)
    itemsets = listed(search_on_host(*arguments))
    assert sorted(itemsets) == sorted(frequent_in(matrix, rows // 8 + 1).items())


@pytest.mark.parametrize("purpose", ["surprises", "everything"])
@pytest.mark.parametrize("seed", range(8))
def test_itemsets_are_distinct_and_frequent_at_any_effort(purpose, seed):
    rng = np.random.default_rng(seed)
    changes = {"population": int(rng.integers(2, 300)), "max_size": int(rng.integers(1, 6))}
    changes |= {"crossover": rng.random(), "mutation": rng.random(), "guide_words": seed + 1}
    matrix, arguments = search_of(random_matrix(seed, 700, 30, 0.3), 25, purpose, 900, **changes)
    itemsets = listed(search_on_host(*arguments))
    assert 0 < len(dict(itemsets)) == len(itemsets) <= 900
    for itemset, count in itemsets:
        assert list(itemset) == sorted(set(itemset))
        assert len(itemset) <= changes["max_size"]
        assert count == count_in(matrix, itemset) >= 25


def test_pairs_are_found_among_thousands_of_items():
    matrix = np.repeat(np.eye(1500, dtype=bool), 5, axis=0).repeat(2, axis=1)
    pairs = {itemset for itemset, _ in found_in(matrix, 5) if len(itemset) > 1}
    assert len(pairs) >= 0.99 * 1500
    assert pairs <= {(item, item + 1) for item in range(0, 3000, 2)}


def test_long_itemsets_are_reached():
    assert (tuple(range(13)), 3) in found_in(np.ones((3, 13), bool), 3)


def test_a_burst_is_found_though_the_guide_is_a_small_sample():
    matrix = np.zeros((200_000, 3), bool)
    matrix[123_456 : 123_456 + 5000] = True
    assert ((0, 1, 2), 5000) in found_in(matrix, 5000)


def test_an_explosion_stops_at_the_budget_with_every_subset_found():
    itemsets = dict(found_in(np.ones((2, 60), bool), 2, budget=5000))
    assert len(itemsets) == 5000
    assert all(part in itemsets for x in itemsets for part in combinations(x, max(len(x) - 1, 1)))


def test_without_crossover_or_mutation_only_the_items_are_found():
    matrix = np.ones((9, 4), bool)
    assert len(found_in(matrix, 9, crossover=0.0, mutation=0.0)) == 4
    assert len(found_in(matrix, 9, crossover=1.0, mutation=0.0)) == 15
    assert len(found_in(matrix, 9, crossover=0.0, mutation=1.0)) == 15


def test_the_seed_decides_the_itemsets_and_neither_room_nor_threads_do(
    monkeypatch, three_eager_threads
):
    matrix = random_matrix(1, 3000, 16)
    itemsets = found_in(matrix, 200, seed=1)
    assert itemsets != found_in(matrix, 200, seed=2)
    monkeypatch.setattr(host, "FIRST_CHILDREN", 0)
    assert itemsets == found_in(matrix, 200, seed=1)
    three_eager_threads()
    assert itemsets == found_in(matrix, 200, seed=1)


@pytest.mark.parametrize("groups", [0, 1, 9, 60])
def test_counts_are_exact_when_threads_share_itemsets_or_segments(
    groups, monkeypatch, three_eager_threads
):
    matrix, extensions = random_matrix(2, 5300, 8), random_extensions(3, 8, groups, 3)
    counts = np.ones(len(extensions.items), np.int64)
    three_eager_threads()
    monkeypatch.setattr(columns, "WORK_OF_A_THREAD", 0)
    monkeypatch.setattr(columns, "SEGMENT", 16)
    columns.HostColumns(Bitmap(columns_of(matrix), 24)).count(extensions, counts)
    assert np.array_equal(counts - 1, counts_of(extensions, *np.split(matrix, [24 * 64])))
