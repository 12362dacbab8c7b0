"""Rules with their values, in the order that `rank` asks for."""

from dataclasses import replace

import numpy as np

from ..index.index import Index
from ..question import Question
from ..values import itemset_values
from .listing import Rules


def before_ranking(settings: Question) -> Question:
    return settings.model_copy(update={"top": None}) if settings.rank else settings


def ranked(rules: Rules, index: Index, settings: Question) -> Rules:
    """Ties keep their order, and a target's leading explanations stay before the others."""
    if settings.rank == "value":
        rules = _valued(rules, index)
    if settings.rank:
        supports = rules.supports
        measure = {
            "count": supports.joint,
            "value": rules.values,
            "lift": supports.lift(rules.total),
            "confidence": supports.confidence,
        }[settings.rank]
        assert measure is not None
        order = np.lexsort((-measure, np.arange(len(rules)) >= rules.leading))
        rules = rules.take(order[: settings.top])
    return _valued(rules, index) if settings.value_field and rules.values is None else rules


def _valued(rules: Rules, index: Index) -> Rules:
    """A rule has the value of the itemset of both its sides."""
    return replace(rules, values=itemset_values(index, rules.names, rules.supports.itemsets()))
