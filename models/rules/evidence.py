"""From a list of itemsets to the rules that are asked for, tested and ranked."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..errors import SettingsError
from ..itemsets.analysis import FrequentItemsets
from ..itemsets.list_budget import ListBudget, item_costs
from ..question import Question
from .dependencies import restates
from .derivation import derive
from .listing import Rules
from .significance import log_fisher

DEFAULT_CONFIDENCE = 0.1


class Evidence:
    """Does its work when first asked, and only once."""

    def __init__(self, settings: Question, whole: FrequentItemsets, observations: float) -> None:
        """`whole` has every closed itemset, or every itemset, down to its threshold.

        `observations` is how many transactions the total is worth in a test of significance.
        """
        self._settings = settings
        self._whole = whole
        self._observations = observations

    def rules(self, min_confidence: float | None = None, min_lift: float | None = None) -> Rules:
        settings = self._settings
        rules = _strong(self._derived, settings, DEFAULT_CONFIDENCE, min_confidence, min_lift)
        return self._ranked(_within_budget(_filtered(rules, settings), settings), settings.top)

    @cached_property
    def _derived(self) -> Rules:
        """Every rule that says something of its own, in no order and not yet tested."""
        whole = self._whole
        itemsets = whole.itemsets
        supports, raised_to = derive(itemsets, ListBudget.at_most(self._settings))
        if any("=" in name for name in itemsets.names):
            frequent = np.flatnonzero(np.bincount(itemsets.rows().items))
            kept = ~restates(supports, itemsets.names, frequent, itemsets.total)
            supports = supports.take(np.flatnonzero(kept))
        return Rules(
            names=itemsets.names,
            supports=supports,
            log_p=np.zeros(len(supports.joint)),
            total=itemsets.total,
            min_support=min(raised_to / itemsets.total, 1.0) if raised_to else whole.min_support,
            complete=whole.complete and not raised_to,
        )

    def _ranked(self, rules: Rules, top: int | None) -> Rules:
        _, _, joint, antecedent, consequent = rules.supports
        scale = self._observations / (rules.total or 1)
        log_p = log_fisher(joint, antecedent, consequent, rules.total, scale)
        # A rule ties with its converse, and the more confident leads. Integers sort far faster.
        ranks = 2 * np.unique(log_p, return_inverse=True)[1] + (antecedent > consequent)
        order = np.sort(ranks * len(ranks) + np.arange(len(ranks)))[:top] % max(len(ranks), 1)
        return replace(rules, supports=rules.supports.take(order), log_p=log_p[order])


def select_causes(
    causes: Rules, settings: Question, min_confidence: float | None, min_lift: float | None
) -> Rules:
    min_lift = settings.least_lift if min_lift is None else min_lift
    rules = _strong(causes, settings, 0, min_confidence, min_lift)
    rules = _within_budget(_filtered(rules, settings), settings)
    return rules.take(np.arange(len(rules))[: settings.top])


def _strong(
    rules: Rules,
    settings: Question,
    default: float,
    confidence: float | None,
    lift: float | None,
) -> Rules:
    confidence = settings.min_confidence if confidence is None else confidence
    confidence = default if confidence is None else confidence
    lift = settings.min_lift if lift is None else lift
    for name, value, most in ("min_confidence", confidence, 1), ("min_lift", lift, math.inf):
        if not isinstance(value, int | float | np.number) or not 0 <= value <= most:
            raise SettingsError(f"{name} must be a number from 0 to {most}, not {value!r}")
    return rules.take(np.flatnonzero(rules.supports.reach(confidence, lift, rules.total)))


def _filtered(rules: Rules, settings: Question) -> Rules:
    """The filters see a rule as the itemset of both its sides. The search has seen to the size."""
    if not settings.include and not settings.min_size:
        return rules
    supports = rules.supports
    kept = supports.sizes + 1 >= (settings.min_size or 1)
    for name in settings.include:
        code = rules.names.index(name) if name in rules.names else len(rules.names)
        kept &= (supports.antecedents == code).any(axis=1) | (supports.consequents == code)
    return rules.take(np.flatnonzero(kept))


def _within_budget(rules: Rules, settings: Question) -> Rules:
    """Raise the threshold to the lowest at which the rules fit. Ties leave together."""
    budget, supports = ListBudget.of(settings, rules.total, rules=True), rules.supports
    costs = np.append(item_costs(rules.names), 0)  # Padding is index -1.
    most_items = (supports.antecedents.size + len(rules)) * costs.max()
    if len(rules) <= budget.entries and most_items <= budget.items:
        return rules
    items = sum(map(costs.__getitem__, supports.antecedents.T), costs[supports.consequents])
    order = np.argsort(-supports.joint)
    if (fitting := budget.fitting(items[order])) == len(rules):
        return rules
    too_low = supports.joint[order[fitting]]
    least = too_low + 1 if isinstance(rules.total, int) else np.nextafter(too_low, np.inf)
    base = rules.total if rules.target is None else supports.consequent[0]
    leads = np.arange(len(rules)) < rules.leading
    kept = rules.take(np.flatnonzero((supports.joint >= least) | leads))
    return replace(kept, min_support=min(float(least / base), 1.0), complete=False)
