"""Ranking a target's rules, so that the first few are short and say different things."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM
from ..settings import MiningSettings
from .listing import Rules, Tallies
from .significance import log_fisher

MOST_EXPLANATIONS = 5
_CONTENDERS = 2000
_LOG_SIGNIFICANT = np.log(0.05)
_LOG_EXCESS = np.log(1e-3)
_MOST_OVERLAP = 0.5
_LEAST_KEPT = 0.75  # Of a rule's leverage, for a longer one to stand in for it.


class Causes(NamedTuple):
    rules: Rules
    concise: Bools
    """Whether the rule needs each of its items."""
    scale: float
    """What a count of one is worth in a test of significance."""
    count_with: Callable[[Int32s, Int32s], Floats]
    """Two rows, the hits and all holders, for one antecedent joined to each of many."""


def lead_with_explanations(causes: Causes, settings: MiningSettings) -> Rules:
    """The explanations, and then all other rules by falling leverage."""
    rules = causes.rules
    tallies = rules.tallies
    order = np.argsort(-tallies.leverage(rules.total or 1), kind="stable")
    strong = tallies.reach(settings.min_confidence or 0, settings.min_lift, rules.total)
    fit = strong & causes.concise & (rules.log_p < _LOG_SIGNIFICANT)
    contenders = order[fit[order]][:_CONTENDERS]
    leaders: list[int] = []
    while len(contenders) and len(leaders) < MOST_EXPLANATIONS:
        leaders.append(_sharpened(causes, contenders))
        contenders = contenders[_distinct(causes, leaders[-1], contenders)]
    order = np.concatenate((np.array(leaders, np.int64), order[~np.isin(order, leaders)]))
    return replace(rules.take(order), leading=len(leaders))


def _sharpened(causes: Causes, contenders: Int64s) -> int:
    """The first contender, or a longer one outside of which the first explains nothing.

    A cause and its subsets have nearly the same leverage, so chance may put a subset first.
    """
    tallies, total = causes.rules.tallies.take(contenders), causes.rules.total
    leverage, best = tallies.leverage(total), 0
    while True:
        own = tallies.take(slice(best, best + 1))
        size = own.sizes[0]
        longer = (_shared_items(own, tallies) == size) & (tallies.sizes > size)
        rest = own.both - tallies.both, own.antecedent - tallies.antecedent
        longer &= ~_has_excess(causes, rest, tallies) & (leverage >= _LEAST_KEPT * leverage[0])
        if not longer.any():
            return int(contenders[best])
        best = int(longer.argmax())


def _distinct(causes: Causes, leader: int, contenders: Int64s) -> Bools:
    """Which contenders explain something without the leader, and are no rewording of it."""
    own = causes.rules.tallies.take(slice(leader, leader + 1))
    others = causes.rules.tallies.take(contenders)
    hits, held = causes.count_with(own.antecedents[0], others.antecedents)
    reworded = (_shared_items(own, others) > 0) & (hits > _MOST_OVERLAP * others.both)
    return _has_excess(causes, (others.both - hits, others.antecedent - held), own) & ~reworded


def _shared_items(own: Tallies, others: Tallies) -> Int64s:
    items = own.antecedents[own.antecedents != NO_ITEM]
    shared: Int64s = np.isin(others.antecedents, items).sum(axis=1)
    return shared


def _has_excess(causes: Causes, rest: tuple[Floats, Floats], outside: Tallies) -> Bools:
    """Whether some hits and holders stand out among the transactions outside of a rule."""
    counts = *rest, outside.consequent - outside.both, causes.rules.total - outside.antecedent
    return log_fisher(*(count * causes.scale for count in counts)) < _LOG_EXCESS
