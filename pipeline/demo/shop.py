"""A grocer's orders, day by day. One habit appears, one fades, and one pairing goes wrong."""

from typing import NamedTuple

import numpy as np

from ...models.data.transactions import Transactions

ORDERS_A_DAY = 1000
DAYS = 48
HEATWAVE_DAY = 14
COCOA_ENDS_DAY = 28


class Habit(NamedTuple):
    """Products bought together, in a share of orders that moves between (day, share) points."""

    items: tuple[str, ...]
    course: tuple[tuple[int, float], ...]

    def share(self, day: int) -> float:
        days, shares = zip(*self.course, strict=True)
        return float(np.interp(day, days, shares))


APPEARING = Habit(("ice cream", "strawberries"), ((HEATWAVE_DAY - 1, 0), (HEATWAVE_DAY, 0.13)))
FADING = Habit(("cocoa", "marshmallows"), ((COCOA_ENDS_DAY - 1, 0.11), (COCOA_ENDS_DAY + 1, 0)))
HABITS = (
    APPEARING,
    FADING,
    Habit(("bread", "butter"), ((0, 0.08),)),
    Habit(("bread", "jam"), ((0, 0.03),)),
    Habit(("coffee", "milk"), ((0, 0.06),)),
    Habit(("cereal", "milk"), ((0, 0.035),)),
    Habit(("basil", "pasta", "tomatoes"), ((0, 0.05),)),
    Habit(("avocado", "limes"), ((0, 0.03),)),
    Habit(("bacon", "eggs"), ((0, 0.04),)),
)
BOUGHT_ALONE = {
    **dict.fromkeys(("milk", "bread", "bananas", "prawns", "delivery"), 0.08),
    **dict.fromkeys(("eggs", "apples", "cheese", "tomatoes", "rice", "chicken", "tea"), 0.06),
    **dict.fromkeys(("butter", "coffee", "pasta", "onions", "yoghurt", "soap", "olives"), 0.04),
    **dict.fromkeys(("ice cream", "strawberries", "cocoa", "marshmallows", "jam"), 0.025),
    **dict.fromkeys(("cereal", "basil", "avocado", "limes", "bacon", "honey"), 0.02),
}
PRODUCTS = tuple(BOUGHT_ALONE)

REFUND = "refund"
REFUND_CAUSE = ("delivery", "prawns")
REFUNDED_WITH_CAUSE = 0.7
REFUNDED_OTHERWISE = 0.001

CHAPTERS = {
    0: "The shop opens. The window holds the last 10 days of orders, and is filling.",
    10: "The window is full. From now on it tells of every real change.",
    HEATWAVE_DAY: "A heatwave! The fading view sees ice cream and strawberries first.",
    22: "The window has caught up, and its counts are exact.",
    COCOA_ENDS_DAY: "Nobody wants cocoa with marshmallows now. Both views let it go.",
    40: "All along, one pairing has caused most refunds. Neither half does it alone.",
}


def orders(day: int, seed: int) -> Transactions:
    """After `DAYS`, the story starts again."""
    random = np.random.default_rng([seed, day])
    bought = random.random((ORDERS_A_DAY, len(PRODUCTS))) < list(BOUGHT_ALONE.values())
    for habit in HABITS:
        followers = random.random(ORDERS_A_DAY) < habit.share(day % DAYS)
        bought[followers.nonzero()[0][:, None], _columns(habit.items)] = True
    spoiled = bought[:, _columns(REFUND_CAUSE)].all(axis=1)
    refund_chance = np.where(spoiled, REFUNDED_WITH_CAUSE, REFUNDED_OTHERWISE)
    table = np.column_stack([bought, random.random(ORDERS_A_DAY) < refund_chance])
    offsets = np.append(0, table.sum(axis=1).cumsum())
    return Transactions((*PRODUCTS, REFUND), offsets, table.nonzero()[1].astype(np.int32))


def chapter(day: int) -> str:
    if day >= DAYS and day % DAYS < HEATWAVE_DAY:
        return "The season turns, and the story starts again."
    return CHAPTERS[max(start for start in CHAPTERS if start <= day % DAYS)]


def _columns(items: tuple[str, ...]) -> list[int]:
    return [PRODUCTS.index(item) for item in items]
