"""Slow and obviously right rules."""

from fractions import Fraction
from itertools import combinations

from naive import holders_of_frequent


def rules(baskets, least, min_confidence=0, min_lift=0, target=None, weights=None):
    """{(antecedent, consequent): (count, confidence)} of the rules that no shorter one matches."""
    baskets = [set(basket) for basket in baskets]
    weights = weights or [1] * len(baskets)
    total, weighed = sum(weights), {}

    def weight(items):
        if items not in weighed:
            held = zip(baskets, weights, strict=True)
            weighed[items] = sum(each for basket, each in held if basket.issuperset(items))
        return weighed[items]

    def confidence(antecedent, item):
        return Fraction(weight(tuple(sorted((*antecedent, item))))) / Fraction(weight(antecedent))

    found = {}
    frequent = holders_of_frequent(baskets, lambda rows: sum(weights[r] for r in rows) >= least)
    for itemset in frequent:
        for item in itemset if target is None else {target} & set(itemset):
            antecedent = tuple(each for each in itemset if each != item)
            if not antecedent:
                continue
            own = confidence(antecedent, item)
            shorter = (
                s for size in range(1, len(antecedent)) for s in combinations(antecedent, size)
            )
            if (
                own >= Fraction(str(min_confidence))
                and own * total >= Fraction(str(min_lift)) * weight((item,))
                and all(confidence(each, item) < own for each in shorter)
            ):
                found[antecedent, item] = weight(itemset), float(own)
    return found


def summary(found):
    """A report's rules, to compare with `rules`."""
    pairs = {(each.antecedent, *each.consequent): (each.count, each.confidence) for each in found}
    assert len(pairs) == len(found)
    return pairs
