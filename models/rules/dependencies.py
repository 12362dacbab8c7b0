"""Rules that hold only because one field determines another, as a product does its category."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ..data.names import field_of
from ..data.transactions import encode
from .listing import ROUNDING, RuleSupports

NEARLY_ALL = 0.95  # A catalogue has some products that lack a category, or have moved.


def restates(rules: RuleSupports, names: Sequence[str], frequent: Int64s, total: float) -> Bools:
    """Which rules have, on either side, both an item and one that it determines.

    A field determines another if two or more of its `frequent` values, and nearly all of them,
    each come with a value of the other every time. Items without a field count as one field.
    """
    found = np.zeros(len(rules.joint), np.bool_)
    labels, codes = encode([*map(field_of, names)])
    if (width := len(labels)) < 2 or not len(found):
        return found
    certain = (rules.sizes == 1) & (rules.confidence >= 1 - ROUNDING)
    certain &= rules.consequent < total * (1 - ROUNDING)
    fields = codes.astype(np.int64)
    sources, targets = rules.antecedents[certain, 0].astype(np.int64), rules.consequents[certain]
    links, reached = fields[sources] * width + fields[targets], sources * width + fields[targets]
    kinds, values = np.unique(links[np.unique(reached, return_index=True)[1]], return_counts=True)
    needed = np.maximum(NEARLY_ALL * np.bincount(fields[frequent], minlength=width), 2)
    determining = kinds[(values >= needed[kinds // width]) & (kinds // width != kinds % width)]
    if not len(determining):
        return found
    span = len(names) + 1  # So that padding, which is -1, makes no pair.
    pairs = (sources * span + targets)[np.isin(links, determining)]
    items = np.column_stack((rules.antecedents, rules.consequents)).astype(np.int64)
    for column in items.T:
        rows = np.flatnonzero(np.isin(column, pairs // span))
        found[rows] |= np.isin(column[rows, None] * span + items[rows], pairs).any(axis=1)
    return found
