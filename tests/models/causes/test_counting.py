"""What the search counts with, against sums over the rows."""

import numpy as np
import pytest

from ebbmine.models.causes.name_notes import NameNotes
from ebbmine.models.causes.parts import Parts
from ebbmine.models.causes.ranges import NumericField
from ebbmine.models.causes.subgroups import Sample
from ebbmine.models.data.ragged import offsets_of
from ebbmine.models.data.rows import Rows


@pytest.mark.parametrize("weighted", [False, True])
def test_a_samples_lengths_and_histograms_are_those_of_its_rows(weighted):
    rng = np.random.default_rng(0)
    held, chosen, bins = (
        rng.random((300, 4)) < 0.6,
        rng.random(300) < 0.8,
        rng.integers(9, size=300),
    )
    weights = rng.integers(1, 99, 300) if weighted else np.ones(300, int)
    items = held.nonzero()[1].astype(np.int32)
    rows = Rows(offsets_of(held.sum(axis=1)), items, weights if weighted else None)
    sample = Sample(Parts(lambda: [rows.between(0, 70), rows.between(70, 300)]), chosen, 4)
    sample.hold(np.arange(4), [NumericField("", [], [], each) for each in (bins, 8 - bins)])

    assert list(sample.lengths()) == list(np.bincount(held.sum(axis=1), weights * chosen))
    wanted = np.bincount(bins, weights * (chosen & held[:, 1] & held[:, 3]), 9).tolist()
    assert sample.histograms((1, 3), 9).tolist() == [wanted, wanted[::-1]]


def test_a_name_is_read_once_and_an_id_again_when_it_has_another():
    notes, read = NameNotes(), []

    def lengths(names):
        read.extend(names)
        return list(map(len, names))

    for names in ["a", "bb"], ["a", "bb", "ccc"], ["a", "dddd", "ccc"]:
        assert notes.follow(names).of("length", lengths).tolist() == list(map(len, names))
    assert read == ["a", "bb", "ccc", "dddd"]
