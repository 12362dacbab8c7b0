"""Redundancy-aware ranking of a target's rules: the first few are short and overlap little."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM
from ..question import Question
from ..rules.listing import Rules, RuleSupports
from ..rules.significance import log_fisher

MOST_EXPLANATIONS = 5
_MOST_CANDIDATES = 2000
_LOG_SIGNIFICANT = math.log(0.05)
_LOG_EXCESS = math.log(1e-3)
_MOST_OVERLAP = 0.5
_LEAST_KEPT = 0.75  # Of a rule's leverage, for a longer one to stand in for it.
_SHARPER = 2  # Times the confidence, for two longer rules to stand in for one.


class Causes(NamedTuple):
    rules: Rules
    concise: Bools
    """Whether the rule needs each of its items."""
    scale: float
    """What a count of one is worth in a test of significance."""
    count_with: Callable[[Int32s, Int32s], Floats]
    """Two rows, joint and antecedent support, for one antecedent joined to each of many."""


def lead_with_explanations(causes: Causes, settings: Question) -> Rules:
    """The explanations, and then all other rules by falling leverage."""
    rules = causes.rules
    supports = rules.supports
    order = np.argsort(-supports.leverage(rules.total or 1), kind="stable")
    strong = supports.reach(settings.min_confidence or 0, settings.min_lift, rules.total)
    fit = strong & causes.concise & (rules.log_p < _LOG_SIGNIFICANT)
    candidates = order[fit[order]][:_MOST_CANDIDATES]
    leaders: list[int] = []
    while len(candidates) and len(leaders) < MOST_EXPLANATIONS:
        leaders.append(_sharpened(causes, candidates))
        candidates = candidates[_distinct(causes, leaders[-1], candidates)]
    order = np.concatenate((np.array(leaders, np.int64), order[~np.isin(order, leaders)]))
    return replace(rules.take(order), leading=len(leaders))


def _sharpened(causes: Causes, candidates: Int64s) -> int:
    """The first candidate, unless it explains nothing outside of one or two longer ones.

    A cause and its subsets have nearly the same leverage, so chance may put a subset first. And
    the item that two causes share has more than either.
    """
    supports = causes.rules.supports.take(candidates)
    leverage, counts, best = (supports.leverage(causes.rules.total), _stacked(supports), 0)
    while True:
        size, own = supports.sizes[best], counts[:, best : best + 1]
        longer = (_shared_items(supports.antecedents[best], supports) == size) & (
            supports.sizes > size
        )
        enough = leverage >= _LEAST_KEPT * leverage[best]
        if (alone := longer & enough & ~_has_excess(causes, own - counts, counts)).any():
            best = int(alone.argmax())
            continue
        sharp = np.flatnonzero(
            longer & (supports.confidence > _SHARPER * supports.confidence[best])
        )
        if len(sharp) > 1:
            first, others = sharp[0], sharp[1:]
            overlap = causes.count_with(supports.antecedents[first], supports.antecedents[others])
            either = counts[:, [first]] + counts[:, others] - overlap
            enough = either[0] >= _LEAST_KEPT * leverage[best] * causes.rules.total
            if (enough & ~_has_excess(causes, own - either, either)).any():
                best = int(first)
                continue
        return int(candidates[best])


def _distinct(causes: Causes, leader: int, candidates: Int64s) -> Bools:
    """Which candidates explain something without the leader, and are no rewording of it."""
    own, others = (causes.rules.supports.take(each) for each in (np.array([leader]), candidates))
    overlap = causes.count_with(own.antecedents[0], others.antecedents)
    shared = _shared_items(own.antecedents[0], others)
    distinct: Bools = _has_excess(causes, _stacked(others) - overlap, _stacked(own))
    distinct &= shared < others.sizes
    distinct &= (shared == 0) | (overlap[0] <= _MOST_OVERLAP * others.joint)
    return distinct


def _stacked(supports: RuleSupports) -> Floats:
    return np.array([supports.joint, supports.antecedent])


def _shared_items(antecedent: Int32s, others: RuleSupports) -> Int64s:
    shared: Int64s = np.isin(others.antecedents, antecedent[antecedent != NO_ITEM]).sum(axis=1)
    return shared


def _has_excess(causes: Causes, rest: Floats, outside: Floats) -> Bools:
    """Whether joint and antecedent supports stand out among the rows outside of some others."""
    targets = causes.rules.supports.consequent[0] - outside[0]
    total = causes.rules.total - outside[1]
    return log_fisher(rest[0], rest[1], targets, total, causes.scale) < _LOG_EXCESS
