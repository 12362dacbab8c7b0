"""Retesting the changes already reported, whose transactions the search leaves out."""

import numpy as np

from ...gpu_kernels.arrays import Int64s, Words
from ...gpu_kernels.jit import kernel
from .contrast import LEAST_ODDS_RATIO, divergence, has_moved

SETTLED, TURNED = 1, 2  # Zero is for one that has stayed as it was.
_EVIDENCE_OF_TURN = 12  # Needs no allowance for a search, only for having been found by one.
_ESCALATION = 4.0  # The odds ratio at which a change that goes on is news again.


@kernel
def follow_up(
    tidsets: Words,
    counts: Int64s,
    states: Int64s,
    size: int,
    starts: tuple[int, int],
    uncovered: Words,
) -> Int64s:
    """Judge each incident, and take those that the baseline has yet to pass out of `uncovered`.

    A state is `rising`, `slide`, `count` and `size`. `starts` has the first slides of the baseline
    and of the newest period. An incident may have begun late in its own period, so it settles at
    its level in the next.
    """
    verdicts = np.zeros(len(states), np.int64)
    for each in range(len(states)):
        was_rising, slide, count, old_size = states[each]
        new, new_size, old = float(counts[each, 0]), float(size), float(count)
        evidence = divergence(new, new_size, old, float(old_size))
        goes_on = (evidence > 0) == was_rising
        if goes_on and slide == starts[1] - 1:
            verdicts[each] = SETTLED
        elif abs(evidence) > _EVIDENCE_OF_TURN:
            ratio = _ESCALATION if goes_on else LEAST_ODDS_RATIO
            if has_moved(new, new_size, old, float(old_size), evidence > 0, ratio):
                verdicts[each] = TURNED
        if slide >= starts[0] or verdicts[each] == TURNED:
            for word in range(len(uncovered)):
                uncovered[word] &= ~tidsets[each, word]
    return verdicts
