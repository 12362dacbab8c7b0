"""Weighted support counting on the CPU."""

from itertools import combinations

import numpy as np
import pytest

from ebbmine.gpu_kernels.bitmap import WORD, Bitmap, Extensions, blank_columns
from ebbmine.gpu_kernels.cpu.counting import count_extensions


@pytest.mark.parametrize("words", [8, 40])
def test_weights_add_up_exactly_in_tidsets_of_any_density(words):
    rng = np.random.default_rng(words)
    shares = np.array([0, 0.002, 0.03, 0.1, 0.5, 0.9, 1])
    held = rng.random((len(shares), words * WORD)) < shares[:, None]
    columns = blank_columns(len(shares), words)
    columns[:] = np.packbits(held, axis=1, bitorder="little").view(np.uint64)
    weights = rng.integers(-(2**44), 2**45, words * WORD)
    triples = np.array([*combinations(range(len(shares)), 3)], np.int32)

    counts = np.zeros(len(triples), np.int64)
    extensions = Extensions(
        triples[:, :2].copy(), np.arange(len(triples) + 1), triples[:, 2].copy()
    )
    count_extensions(Bitmap(columns, words, weights), extensions, counts)
    assert counts.tolist() == (held[triples].all(axis=1) @ weights).tolist()
