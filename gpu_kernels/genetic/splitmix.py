"""A counter-based generator (SplitMix64): a draw depends on who asks, never on when."""

import numpy as np

from ..jit import helper

# Every constant is unsigned, or numba would turn the mixed arithmetic into floats.
STEP = np.uint64(0x9E3779B97F4A7C15)


@helper
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def split(random_state: np.uint64, number: int) -> np.uint64:
    """Random bits that are independent for each `number`, and can be split again."""
    return mix(random_state + STEP * np.uint64(number + 1))


@helper
def below(random_state: np.uint64, limit: int) -> int:
    """A whole number from zero up to `limit`, which is at most 2**32."""
    return np.int64(((random_state >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


@helper
def happens(random_state: np.uint64, rate: float) -> bool:
    return below(random_state, 2**32) < rate * 2**32
