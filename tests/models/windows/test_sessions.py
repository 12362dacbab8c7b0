from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbmine import EbbmineError, Transactions
from ebbmine.models.store import journal
from ebbmine.models.windows.sessions import Sessions

GAP = 10
IDS, GROUPS = ["u", "v", ""], ["x", "y"]
LINES = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 1), st.integers(0, 80), st.sampled_from("abcde")),
    max_size=40,
)


def limits(grace, max_basket=99):
    return timedelta(milliseconds=GAP), timedelta(milliseconds=grace), max_basket


def as_lines(lines):
    groups, ids, times = (np.array([line[at] for line in lines], np.int64) for at in range(3))
    return replace(
        Transactions.from_baskets([[line[3]] for line in lines]),
        times=times,
        groups=groups.astype(np.int32),
        group_names=GROUPS,
        ids=ids.astype(np.int32),
        id_names=IDS,
    )


def listed(baskets):
    return [
        (int(time), baskets.group_names[baskets.groups[row]], sorted(baskets.basket(row)))
        for row, time in enumerate(baskets.times)
    ]


def naive_sessions(lines):
    sessions = []
    for group, key, time, item in sorted(lines):
        if not sessions or sessions[-1][0] != (group, key) or time >= sessions[-1][1]:
            sessions.append([(group, key), None, set()])
        sessions[-1][1] = time + GAP
        sessions[-1][2].add(item)
    return sorted((end, GROUPS[key[0]], sorted(items)) for key, end, items in sessions)


@given(LINES)
def test_lines_within_grace_give_the_oracles_sessions_in_order_of_their_ends(lines):
    sessions = Sessions(*limits(grace=80))
    found = listed(sessions.feed(as_lines(lines))) + listed(sessions.finish())
    assert sorted(found) == naive_sessions(lines)
    assert [time for time, *_ in found] == sorted(time for time, *_ in found)
    assert (len(sessions), sessions.memory) == (0, 0)


@given(LINES, st.lists(st.integers(0, 40), max_size=12), st.integers(0, 20))
def test_cuts_and_restarts_change_nothing_even_for_late_lines(lines, cuts, grace):
    whole = Sessions(*limits(grace, max_basket=3))
    expected = listed(whole.feed(as_lines(lines))) + listed(whole.finish())
    sessions, found, stored = Sessions(*limits(grace, max_basket=3)), [], {}
    for start, end in pairwise([0, *sorted(cuts), len(lines) + 40]):
        found += listed(sessions.feed(as_lines(lines[start:end])))
        with patch.object(journal, "LONGEST_TAIL", 20):
            head, fresh, live = sessions.snapshot()
        stored = {page: (stored | fresh)[page] for page in live}
        if end % 2:
            sessions = Sessions(*limits(grace, max_basket=3))
            sessions.restore(head, stored)
    assert found + listed(sessions.finish()) == expected
    assert sessions.set_aside == whole.set_aside


def test_a_basket_ends_only_when_the_streams_time_has_passed_gap_and_grace():
    sessions = Sessions(*limits(grace=5))
    lines = as_lines([(0, 0, 0, "a"), (0, 1, 900, "b"), (0, 0, 3, "c")])
    assert not len(sessions.feed(lines, stream_times=np.zeros(3, np.int64)))
    assert not len(sessions.advance(17))
    assert listed(sessions.advance(18)) == [(13, "x", ["a", "c"])]


def test_a_basket_that_outgrows_the_limit_is_set_aside():
    sessions = Sessions(*limits(grace=0, max_basket=2))
    sessions.feed(as_lines([(0, 0, 0, item) for item in "abcd"] + [(0, 1, 0, "a")] * 3))
    assert (listed(sessions.finish()), sessions.set_aside) == ([(10, "x", ["a"])], 1)


def test_rows_without_an_id_stay_apart_and_keep_their_times():
    sessions = Sessions(*limits(grace=0))
    baskets = sessions.feed(as_lines([(0, 2, 5, "a"), (0, 2, 5, "b")]))
    assert listed(baskets) == [(5, "x", ["a"]), (5, "x", ["b"])]


def test_state_of_another_version_is_refused():
    with pytest.raises(EbbmineError, match="another version"):
        Sessions(*limits(0)).restore(b"\xff" + Sessions(*limits(0)).snapshot().head[1:], {})
