"""A journal against a plain dictionary."""

import random

import pytest

from ebbmine.models.store.journal import LONGEST_TAIL, Journal, read_journal


@pytest.mark.parametrize("keys", [5, 300, 3000])
def test_a_journal_reads_back_and_its_bytes_follow_the_changes_and_the_size(keys):
    rng, journal, plain, stored = random.Random(keys), Journal(), {}, {}
    changed = paged = 0
    for step in range(400):
        leaving = 0.2 if step % 200 < 120 else 1
        for key in rng.choices(range(keys), k=rng.choice([0, 1, 10, 200])):
            if rng.random() < leaving:
                journal.discard(key)
                plain.pop(key, None)
            else:
                plain[key] = rng.randbytes(rng.randrange(60))
                journal.put(key, plain[key])
                changed += len(plain[key]) + 5
        head, fresh, live = journal.write()
        assert not fresh.keys() & stored.keys()
        stored = {page: (stored | fresh)[page] for page in live}
        paged += sum(map(len, fresh.values()))
        assert read_journal(head, stored, int) == plain
        assert len(head) < LONGEST_TAIL + 10
        assert sum(map(len, stored.values())) <= 2 * sum(len(each) + 5 for each in plain.values())
    assert paged <= 2 * changed
