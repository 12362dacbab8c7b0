"""Suggestions as docs/bought-together.md defines them, from a table of all pairs."""

import math
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np


def suggestions(baskets):
    """By item: its count, and its best `(suggestion, score, count together)`."""
    weights, counts = Counter(), Counter()
    for basket in map(set, baskets):
        for key in (*basket, *permutations(basket, 2)):
            weights[key] += 720_720 // len(basket)
            counts[key] += 1

    def stepped(item):
        return 2 ** (round(4 * math.log2(weights[item] + 3 * 720_720)) / 4)

    lists = defaultdict(list)
    for item, other in (key for key in weights if isinstance(key, tuple)):
        strength = float(np.float32(weights[item, other] / stepped(other) ** 0.3))
        score = (strength / stepped(item) ** 0.8 * 720_720**0.1) ** 1.5
        lists[item].append((other, round(score, 9), counts[item, other]))
    return {
        item: (counts[item], sorted(each, key=lambda entry: (-entry[1], entry[0]))[:50])
        for item, each in lists.items()
    }


def as_lists(events):
    """The same from decoded events."""
    return {
        event["item"]: (
            event["count"],
            [
                (each["item"], round(each["score"], 9), each["count"])
                for each in event["suggestions"]
            ],
        )
        for event in events
    }
