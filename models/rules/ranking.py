"""Rules with their values, in the order that `rank` asks for."""

from dataclasses import replace

import numpy as np

from ...gpu_kernels.bitmap import NO_ITEM
from ..data.rows import Rows
from ..data.transactions import offsets_of
from ..index.index import Index
from ..question import Question
from ..values import values_of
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
    items = np.column_stack((rules.supports.antecedents, rules.supports.consequents))
    itemsets = Rows(offsets_of(rules.supports.sizes + 1), items[items != NO_ITEM].astype(np.int32))
    return replace(rules, values=values_of(index, rules.names, itemsets))
